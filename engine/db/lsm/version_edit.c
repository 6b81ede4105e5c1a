#include "db/lsm/version_edit.h"

#include <inttypes.h>

enum {
    COMPARATOR = 1,
    LOG_NUMBER = 2,
    NEXT_FILE = 3,
    LAST_SEQUENCE = 4,
    COMPACTION_CURSOR = 5,
    REMOVE_TABLE = 6,
    ADD_TABLE = 7,
    PREVIOUS_LOG = 9,
    MIN_LOG_TO_KEEP = 10,
    ADD_TABLE_2 = 100,
    ADD_TABLE_3 = 102,
    ADD_TABLE_4 = 103,
    FAMILY = 200,
    CREATE_FAMILY = 201,
    DROP_FAMILY = 202,
    HIGHEST_FAMILY = 203,
    ATOMIC_GROUP = 300,
    ADD_BLOB = 400,
    BLOB_GARBAGE = 401,
    SAFE_TO_SKIP = 8192,
    DATABASE_ID = 8193,
    EARLY_ADD_BLOB = 8194,
    EARLY_BLOB_GARBAGE = 8195,
    EARLY_TRACK_WAL = 8196,
    EARLY_UNTRACK_WALS = 8197,
    TRACK_WAL = 8199,
    UNTRACK_WALS = 8200
};

/* Fields inside the description of a table, a blob file or a WAL. */
enum {
    BLOB_END = 0,
    TABLE_END = 1,
    TABLE_MIN_LOG = 3,
    OLDEST_BLOB = 4,
    UNIQUE_ID = 12,
    EPOCH = 13,
    PATH_ID = 65,
    MUST_UNDERSTAND = 64
};
enum { WAL_END = 1, WAL_SYNCED_SIZE = 2 };

static br_status refuse_field(const char *owner, uint64_t tag, br_error *err) {
    return br_fail(err, BR_UNSUPPORTED, "%s has the unknown field %" PRIu64 "; it needs a newer brlua", owner,
                   tag);
}

static br_entry take_bound(br_decoder *in) {
    br_slice key = br_take_string(in);
    if (key.size >= BR_TAG_SIZE) {
        key.size -= BR_TAG_SIZE;
        return (br_entry){.key = key, .tag = br_load64(key.data + key.size)};
    }
    in->failed = true;
    return (br_entry){0};
}

static void take_unique_id(br_decoder *field, br_table_meta *table) {
    table->has_unique_id = field->left == sizeof table->unique_id;
    if (table->has_unique_id) memcpy(table->unique_id, field->at, sizeof table->unique_id);
}

static br_status take_path_id(br_decoder *in, br_version_edit *edit, br_error *err) {
    const uint8_t *place = in->at;
    return br_take8(in) == 0 || BR_PUSH(&edit->path_ids, place) ? BR_OK : br_fail_memory(err);
}

static br_status take_table_fields(br_decoder *in, br_version_edit *edit, br_table_meta *table,
                                   br_error *err) {
    for (uint64_t tag; (tag = br_take_varint(in)) != TABLE_END && !in->failed;) {
        br_decoder field = br_decode(br_take_string(in));
        if (tag == TABLE_MIN_LOG)
            edit->min_log_to_keep = br_take64(&field);
        else if (tag == OLDEST_BLOB)
            table->oldest_blob = br_take_varint(&field);
        else if (tag == EPOCH)
            table->epoch = br_take_varint(&field);
        else if (tag == UNIQUE_ID)
            take_unique_id(&field, table);
        else if (tag == PATH_ID)
            BR_TRY(take_path_id(&field, edit, err));
        else if (tag & MUST_UNDERSTAND)
            return refuse_field("a table", tag, err);
        if (field.failed) in->failed = true;
    }
    return BR_OK;
}

static br_status take_table(br_decoder *in, uint64_t tag, br_version_edit *edit, br_error *err) {
    br_table_meta table = {.level = br_take_varint(in)};
    table.number = br_take_varint(in);
    if (tag == ADD_TABLE_3) BR_TRY(take_path_id(in, edit, err));
    table.size = br_take_varint(in);
    table.smallest = take_bound(in);
    table.largest = take_bound(in);
    if (tag != ADD_TABLE) {
        table.smallest_sequence = br_take_varint(in);
        table.largest_sequence = br_take_varint(in);
    }
    if (tag == ADD_TABLE_4) BR_TRY(take_table_fields(in, edit, &table, err));
    return BR_PUSH(&edit->tables, table) ? BR_OK : br_fail_memory(err);
}

static br_status take_blob(br_decoder *in, bool garbage, br_version_edit *edit, br_error *err) {
    br_blob_meta blob = {.number = br_take_varint(in)};
    blob.count = br_take_varint(in);
    blob.bytes = br_take_varint(in);
    if (!garbage) {
        br_take_string(in); /* The name of a whole-file checksum, and its value. */
        br_take_string(in);
    }
    for (uint64_t tag; (tag = br_take_varint(in)) != BLOB_END; br_take_string(in))
        if (tag & MUST_UNDERSTAND) return refuse_field("a blob file", tag, err);
    return BR_PUSH(garbage ? &edit->garbage : &edit->blobs, blob) ? BR_OK : br_fail_memory(err);
}

