/* What `backupmeta` records of one data file (an SST). */
#pragma once

#include "base/batch.h"
#include "base/crypto/checksum.h"
#include "base/range.h"
#include "format/br/backupmeta.h"

typedef struct {
    const char *name;
    br_range range;   /* Of logical keys. */
    br_totals totals; /* A crc64xor of 0 was not recorded. */
    uint64_t size;
    br_digest sha256; /* Of the bytes as stored. */
    br_slice iv;      /* 16 bytes, or none. TiKV gives one to plain files too. */

    /* Only in a backup of transactions, where a range has a "write" file and maybe a "default" one. */
    const char *cf;
    uint64_t start_version, end_version;
} br_data_file;

/* Borrows from `file`, which is untrusted: a name that leads out of the backup is BR_CORRUPT. */
BR_MUST_USE br_status br_data_file_from_proto(const Backup__File *file, br_data_file *out, br_error *err);
/* `bounds` is the file's range as it is stored. `out` borrows from all three arguments. */
void br_data_file_to_proto(const br_data_file *file, br_range bounds, const char *family, Backup__File *out);
br_data_file br_data_file_copy(br_arena *strings, br_data_file file);
/* For qsort: by the first key. */
int br_compare_data_files(const void *a, const void *b);
/* In a backup of transactions: whether it holds the write records, and not the long values. */
bool br_is_write_file(const br_data_file *file);
/* Whether two files are the "write" and the "default" file of one range. */
bool br_is_file_pair(const br_data_file *a, const br_data_file *b);
/* The files are in key order. A "default" file with no "write" file beside it is BR_CORRUPT. */
BR_MUST_USE br_status br_check_file_pairs(const br_data_file *files, size_t count, br_error *err);
/* Whether a name stays inside its directory. */
bool br_is_inner_name(const char *name);
