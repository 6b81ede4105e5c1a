/* Where backups are kept: one directory of objects, behind one interface. Safe from any thread, except where
 * a member says otherwise. A name may hold "/". Messages name the object in full. */
#pragma once

#include "base/os/file.h"
#include "base/url.h"

/* An object being written; one thread at a time. Nobody can see it before `commit`. */
typedef struct br_upload br_upload;
struct br_upload {
    br_sink sink;
    /* Makes the object visible, whole and durable, unless the name is taken: that is BR_EXISTS. After any
     * other failure the object may or may not be there. */
    br_status (*commit)(br_upload *self, br_error *err);
    /* Frees the upload, and discards an uncommitted object, even in a run that has been stopped. */
    void (*destroy)(br_upload *self);
    /* The writer may set it before the first byte, so that a very large object gets parts of one size. */
    uint64_t expected_size;
};

/* Whether a writer that can produce its bytes again should start a new upload, after the last ended with
 * `status`: only if the storage dropped it, and for three uploads in all. `*tries` starts at 0. */
static inline bool br_should_write_again(br_status status, unsigned *tries) {
    return status == BR_CONFLICT && ++*tries < 3;
}

typedef struct {
    const char *name;
    uint64_t size;
    int64_t modified;              /* In Unix seconds, by the storage's clock. */
    uint32_t modified_nanoseconds; /* Within that second, where the storage tells. */
    uint64_t inode;                /* On a disk; otherwise 0. */
    bool archived; /* In a class that cannot be read at once, such as S3's GLACIER. Reading is BR_ARCHIVED. */
    bool tiered;   /* In a class that may archive it unseen, so that only `inspect` can tell. */
    bool link;     /* A symbolic link. */
} br_object;

/* S3's Object Lock. */
typedef struct {
    int64_t until;   /* In Unix seconds; 0 for none. */
    bool compliance; /* The mode is COMPLIANCE, not GOVERNANCE. */
} br_retention;

/* What the storage tells of an object beyond its bytes. All zero where it has no such features. */
typedef struct {
    bool archived;
    bool versioned; /* Removing it leaves a version behind. */
    bool expires;   /* A lifecycle rule will delete it. */
    br_retention retention;
} br_object_state;

/* All zero is empty. */
typedef struct {
    BR_LIST(br_object) list; /* In order of name, from br_storage_list. */
    br_arena names;
} br_listing;

typedef enum { BR_SHALLOW, BR_DEEP } br_depth;
typedef enum { BR_LOCK_SHARED, BR_LOCK_EXCLUSIVE } br_lock_mode;

typedef struct br_storage br_storage;
typedef struct {
    br_status (*create)(br_storage *self, const char *name, br_upload **out, br_error *err);
    /* BR_NOT_FOUND if there is no such object. The file may outlive the storage. */
    br_status (*open)(br_storage *self, const char *name, br_file **out, br_error *err);
    /* Adds the directory's objects, and if deep those of its folders; none if it does not exist. */
    br_status (*list)(br_storage *self, br_depth depth, br_listing *out, br_error *err);
    /* Durable on return, but in no order. What is not there counts as removed. */
    br_status (*remove)(br_storage *self, const char *const *names, size_t count, br_error *err);
    /* Discards the unfinished uploads of dead runs, as far as it may. Only under an exclusive lock. */
    br_status (*sweep)(br_storage *self, br_depth depth, br_error *err);
    /* Holds the directory until `destroy`, or until soon after the process dies. BR_LOCKED if another run is
     * in the way. It fails where nothing can be written. Call it once, from the main thread. */
    br_status (*lock)(br_storage *self, br_lock_mode mode, br_error *err);
    /* BR_LOCKED unless the lock has been held without a break, and will last for one more write. After a
     * successful check, a cloud also refuses later writes and removals once its lease nears its end. */
    br_status (*check_lock)(br_storage *self, br_error *err);
    /* Opens a folder of this storage, or "..", with the same settings and rate limit and no lock. */
    br_status (*at)(br_storage *self, const char *folder, br_storage **out, br_error *err);
    /* Adds what a server needs to write here itself: "scheme", and then "path", or "bucket", "prefix" and the
     * parameters of BR's URLs. The contents of a GCS credentials file go in "credentials-blob". */
    br_status (*describe)(br_storage *self, bool with_credentials, br_parameters *out, br_error *err);
    void (*destroy)(br_storage *self);
    br_status (*inspect)(br_storage *self, const char *name, br_object_state *out, br_error *err);
    /* Sets an object's retention. Only for a storage whose `inspect` has shown one. */
    br_status (*retain)(br_storage *self, const char *name, br_retention retention, br_error *err);
} br_storage_ops;

struct br_storage {
    const br_storage_ops *ops;
    const char *url;           /* Fit to be shown and stored. */
    bool discards;             /* It keeps nothing of what it is given. */
    const char *archive_class; /* The class that it gives new objects, if that is an archive; else NULL. */
};

void br_storage_close(br_storage *storage); /* Accepts NULL. */
void br_upload_close(br_upload *upload);    /* Accepts NULL. */

/* Whether it is a directory of this host, where a request costs next to nothing. */
bool br_storage_is_local(const br_storage *storage);

/* For drivers: refuses a name that leads outside the directory. */
BR_MUST_USE br_status br_storage_check_name(const br_storage *storage, const char *name, br_error *err);

/* For drivers: the `inspect` of a storage that keeps only bytes. */
br_status br_inspect_nothing(br_storage *storage, const char *name, br_object_state *out, br_error *err);

/* Creates a small object from `bytes`. BR_EXISTS if the name is taken. */
BR_MUST_USE br_status br_storage_put(br_storage *storage, const char *name, br_slice bytes, br_error *err);
/* Replaces the contents of `out` with a whole small object, followed by a NUL. */
BR_MUST_USE br_status br_storage_get(br_storage *storage, const char *name, br_buf *out, br_error *err);
/* BR_OK if the object can be opened. */
BR_MUST_USE br_status br_storage_probe(br_storage *storage, const char *name, br_error *err);
BR_MUST_USE br_status br_storage_remove(br_storage *storage, const char *name, br_error *err);

/* Replaces the contents of `out` with a sorted listing. Free `out` whatever the outcome. */
BR_MUST_USE br_status br_storage_list(br_storage *storage, br_depth depth, br_listing *out, br_error *err);
/* Copies the name. */
BR_MUST_USE br_status br_listing_add(br_listing *listing, br_object object, br_error *err);
void br_listing_sort(br_listing *listing);
/* The object of that name in a sorted listing, or NULL. */
const br_object *br_listing_find(const br_listing *listing, const char *name);
void br_listing_free(br_listing *listing);
