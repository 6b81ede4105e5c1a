/* How TiKV spells keys and values, in its data files and in the borders of its regions. The decoders take
 * untrusted bytes and give false for what is not in their form. */
#pragma once

#include "base/coding.h"
#include "format/br/backupmeta.h"

/* Under API V2 every key starts with its mode and a keyspace of three bytes. */
enum { BR_KEYSPACE_PREFIX_SIZE = 4, BR_RAW_MODE = 'r', BR_TXN_MODE = 'x' };

/* Timestamps and ids inside keys are big-endian. */
void br_put_big64(br_buf *out, uint64_t value);
uint64_t br_take_big64(br_decoder *in);

/* Appends `key` in the memcomparable form, which keeps the order of keys whatever is appended to them. */
void br_put_memcomparable(br_buf *out, br_slice key);
/* Decodes the memcomparable key that starts `in`, and appends it to `key`. Bad bytes set `in->failed`. */
void br_take_memcomparable(br_decoder *in, br_buf *key);

/* Appends `key` as it is stored in a data file with versions (transactions, and raw pairs under API V2): the
 * data prefix, the memcomparable key and the inverted timestamp. */
void br_put_versioned_key(br_buf *out, br_slice key, uint64_t timestamp);
/* The reverse: appends the logical key to `key`, and sets `timestamp`. `stored` includes the data prefix. */
bool br_decode_versioned_key(br_slice stored, br_buf *key, uint64_t *timestamp);

/* Appends the lowest key that the data files of this backup can have for the logical `key`. */
void br_put_seek_key(const Backup__BackupMeta *meta, br_buf *out, br_slice key);
/* The same as br_decode_versioned_key, for any data file of this backup. */
bool br_decode_data_key(const Backup__BackupMeta *meta, br_slice stored, br_buf *key);
/* Gives the mode and keyspace that start every key of a raw backup of API V2; clients never see them. Empty
 * for other backups, and for a backup of several keyspaces, whose keys need the prefix to differ. */
br_slice br_common_keyspace(const Backup__BackupMeta *meta, br_arena *scratch);

typedef enum {
    BR_WRITE_PUT = 'P',
    BR_WRITE_DELETE = 'D',
    BR_WRITE_LOCK = 'L',
    BR_WRITE_ROLLBACK = 'R'
} br_write_type;

/* A value in a "write" file, whose key carries the commit timestamp. */
typedef struct {
    br_write_type type;
    uint64_t start_ts;
    bool is_inline; /* If not, a put's value is in the "default" file, under `start_ts`. */
    br_slice value; /* Borrowed from the record. */
} br_write_record;

bool br_decode_write_record(br_slice stored, br_write_record *out);

typedef struct {
    br_slice value;  /* Borrowed from the stored value. */
    uint64_t expiry; /* In Unix seconds; 0 is never. */
    bool deleted;
} br_raw_value;

bool br_decode_raw_value(Backup__ApiVersion api, br_slice stored, br_raw_value *out);
