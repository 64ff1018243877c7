/* The sweeps reach every pause point in the sources, and the released library has none. */
#include "death/scenario.h"

#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    POINTS_MAX = 256,
    NAME_BYTES = 48
};

static char names[POINTS_MAX][NAME_BYTES];
static bool is_for_transactions[POINTS_MAX]; /* tests/txn/races.c kills at those */
static size_t name_count;

/* Returns name_count if there is no such point. */
static size_t position_of(const char *name)
{
    size_t position = 0;

    while (position < name_count && strcmp(names[position], name) != 0)
        position++;
    return position;
}

typedef void file_visitor(const char *path, const char *contents, size_t bytes);

/* Visits the files that match `pattern` in the directory that `make check` puts in `variable`. */
static void visit_files(const char *variable, const char *pattern, file_visitor *visit)
{
    const char *top = getenv(variable);
    char full[PATH_MAX];
    glob_t found;

    if (top == NULL)
        fail_test("%s is not set; run this through make check", variable);
    expect_at_most(snprintf(full, sizeof full, "%s/%s", top, pattern), sizeof full - 1);
    expect_equal(glob(full, 0, NULL, &found), 0);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        const size_t bytes = (size_t)file_length(found.gl_pathv[i]);
        char *contents = calloc(bytes + 1, 1);

        expect(contents != NULL);
        file_read(found.gl_pathv[i], contents, bytes, 0);
        visit(found.gl_pathv[i], contents, bytes);
        free(contents);
    }
    globfree(&found);
}

static void collect_names(const char *path, const char *contents, size_t bytes)
{
    static const char opening[] = "SLRU_PAUSE(\"";

    (void)bytes;
    for (const char *at = contents; (at = strstr(at, opening)) != NULL; name_count++) {
        at += strlen(opening);

        const size_t length = strcspn(at, "\"");

        expect(name_count < POINTS_MAX && length < NAME_BYTES);
        memcpy(names[name_count], at, length);
        is_for_transactions[name_count] = strstr(path, "/lib/txn/") != NULL;
        if (position_of(names[name_count]) < name_count)
            fail_test("%s has a second point named %s", path, names[name_count]);
    }
}

static void read_sources(void)
{
    visit_files("top_srcdir", "lib/*/*.[ch]", collect_names);
    expect_at_least(name_count, 1);
}

static void walk_through(const scenario *script, bool *reached)
{
    slru_log *parents = scenario_open_parents(script);
    const performance show = scenario_begin(script, SLRU_FORMAT_NATIVE, parents);

    for (const char *point; (point = victim_step(show.victim, 1)) != NULL;) {
        if (position_of(point) == name_count)
            fail_test("%s was not found in the sources", point);
        reached[position_of(point)] = true;
    }
    if (show.lingering != NULL)
        victim_finish(show.lingering);
    if (script->company == WITH_SURVIVOR) {
        actor_resolve_doubts(&show.survivor);
        expect_equal(actor_close(&show.survivor), SLRU_OK);
    }
    close_log(parents);
    scratch_remove(scratch_path("log"));
}

START_TEST(every_point_is_in_a_scenario)
{
    bool reached[POINTS_MAX] = {false};

    read_sources();
    for (size_t i = 0; i < scenario_count; i++)
        walk_through(&scenarios[i], reached);

    /* It takes an earlier death to get there, which syncs.c arranges. */
    reached[position_of("sync.proving")] = true;
    for (size_t i = 0; i < name_count; i++) {
        if (!reached[i] && !is_for_transactions[i])
            fail_test("no scenario reaches %s", names[i]);
    }
}
END_TEST

static bool has_string(const char *contents, size_t bytes, const char *text)
{
    return memmem(contents, bytes, text, strlen(text) + 1) != NULL;
}

static void expect_hook(const char *path, const char *contents, size_t bytes)
{
    if (!has_string(contents, bytes, "slru_pause"))
        fail_test("%s does not mention the hook, so its absence elsewhere shows nothing", path);
}

static void expect_no_points(const char *path, const char *contents, size_t bytes)
{
    if (has_string(contents, bytes, "slru_pause"))
        fail_test("%s calls the hook", path);
    for (size_t i = 0; i < name_count; i++) {
        if (has_string(contents, bytes, names[i]))
            fail_test("%s has the point %s", path, names[i]);
    }
}

START_TEST(the_released_library_has_no_points)
{
    read_sources();
    visit_files("top_builddir", ".libs/libslru-pausable.a", expect_hook);
    visit_files("top_builddir", ".libs/libslru.[as]*", expect_no_points);
}
END_TEST

void add_tests(Suite *suite)
{
    add_test(suite, every_point_is_in_a_scenario);
    add_test(suite, the_released_library_has_no_points);
}
