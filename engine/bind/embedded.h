/* The Lua modules and policies inside the binary. embed.lua writes the definitions. */
#pragma once

#include <stddef.h>

typedef struct {
    const char *name;
    const unsigned char *code; /* Bytecode for a module, and text for a policy. */
    size_t size;
} br_embedded_module;

/* Each ends with a NULL name. */
extern const br_embedded_module br_embedded_modules[], br_embedded_policies[];
