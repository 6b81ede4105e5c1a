/* What restores, copies and backups share in order to continue an interrupted run. */
#pragma once

#include "backup/checkpoint.h"
#include "job/scan.h"

/* Whether a failed run should leave its `bytes` of finished work: there is enough of it, and the run was cut
 * off from outside. After any other failure, such as a full disk, the space is worth more. */
bool br_is_worth_keeping(const br_result *failed, uint64_t bytes);
/* Warns that `bytes` were kept in `place`. `condition` ends the advice to run the command again. */
void br_announce_kept(br_result *failed, uint64_t bytes, const char *place, const char *condition);

/* The size of all that a storage holds; 0 if it cannot be listed. */
uint64_t br_bytes_in(br_storage *storage);

/* A range of one family whose work is done. */
typedef struct {
    const char *family;
    br_range range;
    json_object *record;
} br_finished_piece;

/* All zero is empty. */
typedef struct {
    BR_LIST(br_finished_piece) list;
    br_arena keys;
} br_finished_pieces;

/* Starts the record of a piece. NULL when memory runs out. */
json_object *br_piece_record(const char *family, br_range range);
/* Retains the record. */
BR_MUST_USE br_status br_finished_add(br_finished_pieces *pieces, json_object *record, br_error *err);
/* Says whether the files that a record names are still sound. It runs on a worker. */
typedef br_status (*br_piece_check)(void *context, const json_object *record, bool *sound, br_error *err);
/* Leaves only sound pieces that do not overlap, in order. Main thread only. */
BR_MUST_USE br_status br_finished_sift(br_finished_pieces *pieces, br_piece_check check, void *context,
                                       unsigned workers, br_error *err);
void br_finished_free(br_finished_pieces *pieces);

typedef BR_LIST(br_scan) br_scans;
/* Adds the parts of the scans that the sifted pieces leave to do. They borrow from both. */
BR_MUST_USE br_status br_remaining_scans(const br_scan *scans, size_t count, const br_finished_pieces *done,
                                         br_scans *out, br_error *err);

/* Removes those of the listed objects that are not `wanted`, which it sorts. */
BR_MUST_USE br_status br_remove_unwanted(br_storage *storage, const br_listing *found, br_listing *wanted,
                                         br_error *err);
/* Sets `*sound` from `checked`, the status of checking a file that an earlier run left. A missing, damaged or
 * unreadable file gives BR_OK; any other failure is returned. */
BR_MUST_USE br_status br_judge_kept_file(br_status checked, bool *sound);
