#include "base/url.h"

#include "base/text.h"

#include <ctype.h>
#include <stdio.h>
#include <unistd.h>

static bool is_escape(const char *at) {
    return at[0] == '%' && isxdigit((unsigned char)at[1]) && isxdigit((unsigned char)at[2]);
}

static br_status decode_escapes(br_path *path, br_error *err) {
    char *out = path->text;
    for (const char *at = path->text; *at; out++) {
        if (!is_escape(at)) {
            *out = *at++;
            continue;
        }
        *out = (char)strtol((char[]){at[1], at[2], '\0'}, NULL, 16);
        if (*out == '\0') return br_fail(err, BR_ARGUMENT, "a path cannot hold %%00");
        at += 3;
    }
    *out = '\0';
    return BR_OK;
}

/* Drops empty and "." parts. ".." stays, since it may follow a link. */
static void tidy(br_path *path) {
    char *out = path->text;
    for (const char *at = path->text; *at;) {
        at += strspn(at, "/");
        size_t size = strcspn(at, "/");
        if (size > 1 || (size == 1 && *at != '.')) {
            *out++ = '/';
            memmove(out, at, size);
            out += size;
        }
        at += size;
    }
    if (out == path->text) *out++ = '/';
    *out = '\0';
}

static void spell(br_url *url) {
    char *out = url->text + sprintf(url->text, "%s://", url->scheme);
    for (const char *at = url->path.text; *at;) {
        size_t length = br_utf8_length((br_slice){(const uint8_t *)at, strnlen(at, 4)});
        if (length == 0 || (unsigned char)*at < ' ' || is_escape(at)) {
            out += sprintf(out, "%%%02X", (unsigned char)*at++);
        } else {
            out = mempcpy(out, at, length);
            at += length;
        }
    }
    *out = '\0';
}

static br_status make_absolute(const char *text, br_path *out, br_error *err) {
    br_path here = {""};
    if (text[0] != '/' && !getcwd(here.text, sizeof here.text))
        return br_fail_errno(err, "find the working directory");
    return br_path_format(out, err, "%s/%s", here.text, text);
}

br_status br_url_parse(const char *text, const char *directory_scheme, br_url *out, br_error *err) {
    *out = (br_url){0};
    if (text[0] == '\0') return br_fail(err, BR_ARGUMENT, "the path is empty");
    size_t size = strspn(text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789+-");
    if (size == 0 || size >= sizeof out->scheme || strncmp(text + size, ":/", 2) != 0) {
        BR_TRY(make_absolute(text, &out->path, err));
    } else {
        for (size_t i = 0; i < size; i++) out->scheme[i] = (char)tolower((unsigned char)text[i]);
        if (strcmp(out->scheme, directory_scheme) != 0 && strcmp(out->scheme, "file") != 0) {
            spell(out);
            return BR_OK;
        }
        const char *path = text + size + 1;
        /* BR silently drops the first part of such a path, as a host name. */
        if (path[1] == '/' && path[2] != '/')
            return br_fail(err, BR_ARGUMENT, "%s needs an absolute path: write %s:///%s, or a bare path",
                           text, out->scheme, path + 2);
        BR_TRY(br_path_format(&out->path, err, "%s", path));
        BR_TRY(decode_escapes(&out->path, err));
    }
    snprintf(out->scheme, sizeof out->scheme, "%s", directory_scheme);
    tidy(&out->path);
    spell(out);
    return BR_OK;
}
