/* What a repository holds at one moment, from a listing and each backup's record. It needs no key. */
#pragma once

#include "repo/repository.h"

#include <stdatomic.h>

typedef struct {
    br_id id;
    int64_t committed_at; /* By the storage's clock. */
    bool pinned;
    bool irregular;       /* No `backupmeta` is listed for it, so it is neither read nor removed. */
    bool gone;            /* It is being removed, by this run or another. */
    bool passed_over;     /* Its record is not wanted. */
    json_object *result;  /* The public one; NULL if the backup's references cannot be read. */
    json_object *holds;   /* From br_holds_read. */
    char *problem;        /* Why the backup is unreadable or damaged; NULL for a good one. */
    const char *archived; /* An object that it needs and that is in an archive class, or NULL. */
} br_index_entry;

/* All zero is empty. */
typedef struct {
    br_repository *repository;
    br_listing listing;
    BR_LIST(br_index_entry) backups; /* In order of id. */
    atomic_bool *referred_to;        /* For each object in the listing. */
} br_index;

/* Lists the backups. Free the index whatever the outcome. */
BR_MUST_USE br_status br_index_list(br_index *index, br_repository *repository, br_error *err);
/* The entry of the backup `id`, or NULL. */
br_index_entry *br_index_find(const br_index *index, const br_id *id);
/* Sets `passed_over` on all but the newest `count` backups and those of the same second. 0 keeps all. */
void br_index_keep_newest(br_index *index, size_t count);
/* Reads the record of each backup that is not `gone`, `irregular` or `passed_over`. Main thread only. */
BR_MUST_USE br_status br_index_read(br_index *index, br_error *err);
/* Reads one backup's record, or rebuilds it. The caller releases `*out` whatever the outcome. */
BR_MUST_USE br_status br_index_get_record(br_repository *repository, const br_id *id, json_object **out,
                                          br_error *err);
/* An array with { id, committed_at, pinned, holds, result, archived, damaged or unreadable }, or just { id,
 * passed_over }, for each backup that is not `gone`. NULL when memory runs out. */
json_object *br_index_json(const br_index *index);
void br_index_free(br_index *index);
