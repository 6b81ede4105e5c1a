/* A segment: one stored object of a series' changes. docs/storage-format.md has its form.
 *
 * Its header is in the clear, so that `list` and `prune` need no key. Its body is change records, compressed
 * and then encrypted. All of it is untrusted when read. */
#pragma once

#include "backup/access.h"
#include "backup/hashed_object.h"
#include "backup/names.h"
#include "format/change_records.h"

#define BR_CHANGES_FOLDER "changes"

typedef struct {
    uint64_t first, last;   /* Its serial numbers: one, unless it was merged from several segments. */
    br_id stretch;          /* Names the unbroken run of changes that it is part of. */
    uint64_t stretch_first; /* The serial number at which that began. */
    uint64_t from_position, to_position;
    uint64_t from_time, to_time; /* Of the last observation before it and in it, in Unix milliseconds. */
    uint64_t bytes;              /* Of its records, before compression. */
    char engine[16];
    char writer[160];  /* The process that wrote it. */
    char end[24];      /* Why its writer ended the stretch here; empty if the stretch went on. */
    uint64_t end_time; /* With `end`: observations after this time are withdrawn. */
    br_key_id key_id;
    br_hashed_object body;
} br_segment;

/* The storage of one series' segments. lua/brlua/repo/segments.lua derives `tag` from the series' name. */
BR_MUST_USE br_status br_segment_folder_open(const br_access *repository, const char *tag, br_storage **out,
                                             br_error *err);
br_object_name br_segment_name(uint64_t first, uint64_t last);

/* Replaces `out` with the object to store, and completes `segment`. `compressed` is whole zstd frames. */
BR_MUST_USE br_status br_segment_seal(br_segment *segment, const br_key *key, br_slice compressed,
                                      br_buf *out, br_error *err);
/* The header's members. NULL when memory runs out. */
json_object *br_segment_json(const br_segment *segment);

/* Fills in `segment` from the stored header, whose hash catches only accidents. In all three readers, `first`
 * and `last` choose the segment; a missing segment is BR_NOT_FOUND, and an altered one BR_DAMAGED. */
BR_MUST_USE br_status br_segment_read_header(br_storage *folder, br_segment *segment, br_error *err);
/* Reads, checks and decrypts a whole segment. `records` gets its change records, which match the header. */
BR_MUST_USE br_status br_segment_read(br_storage *folder, const br_key *key, br_segment *segment,
                                      br_buf *records, br_error *err);
/* Fills the empty `stored` with the segment's bytes as stored, once they match its hashes. The MAC of an
 * encrypted segment is checked only if `key` is the key that encrypted it. */
BR_MUST_USE br_status br_segment_get(br_storage *folder, const br_key *key, br_segment *segment,
                                     br_buf *stored, br_error *err);

typedef struct {
    uint64_t first, last, size;
    int64_t modified;
    bool redundant; /* Another segment, a merged one, holds all of this one's changes. */
} br_listed_segment;
typedef BR_LIST(br_listed_segment) br_segment_list;

/* Replaces the contents of `out` with the folder's segments, in order. Free it whatever the outcome. */
BR_MUST_USE br_status br_segments_list(br_storage *folder, br_segment_list *out, br_error *err);
