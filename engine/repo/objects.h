/* The objects in a backup's directory, and their names. */
#pragma once

#include "base/checksum.h"

#include <time.h>

#define BR_META_NAME "backupmeta"
#define BR_SEAL_PREFIX BR_META_NAME ".seal."
#define BR_FAILURE_NAME "backup.failed.json"

/* Such as 20261225T044414Z-3fa9c1: it sorts by time, and no two are alike. */
typedef struct {
    char text[24];
} br_id;
BR_MUST_USE br_status br_id_new(time_t now, br_id *out, br_error *err);

typedef struct {
    char text[80];
} br_object_name;
br_object_name br_data_file_name(const br_id *id, uint64_t serial, const char *family);
br_object_name br_seal_name(const br_id *id);
/* Whether brlua gave this name to a data file or a seal, and if so for which backup. */
bool br_object_owner(const char *name, br_id *owner);

/* The SHA-256 of `backupmeta`, for which BR's format has no checksum, as a line that sha256sum -c checks. */
typedef struct {
    char text[80];
} br_seal;
BR_MUST_USE br_status br_seal_of(br_slice meta, br_seal *out, br_error *err);
