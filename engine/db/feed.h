/* The capability of a source whose later writes can be followed: ordered batches, from a position on. */
#pragma once

#include "format/change_records.h"

/* Why a feed cannot go on. Segments store these names, and lua/brlua/repo/windows.lua explains them. */
#define BR_GAP_STOPPED "stopped"
#define BR_GAP_INGESTION "ingestion"
#define BR_GAP_FAMILY "family"
#define BR_GAP_DELETED_FILES "deleted_files"
#define BR_GAP_SKIPPED_WRITES "skipped_writes" /* They may date from any time since the last batch. */
#define BR_GAP_MISSED_FILE "missed_file"
#define BR_GAP_COMPACTED "compacted"
#define BR_GAP_REPLACED "replaced"
#define BR_GAP_BACKLOG "backlog"
#define BR_GAP_UNREADABLE "unreadable"

/* Fails a poll with one of those causes, which goes into `*gap`. */
#define br_fail_gap(gap, cause, err, ...) (*(gap) = (cause), br_fail(err, BR_IN_USE, __VA_ARGS__))

typedef struct {
    /* Empty to start at the source's position; or an earlier feed's bookmark, to go on from there. */
    br_slice bookmark;
    uint64_t max_held; /* How many bytes of files that the application has deleted it may keep open. */
} br_feed_options;

/* One thread at a time. It does not depend on the source that opened it. */
typedef struct br_feed br_feed;
typedef struct {
    /* Appends batch records without waiting for new writes, and stops once it has read about `budget` bytes.
     * With a budget of 0 it reads none, and only holds open what it will need later, such as new logs. After
     * a failure what it appended is void, and the feed may only be closed. */
    br_status (*poll)(br_feed *self, size_t budget, br_buf *records, br_error *err);
    void (*destroy)(br_feed *self);
} br_feed_ops;

struct br_feed {
    const br_feed_ops *ops;
    const char *engine; /* Names the encoding of its batches and bookmarks. */
    uint64_t position;  /* After the last batch. */
    bool current;       /* The last poll reached the end of the database's writes. */
    bool more;          /* The last poll stopped because of its budget. */
    br_buf bookmark;    /* For going on after the last batch. */
    br_buf families;    /* As br_put_families takes them. They do not change. */
    const char *gap;    /* Why a poll failed; NULL means BR_GAP_UNREADABLE. */
};

BR_MUST_USE static inline br_status br_feed_add_family(br_feed *feed, uint64_t id, br_slice name,
                                                       br_error *err) {
    br_put_varint(&feed->families, id);
    br_put_varint(&feed->families, name.size);
    br_buf_append(&feed->families, name);
    return br_buf_check(&feed->families, err);
}

static inline void br_feed_close(br_feed *feed) {
    if (!feed) return;
    br_buf_free(&feed->bookmark);
    br_buf_free(&feed->families);
    feed->ops->destroy(feed);
}

typedef struct {
    const char *kind; /* "put", "merge", "delete" or "delete_range"; NULL for an entry that is no write. */
    uint64_t family;
    br_slice key, value; /* Or the start and the end of a range. */
} br_write;

/* How to read the writes in an engine's batches. */
typedef struct {
    size_t header_size;
    bool numbers_each_write; /* Otherwise all the writes of a batch have its position. */
    br_status (*take_write)(br_decoder *in, br_write *out, br_error *err);
} br_batch_format;
