/* Anything that pairs can be read from, at one fixed point in time: a database, or a stored backup. */
#pragma once

#include "base/batch.h"
#include "base/os/fs.h"
#include "base/range.h"
#include "db/export.h"
#include "db/feed.h"
#include "db/files.h"

typedef struct {
    const char *name;
    /* The keys that the source knows about, in order. For a database that is one range without bounds. */
    const br_range *ranges;
    size_t range_count;
} br_family;

/* A place where a range may be cut, with roughly how many stored bytes lie just before it. A cursor reports
 * its progress in the same unit. An empty key is the end. */
typedef struct {
    br_slice key;
    uint64_t weight;
} br_split_point;

typedef struct {
    BR_LIST(br_split_point) list; /* In any order. */
    br_arena keys;
} br_split_points;

BR_MUST_USE br_status br_split_points_add(br_split_points *points, br_slice key, uint64_t weight,
                                          br_error *err);
void br_split_points_free(br_split_points *points);

typedef struct br_source br_source;
/* `family` indexes `families`. `split` and `read` are safe from any thread. */
typedef struct {
    /* The source and the range's bytes must outlive the cursor. With `to_count`, a source that cannot compute
     * a key's value may give the bytes that are stored for the key, and add to the batch's `opaque`. */
    br_status (*read)(br_source *self, size_t family, br_range range, bool to_count, br_cursor **out,
                      br_error *err);
    void (*destroy)(br_source *self);

    /* These may be NULL. */
    /* Adds the keys at which a range may be cut into pieces. Without it, a range is one piece. */
    br_status (*split)(br_source *self, size_t family, br_range range, br_split_points *points,
                       br_error *err);
    /* Gives the record of db/family_options.h, or NULL. The caller owns it whatever the outcome. */
    br_status (*family_options)(br_source *self, json_object **out, br_error *err);
    /* Fails if what was read may not be of one point in time after all. Called just before a commit. */
    br_status (*confirm)(br_source *self, br_error *err);
    /* Answers a question of the driver's Lua module. */
    br_status (*query)(br_source *self, const br_parameters *question, json_object **answer, br_error *err);
    /* Lists the files of the source's snapshot. It may read them, so call it on a worker. */
    br_status (*files)(br_source *self, br_source_files *out, br_error *err);
    /* Sets members of a backup's result, by which the next backup is compared with it. Call it on a worker.
     */
    br_status (*facts)(br_source *self, json_object *members, br_error *err);
    /* Opens a feed of the writes that come after the source's point in time. */
    br_status (*changes)(br_source *self, const br_feed_options *options, br_feed **out, br_error *err);
    /* Has the database keep this point in time for a while after the source is destroyed. */
    void (*linger)(br_source *self);
} br_source_ops;

struct br_source {
    const br_source_ops *ops;
    const char *url;                   /* Fit to be shown and stored. */
    BR_LIST(br_family) families;       /* In the order in which a restore must create them. */
    const char *engine;                /* Whose files `files` lists, or a backup holds. NULL is RocksDB. */
    const char *position;              /* The point in time, in decimal; NULL if unknown. */
    uint64_t cluster_id;               /* 0 unless it is a cluster. */
    bool consistent;                   /* Whether there is such a point. */
    bool partial;                      /* Set for a backup that holds only part of its source. */
    const br_export_ops *exports;      /* NULL unless its servers can write tables. */
    br_slice export_prefix;            /* What the servers put before each key and each file's bounds. */
    const struct br_stored *stored;    /* NULL unless it is a backup. */
    const struct br_backup_kind *kind; /* Of that backup: db/stored/kind.h. */
    const struct br_replay *replay;    /* The changes on top of that backup, or NULL: db/stored/advance.h. */
    const char *restore_refusal;       /* Why it cannot be restored, after its URL; NULL if it can. */
    /* What a user must know if it goes into a RocksDB as pairs, or if its files are restored; or NULL. */
    const char *pairs_warning, *files_warning;
    br_names warnings;
    br_arena strings;
    unsigned other_owners;
};

/* What a br_merge_function, called from any thread, merges: a key's RocksDB operands, oldest first. */
typedef struct {
    br_slice key;
    const char *family;
    const br_slice *base; /* NULL when the key had no value. */
    const br_slice *operands;
    size_t operand_count;
} br_merge_input;
typedef br_status (*br_merge_function)(void *context, const br_merge_input *input, br_buf *value,
                                       br_error *err);

/* All may be zero. */
typedef struct {
    /* The driver's parameters, from lua/brlua/databases and the URL. Valid only while the source opens. */
    const br_parameters *parameters;
    br_merge_function merge; /* For operators that are not built in. */
    void *merge_context;
} br_source_options;

/* Owners share a source on the main thread; the last release destroys it. Release accepts NULL. */
br_source *br_source_retain(br_source *source);
void br_source_release(br_source *source);

BR_PRINTF(3) BR_MUST_USE br_status br_source_warn(br_source *source, br_error *err, const char *format, ...);
/* The index of a family, or `families.count`. */
size_t br_source_find_family(const br_source *source, const char *name);
