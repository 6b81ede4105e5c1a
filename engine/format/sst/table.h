/* Opens a RocksDB block-based table (an SST file), of format 0 (LevelDB's) or 2 to 7, and fetches its blocks.
 * Messages leave naming the file to the caller. */
#pragma once

#include "base/os/file.h"
#include "format/sst/block.h"
#include "format/sst/codec.h"

#include <pthread.h>

/* Fixed once open, and shared between threads. */
typedef struct {
    br_file *file; /* Borrowed. */
    uint32_t format_version;
    bool external;          /* Made to be ingested, so its own sequence numbers mean nothing. */
    bool partitioned_index; /* The index leads to further index blocks. */
    br_block_shape index_shape;
    br_handle index, dictionary, range_deletions; /* The last two have size 0 when absent. */
    char merge_operator[128];                     /* Empty when it had none. */
    char session[24];  /* Of the process that wrote it; empty before RocksDB 6.12. */
    char database[64]; /* The id of the database that it was written for. */
    uint64_t original_number;
    uint64_t entries, deletions, range_deletion_count; /* Each count includes the next. */
    /* The sequence number that ingestion wrote into the properties, and its offset in the file; or zeros. */
    uint64_t global_sequence, global_sequence_offset;
    br_handle metaindex;
    uint8_t footer[BR_FOOTER_SIZE];
    size_t footer_size;
    bool has_properties; /* LevelDB writes none, so its tables do not count their entries. */

    unsigned checksum_type;
    uint32_t checksum_base;

    pthread_mutex_t mutex; /* Guards the loaded index. */
    br_buf index_bytes;
    unsigned index_users;
    bool index_kept;
} br_table;

BR_MUST_USE br_status br_table_open(br_file *file, br_table **out, br_error *err);
void br_table_close(br_table *table); /* Accepts NULL. */

/* Fails if the table's properties give another unique id than `id`, which the MANIFEST has for the table. */
BR_MUST_USE br_status br_table_check_id(const br_table *table, const uint8_t id[static 16], br_error *err);

/* Checks a block's stored bytes against the checksum in their trailer. */
BR_MUST_USE br_status br_table_check_block(const br_table *table, br_handle handle, const uint8_t *stored,
                                           br_error *err);

/* Checks a block's stored bytes and trailer, and decompresses it as br_decompress does. */
BR_MUST_USE br_status br_table_unpack(const br_table *table, br_handle handle, const uint8_t *stored,
                                      br_decompressor *decompressor, br_dictionary *dictionary,
                                      br_buf *scratch, br_slice *plain, br_error *err);
/* Reads, checks and decompresses a block other than a data block, such as an index: it uses no dictionary. */
BR_MUST_USE br_status br_table_read_block(const br_table *table, br_handle handle, br_buf *out,
                                          br_error *err);
/* Fails unless the block and its trailer lie within the file. */
BR_MUST_USE br_status br_table_check_handle(const br_table *table, br_handle handle, br_error *err);

/* Gives the index block, which concurrent users share. Call br_table_release_index after each BR_OK. */
BR_MUST_USE br_status br_table_acquire_index(br_table *table, br_slice *index, br_error *err);
void br_table_release_index(br_table *table);
