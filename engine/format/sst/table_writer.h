/* Streams a cursor's pairs into tables that RocksDB can ingest: format_version 2, CRC32C, puts at sequence 0,
 * no filter. It is our own because RocksDB's C API can only write to a local file.
 * One thread at a time. After an error it may only be freed. */
#pragma once

#include "base/batch.h"
#include "base/os/file.h"
#include "base/range.h"
#include "format/sst/codec.h"

typedef struct {
    br_codec codec;
    int level;
    size_t block_size;
    uint64_t table_size;    /* A table ends with the block that reaches it. */
    br_slice key_prefix;    /* Goes in front of every key; must outlive the writer. */
    const char *comparator; /* The name that the table records; NULL for the bytewise one. */
    bool descending; /* The keys come highest first. Not with `key_prefix`; the summary's range is void. */
    bool deletes;    /* A pair with the lifetime BR_DELETION becomes a deletion. */
    bool measure;    /* Whether to take each table's totals. */
} br_table_format;

typedef struct {
    br_range range; /* The tightest that holds its keys. The bytes last until the writer's next call. */
    br_totals totals;
    uint64_t size;
} br_table_summary;

typedef struct br_table_writer br_table_writer;

BR_MUST_USE br_status br_table_writer_new(br_table_format format, br_cursor *pairs, br_table_writer **out,
                                          br_error *err);
BR_MUST_USE br_status br_table_writer_has_more(br_table_writer *writer, bool *more, br_error *err);
/* Writes one table, after br_table_writer_has_more said true. Keys out of order are BR_ARGUMENT. */
BR_MUST_USE br_status br_table_writer_write(br_table_writer *writer, br_sink *sink, br_table_summary *out,
                                            br_error *err);
void br_table_writer_free(br_table_writer *writer); /* Accepts NULL. */
