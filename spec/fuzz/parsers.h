/* The fuzz targets that no Lua call leads to directly. */
#pragma once

#include "base/bytes.h"

typedef struct {
    const char *name;
    /* Whether the input was accepted. It aborts where a promise of the parser is broken. */
    bool (*parse)(br_slice input);
} fuzz_parser;

extern const fuzz_parser fuzz_parsers[]; /* Ends with a NULL name. */
