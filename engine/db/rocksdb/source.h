/* A RocksDB directory as a source. It is read by our own code: librocksdb cannot safely read a directory that
 * is being written, nor one from a newer release. */
#pragma once

#include "base/url.h"
#include "db/rocksdb/tree.h"

typedef struct {
    br_source base;
    const char *path;
    br_source_options options;
    br_snapshot snapshot;
    br_unflushed unflushed;
    br_tree *trees; /* One for each of base.families. */
    size_t tree_count;
} br_rocksdb;

/* Release it through `base`. */
BR_MUST_USE br_status br_rocksdb_open(const br_url *url, const br_source_options *options,
                                      br_liveness liveness, br_rocksdb **out, br_error *err);
BR_MUST_USE br_status br_rocksdb_source_open(const br_url *url, const br_source_options *options,
                                             br_source **out, br_error *err);
