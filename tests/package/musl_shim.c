/*
 * The symbols of glibc's own that Debian's static Check and xxHash use, so that they link with
 * musl. The library and the tests are compiled against musl itself, and need none of this.
 */
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#pragma GCC diagnostic ignored "-Wformat-nonliteral"

int shim_printf(int level, const char *format, ...) __asm__("__printf_chk");
int shim_fprintf(FILE *file, int level, const char *format, ...) __asm__("__fprintf_chk");
int shim_vfprintf(FILE *file, int level, const char *format,
                  va_list arguments) __asm__("__vfprintf_chk");
int shim_snprintf(char *text, size_t bytes, int level, size_t room, const char *format,
                  ...) __asm__("__snprintf_chk");
int shim_vsnprintf(char *text, size_t bytes, int level, size_t room, const char *format,
                   va_list arguments) __asm__("__vsnprintf_chk");
void *shim_memcpy(void *to, const void *from, size_t bytes, size_t room) __asm__("__memcpy_chk");
void shim_longjmp(jmp_buf place, int value) __asm__("__longjmp_chk");
void shim_register_cancel(const void *frame) __asm__("__pthread_register_cancel");
void shim_unregister_cancel(const void *frame) __asm__("__pthread_unregister_cancel");
void shim_unwind_next(const void *frame) __asm__("__pthread_unwind_next");

int shim_vfprintf(FILE *file, int level, const char *format, va_list arguments)
{
    (void)level;
    return vfprintf(file, format, arguments);
}

int shim_printf(int level, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const int result = shim_vfprintf(stdout, level, format, arguments);
    va_end(arguments);
    return result;
}

int shim_fprintf(FILE *file, int level, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const int result = shim_vfprintf(file, level, format, arguments);
    va_end(arguments);
    return result;
}

int shim_vsnprintf(char *text, size_t bytes, int level, size_t room, const char *format,
                   va_list arguments)
{
    (void)level;
    if (bytes > room)
        abort();
    return vsnprintf(text, bytes, format, arguments);
}

int shim_snprintf(char *text, size_t bytes, int level, size_t room, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const int result = shim_vsnprintf(text, bytes, level, room, format, arguments);
    va_end(arguments);
    return result;
}

void *shim_memcpy(void *to, const void *from, size_t bytes, size_t room)
{
    if (bytes > room)
        abort();
    return memcpy(to, from, bytes);
}

void shim_longjmp(jmp_buf place, int value)
{
    longjmp(place, value);
}

/* Check prepares for a thread to be cancelled inside an assertion, which no test does. */
void shim_register_cancel(const void *frame)
{
    (void)frame;
}

void shim_unregister_cancel(const void *frame)
{
    (void)frame;
}

void shim_unwind_next(const void *frame)
{
    (void)frame;
    abort();
}
