/* BR's `backupmeta`: one protobuf message, with no magic and no checksum. */
#pragma once

#include "backup.pb-c.h"
#include "base/range.h"
#include "format/json.h"

/* Every key in a data file starts with this byte; TiKV insists on it. */
#define BR_DATA_KEY_PREFIX "z"

static inline br_slice br_slice_from_proto(ProtobufCBinaryData bytes) {
    return (br_slice){bytes.data, bytes.len};
}

static inline ProtobufCBinaryData br_slice_to_proto(br_slice bytes) {
    return (ProtobufCBinaryData){bytes.size, (uint8_t *)bytes.data};
}

/* The bounds of any message that has a start_key and an end_key. */
#define BR_RANGE_OF_PROTO(of)                                                                                \
    ((br_range){br_slice_from_proto((of)->start_key), br_slice_from_proto((of)->end_key)})

/* BR_UNSUPPORTED unless the encodings of its API version are known. */
BR_MUST_USE br_status br_backupmeta_check_api(const Backup__BackupMeta *meta, br_error *err);
BR_MUST_USE br_status br_backupmeta_encode(const Backup__BackupMeta *meta, br_buf *out, br_error *err);
/* Decodes a message of `type`. `out` is the address of a pointer to its struct. Bad bytes are BR_CORRUPT. */
BR_MUST_USE br_status br_message_decode(const ProtobufCMessageDescriptor *type, br_slice bytes, void *out,
                                        br_error *err);
void br_message_free(void *message); /* Accepts NULL. */

/* Converts a message to a JSON object with its field names. Keys, hashes and checksums are hex, and ids and
 * timestamps are decimal strings. NULL when memory runs out. */
json_object *br_message_json(const ProtobufCMessage *message);
