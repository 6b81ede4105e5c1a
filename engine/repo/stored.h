/* A committed backup, opened for reading. It needs no lock and no write access. */
#pragma once

#include "repo/catalogue.h"
#include "storage/storage.h"

/* All zero is closed. */
typedef struct {
    br_storage *storage;
    Backup__BackupMeta *meta;
    json_object *result; /* NULL unless brlua recorded one. */
    br_catalogue catalogue;
    bool sealed;
} br_stored;

/* Checks `backupmeta` against its seal and itself. Close it whatever the outcome. */
BR_MUST_USE br_status br_stored_open(br_stored *stored, const char *url, br_error *err);
void br_stored_close(br_stored *stored);

/* Turns an error in one of the backup's objects into BR_DAMAGED, unless it is the machine that failed. */
BR_MUST_USE br_status br_stored_blame(const br_stored *stored, const char *name, br_error *err);
