#include "options_file.h"

#include <dirent.h>
#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "fail.h"

static int is_options_file(const struct dirent *entry) {
    return strncmp(entry->d_name, "OPTIONS-", strlen("OPTIONS-")) == 0 && !strchr(entry->d_name, '.');
}

static FILE *open_newest(const char *directory) {
    struct dirent **entries;
    int count = scandir(directory, &entries, is_options_file, versionsort);
    if (count < 0) fail("list %s: %s", directory, strerror(errno));
    FILE *file = NULL;
    if (count > 0) {
        char *path = must_format("%s/%s", directory, entries[count - 1]->d_name);
        file = fopen(path, "r");
        if (!file) fail("open %s: %s", path, strerror(errno));
        free(path);
    }
    for (int i = 0; i < count; i++) free(entries[i]);
    free(entries);
    return file;
}

/* Removes the indent, the line end and the escapes, in place. */
static void normalize(char *line) {
    char *out = line;
    for (const char *in = line + strspn(line, " "); *in && *in != '\n'; in++) {
        bool escaped = *in == '\\' && in[1];
        if (escaped) in++;
        *out = *in;
        if (escaped && *in == 'n') *out = '\n';
        if (escaped && *in == 'r') *out = '\r';
        out++;
    }
    *out = '\0';
}

char *options_file_lookup(const char *directory, const char *section, const char *option) {
    FILE *file = open_newest(directory);
    if (!file) return NULL;
    char *heading = must_format("[%s]", section), *line = NULL, *value = NULL;
    size_t capacity = 0, option_length = strlen(option);
    bool in_section = false;
    while (!value && getline(&line, &capacity, file) >= 0) {
        normalize(line);
        if (line[0] == '[') in_section = strcmp(line, heading) == 0;
        if (!in_section || strncmp(line, option, option_length) != 0 || line[option_length] != '=') continue;
        const char *found = line + option_length + 1;
        if (*found && strcmp(found, "nullptr") != 0) value = must_format("%s", found);
    }
    if (ferror(file) || fclose(file) != 0) fail("read the OPTIONS of %s: %s", directory, strerror(errno));
    free(line);
    free(heading);
    return value;
}
