/* The addresses of databases and storage. */
#pragma once

#include "base/fs.h"

typedef struct {
    char scheme[16];              /* Lowercase. */
    br_path path;                 /* For a directory on this machine: absolute, decoded and tidied. */
    char text[PATH_MAX * 3 + 32]; /* One spelling for all ways to write it, fit to be shown and stored. */
} br_url;

/* `directory_scheme` is the scheme that names a directory on this machine; a bare path and file:// mean the
 * same. Of any other URL only the scheme is kept, since the rest may hold a password. */
BR_MUST_USE br_status br_url_parse(const char *text, const char *directory_scheme, br_url *out,
                                   br_error *err);
