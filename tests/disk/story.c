/* The description of the current run. */
#include "disk/story.h"

#include "disk/fault.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static char story[320];

size_t story_add(const char *format, ...)
{
    const size_t mark = strlen(story);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(story + mark, sizeof story - mark, format, arguments);
    va_end(arguments);
    return mark;
}

void story_rewind(size_t mark)
{
    story[mark] = '\0';
}

void story_fail(expect_site site, const char *format, ...)
{
    fault_disarm(); /* reporting allocates */
    char message[700];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    expect_failed(site, "%s: %s", story, message);
}
