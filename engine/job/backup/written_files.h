/* The files that one step of a backup added, for the policy that asked. They are kept as structs, since as
 * JSON each would take kilobytes. */
#pragma once

#include "base/list.h"
#include "format/br/data_file.h"

/* All zero is empty. */
typedef struct {
    BR_LIST(br_data_file) list; /* Each has a `cf`. */
    br_arena strings;
} br_written_files;

/* Copies `file`. Does nothing if `files` is NULL. */
BR_MUST_USE br_status br_written_files_add(br_written_files *files, br_data_file file, const char *family,
                                           br_error *err);
void br_written_files_free(br_written_files *files); /* Leaves it empty. */
