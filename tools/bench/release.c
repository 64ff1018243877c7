/* Fills in the tables of calls. */
#include "release.h"

#include <dlfcn.h>
#include <stdlib.h>

#include "host.h"

#define LINKED(call) .call = slru_##call,

const struct release this_release = {.name = "this", RELEASE_CALLS(LINKED)};

static struct release baseline;

static void *find_call(void *library, const char *path, const char *name)
{
    void *address = dlsym(library, name);

    if (!address)
        fail("%s is not libslru: it has no %s", path, name);
    return address;
}

/*
 * Both libraries define the same names. The baseline's calls of its own public functions stay
 * inside it, because libslru.so is linked with -Bsymbolic-functions.
 */
void baseline_load(const char *path)
{
    struct path absolute;

    /* Given a bare name, dlopen would search for it, and find the library that is linked. */
    if (!realpath(path, absolute.text))
        fail_errno("cannot use the baseline %s", path);

    void *library = dlopen(absolute.text, RTLD_NOW | RTLD_LOCAL);
    if (!library)
        fail("cannot load the baseline: %s", dlerror());
#define LOADED(call)                                                                               \
    baseline.call = (__typeof__(baseline.call))find_call(library, path, "slru_" #call);
    RELEASE_CALLS(LOADED)
    baseline.name = "baseline";
}

const struct release *baseline_release(void)
{
    return baseline.name ? &baseline : NULL;
}
