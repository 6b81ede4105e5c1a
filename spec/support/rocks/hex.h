/* Byte strings as single words: lower-case hex, or "-" for the empty string. */
#pragma once
#include <stddef.h>

typedef struct {
    char *data;
    size_t size;
} bytes;

/* The caller frees the data, which is followed by a NUL so that names can be used as C strings. */
bytes hex_decode(const char *word);

/* Writes the word, then `terminator`, to standard output. */
void hex_print(const char *data, size_t size, char terminator);
