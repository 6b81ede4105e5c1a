/* The addresses of databases and storage. */
#pragma once

#include "base/os/fs.h"
#include "base/parameters.h"

typedef struct {
    char scheme[16]; /* Lowercase. */
    char host[2048]; /* As written: a bucket, or host:port,host:port. Empty for a local directory. */
    br_path path;    /* Decoded, tidied and absolute. */
    /* The canonical form, with no user, password or query, so it may be shown and
     * stored. */
    char text[PATH_MAX * 4];
} br_url;

/* Taken as a path, a mistyped URL would put a backup on this machine under an odd name. It may hold a secret,
 * so the message does not repeat it. */
#define BR_MISTYPED_URL                                                                                      \
    "a URL is mistyped: it must start with its scheme and ://, with no quote or white space before that"

/* Parses a URL or a path. `directory_scheme` is the scheme that names a directory on this machine; a bare
 * path and file:// get that scheme too. */
BR_MUST_USE br_status br_url_parse(const char *text, const char *directory_scheme, br_url *out,
                                   br_error *err);
/* Adds what br_url_parse leaves out of a URL with a host: "user", "password" and its query. As in BR, names
 * become lowercase with "-" for "_", and "+" stays a plus sign. */
BR_MUST_USE br_status br_url_parameters(const char *text, br_parameters *out, br_error *err);
/* The URL of `folder` inside `url`, or for ".." of the folder above. */
BR_MUST_USE br_status br_url_step(const br_url *url, const char *folder, br_url *out, br_error *err);
