/* The capability of a source whose servers write the tables themselves. */
#pragma once

#include "base/parameters.h"
#include "base/progress.h"
#include "format/br/data_file.h"
#include "format/sst/codec.h"

/* A range and the finished files that hold it. Only the source that gave it knows the form of its keys. */
typedef struct {
    br_range range;
    const br_data_file *files;
    size_t file_count;
} br_exported_piece;

typedef struct {
    size_t family;
    const br_range *ranges; /* Sorted, disjoint and not empty. */
    size_t range_count;
    const br_parameters *storage; /* From the storage's `describe`. */
    br_codec codec;
    int level;           /* 0 for the codec's default. */
    uint64_t rate_limit; /* Bytes a second for each server; 0 is none. */
    br_slice cipher_key; /* For AES-CTR, of 16, 24 or 32 bytes; empty for none. */
    br_progress *progress;
    /* Pieces that an earlier run of the same request wrote. They must outlive what the request gives. */
    const br_exported_piece *earlier;
    size_t earlier_count;
    /* Is told of each further piece. May be NULL. */
    br_status (*on_piece)(void *context, br_exported_piece piece, br_error *err);
    void *context;
} br_export_request;

/* All zero is empty. The caller frees it. */
typedef struct {
    BR_LIST(br_data_file) files; /* In key order. */
    br_arena strings;
    uint64_t pieces; /* How many parts the servers cut the ranges into, empty ones too. */
} br_exported;

/* One family of a backup that is about to be committed. Both lists are in key order. */
typedef struct {
    const br_range *ranges; /* No two touch. */
    size_t range_count;
    const br_data_file *files;
    size_t file_count;
} br_export_contents;

struct br_source;
/* Both run on a worker, one call at a time. */
typedef struct {
    /* BR_OK means that the files hold all of the ranges. The caller confirms that they are in storage. */
    br_status (*write)(struct br_source *self, const br_export_request *request, br_exported *out,
                       br_error *err);
    /* Makes the last checks, and sets all of `meta` but its files, raw ranges, result and br_version. What
     * `meta` points to must last as long as the source. Members set in `facts` go into the result. */
    br_status (*describe)(struct br_source *self, const br_export_contents *contents,
                          Backup__BackupMeta *meta, json_object *facts, br_error *err);
    /* Whether its tables are raw API V1, like brlua's own, so that one backup may hold both. */
    bool plain;
    const char *missing_file_advice; /* What to do when a file that a server reported is not in storage. */
} br_export_ops;