static br_status take_wal(br_decoder *in, bool tracked, br_version_edit *edit, br_error *err) {
    br_tracked_wal wal = {.number = br_take_varint(in)};
    if (!tracked) {
        edit->untracked_below = wal.number;
        return BR_OK;
    }
    for (uint64_t tag; (tag = br_take_varint(in)) != WAL_END && !in->failed; wal.size = br_take_varint(in))
        if (tag != WAL_SYNCED_SIZE) return refuse_field("a WAL", tag, err);
    return BR_PUSH(&edit->wals, wal) ? BR_OK : br_fail_memory(err);
}

static br_status take_wrapped_wal(br_decoder *in, bool tracked, br_version_edit *edit, br_error *err) {
    br_decoder inner = br_decode(br_take_string(in));
    BR_TRY(take_wal(&inner, tracked, edit, err));
    if (inner.failed) in->failed = true;
    return BR_OK;
}

static br_status take_field(br_decoder *in, uint64_t tag, br_version_edit *edit, br_error *err) {
    switch (tag) {
    case COMPARATOR:
        edit->comparator = br_take_string(in);
        return BR_OK;
    case DATABASE_ID:
        edit->database_id = br_take_string(in);
        return BR_OK;
    case LOG_NUMBER:
        edit->has_log_number = true;
        edit->log_number = br_take_varint(in);
        return BR_OK;
    case LAST_SEQUENCE:
        edit->has_last_sequence = true;
        edit->last_sequence = br_take_varint(in);
        return BR_OK;
    case MIN_LOG_TO_KEEP:
        edit->min_log_to_keep = br_take_varint(in);
        return BR_OK;
    case NEXT_FILE:
    case PREVIOUS_LOG:
    case HIGHEST_FAMILY:
        if (tag == NEXT_FILE) edit->has_next_file = true;
        br_take_varint(in);
        return BR_OK;
    case COMPACTION_CURSOR:
        br_take_varint(in);
        br_take_string(in);
        return BR_OK;
    case FAMILY:
        edit->family = br_take_varint(in);
        return BR_OK;
    case CREATE_FAMILY:
        edit->creates_family = true;
        edit->family_name = br_take_string(in);
        return BR_OK;
    case DROP_FAMILY:
        edit->drops_family = true;
        return BR_OK;
    case ATOMIC_GROUP:
        edit->in_group = true;
        edit->group_remaining = br_take_varint(in);
        return BR_OK;
    case REMOVE_TABLE:
        br_take_varint(in); /* Its level. */
        return BR_PUSH(&edit->removed_tables, br_take_varint(in)) ? BR_OK : br_fail_memory(err);
    case ADD_TABLE:
    case ADD_TABLE_2:
    case ADD_TABLE_3:
    case ADD_TABLE_4:
        return take_table(in, tag, edit, err);
    case ADD_BLOB:
    case EARLY_ADD_BLOB:
        return take_blob(in, false, edit, err);
    case BLOB_GARBAGE:
    case EARLY_BLOB_GARBAGE:
        return take_blob(in, true, edit, err);
    case EARLY_TRACK_WAL:
    case EARLY_UNTRACK_WALS:
        return take_wal(in, tag == EARLY_TRACK_WAL, edit, err);
    case TRACK_WAL:
    case UNTRACK_WALS:
        return take_wrapped_wal(in, tag == TRACK_WAL, edit, err);
    default:
        if (!(tag & SAFE_TO_SKIP)) return refuse_field("an edit", tag, err);
        br_take_string(in);
        return BR_OK;
    }
}

br_status br_version_edit_decode(br_slice record, br_version_edit *edit, br_error *err) {
    *edit = (br_version_edit){0};
    br_decoder in = br_decode(record);
    while (in.left && !in.failed) {
        uint64_t tag = br_take_varint(&in);
        if (tag > PREVIOUS_LOG) edit->has_rocksdb_fields = true;
        if (!in.failed) BR_TRY(take_field(&in, tag, edit, err));
    }
    return in.failed ? br_fail(err, BR_CORRUPT, "an edit is malformed") : BR_OK;
}

void br_version_edit_free(br_version_edit *edit) {
    free(edit->removed_tables.items);
    free(edit->tables.items);
    free(edit->path_ids.items);
    free(edit->blobs.items);
    free(edit->garbage.items);
    free(edit->wals.items);
}

static void put_number(br_buf *out, uint64_t field, uint64_t number) {
    br_put_varint(out, field);
    br_put_varint(out, number);
}

static void put_string(br_buf *out, uint64_t field, br_slice bytes) {
    put_number(out, field, bytes.size);
    br_buf_append(out, bytes);
}

void br_put_empty_family_edit(br_buf *out, uint64_t id, br_slice name, br_slice comparator,
                              uint64_t next_file) {
    put_string(out, COMPARATOR, comparator);
    put_number(out, LOG_NUMBER, 0);
    put_number(out, NEXT_FILE, next_file);
    put_number(out, LAST_SEQUENCE, 0);
    if (id == 0) return;
    put_number(out, FAMILY, id);
    put_string(out, CREATE_FAMILY, name);
}
