/* The Lua modules inside the binary. embed.lua writes the definition. */
#pragma once

#include <stddef.h>

typedef struct {
    const char *name;
    const unsigned char *source;
    size_t size;
} br_embedded_module;

extern const br_embedded_module br_embedded_modules[]; /* Ends with a NULL name. */
