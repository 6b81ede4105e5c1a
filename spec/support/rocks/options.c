#include "options.h"

#include <stdlib.h>
#include <string.h>

#include "custom.h"
#include "fail.h"

/* Cuts "<option>=Spec..." out of `text` and returns its value, for the caller to free, or NULL. */
static char *take_custom_name(char *text, const char *option) {
    char *pattern = must_format("%s=Spec", option);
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

void options_apply(rocksdb_options_t *options, const char *text) {
    char *standard = must_format("%s", text);
    char *merge_operator = take_custom_name(standard, "merge_operator");
    char *comparator = take_custom_name(standard, "comparator");
    if (*standard) MUST(rocksdb_get_options_from_string, options, standard, options);
    if (merge_operator) custom_set_merge_operator(options, merge_operator);
    if (comparator) custom_set_comparator(options, comparator);
    free(comparator);
    free(merge_operator);
    free(standard);
}
