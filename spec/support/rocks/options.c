#include "options.h"

#include <stdlib.h>
#include <string.h>

#include "custom.h"
#include "fail.h"

/* Cuts "<option>=<lead>..." out of `text` and returns its value, for the caller to free, or NULL. */
static char *take_setting(char *text, const char *option, const char *lead) {
    char *pattern = must_format("%s=%s", option, lead);
    char *start = strstr(text, pattern);
    free(pattern);
    if (!start) return NULL;
    char *value = start + strlen(option) + 1;
    size_t length = strcspn(value, ";");
    char *name = must_format("%.*s", (int)length, value);
    char *rest = value + length + (value[length] == ';');
    memmove(start, rest, strlen(rest) + 1);
    return name;
}

/* None has room, so flushes go to the first and compactions to the last. */
static void set_db_paths(rocksdb_options_t *options, char *list) {
    enum { MOST_PATHS = 4 };
    const rocksdb_dbpath_t *paths[MOST_PATHS];
    size_t count = 0;
    for (char *path; count < MOST_PATHS && (path = strsep(&list, ":"));)
        paths[count++] = rocksdb_dbpath_create(path, 0);
    rocksdb_options_set_db_paths(options, paths, count);
    while (count > 0) rocksdb_dbpath_destroy((rocksdb_dbpath_t *)paths[--count]);
}

void options_apply(rocksdb_options_t *options, const char *text) {
    char *standard = must_format("%s", text);
    char *merge_operator = take_setting(standard, "merge_operator", "Spec");
    char *comparator = take_setting(standard, "comparator", "Spec");
    char *db_paths = take_setting(standard, "db_paths", "");
    if (*standard) MUST(rocksdb_get_options_from_string, options, standard, options);
    if (merge_operator) custom_set_merge_operator(options, merge_operator);
    if (comparator) custom_set_comparator(options, comparator);
    if (db_paths) set_db_paths(options, db_paths);
    free(db_paths);
    free(comparator);
    free(merge_operator);
    free(standard);
}
