/* Where backups are kept: one directory of objects, behind one interface. Safe from any thread, except where
 * a member says otherwise. Messages name the object in full. */
#pragma once

#include "base/file.h"
#include "base/url.h"

/* An object being written; one thread at a time. Nobody can see it before `commit`. */
typedef struct br_upload br_upload;
struct br_upload {
    br_sink sink;
    /* Makes the object visible, whole and durable, unless the name is taken: that is BR_EXISTS. After any
     * other failure the object may or may not be there. */
    br_status (*commit)(br_upload *self, br_error *err);
    /* Discards it unless it was committed. */
    void (*destroy)(br_upload *self);
};

typedef struct br_storage br_storage;
typedef struct {
    br_status (*create)(br_storage *self, const char *name, br_upload **out, br_error *err);
    /* BR_NOT_FOUND if there is no such object. The file may outlive the storage. */
    br_status (*open)(br_storage *self, const char *name, br_file **out, br_error *err);
    /* Adds the names directly in the directory; none if it does not exist. */
    br_status (*list)(br_storage *self, br_names *names, br_error *err);
    /* What is not there counts as removed. */
    br_status (*remove)(br_storage *self, const char *name, br_error *err);
    /* Makes this run the directory's only writer, until `destroy` or the end of the process, and discards
     * the unfinished uploads of earlier runs. BR_LOCKED if another run holds it. Call it before `create`. */
    br_status (*lock)(br_storage *self, br_error *err);
    void (*destroy)(br_storage *self);
} br_storage_ops;

struct br_storage {
    const br_storage_ops *ops;
    const char *url; /* Fit to be shown and stored. */
};

BR_MUST_USE br_status br_storage_parse_url(const char *text, br_url *out, br_error *err);
/* Chooses the driver. It touches nothing yet. */
BR_MUST_USE br_status br_storage_open(const char *url, br_storage **out, br_error *err);
void br_storage_close(br_storage *storage); /* Accepts NULL. */
void br_upload_close(br_upload *upload);    /* Accepts NULL. */

/* Whole small objects. */
BR_MUST_USE br_status br_storage_put(br_storage *storage, const char *name, br_slice bytes, br_error *err);
/* The bytes are followed by a NUL. */
BR_MUST_USE br_status br_storage_get(br_storage *storage, const char *name, br_buf *out, br_error *err);
