/* Finds the application's files that a backup in file mode is to include, and those that it leaves out though
 * they are not ignored. Beside the database's directory, it looks only at what was named to be included. */
#pragma once

#include "job/backup/options.h"
#include "job/file_notes.h"

typedef struct {
    const char *path;   /* Under a restore's target. */
    const char *origin; /* Absolute. */
    unsigned mode;
    bool is_folder;
} br_application_file;

/* All zero is empty. */
typedef struct {
    BR_LIST(br_application_file) included; /* A folder comes before what it holds. */
    /* The database's folder name, if anything beside it is included. The target stands for their parent. */
    const char *database_folder;
    br_file_notes left_out;
    br_arena strings;
} br_application_files;

/* `listed` is of `source`. Free `out` whatever the outcome. */
BR_MUST_USE br_status br_find_application_files(br_source *source, const br_source_files *listed,
                                                const br_copy_options *options, br_application_files *out,
                                                br_error *err);
void br_application_files_free(br_application_files *files);
