#include "job/backup/written_files.h"

br_status br_written_files_add(br_written_files *files, br_data_file file, const char *family,
                               br_error *err) {
    if (!files) return BR_OK;
    if (!file.cf || !*file.cf) file.cf = family;
    if (!BR_PUSH(&files->list, br_data_file_copy(&files->strings, file))) return br_fail_memory(err);
    return br_arena_check(&files->strings, err);
}

void br_written_files_free(br_written_files *files) {
    free(files->list.items);
    br_arena_free(&files->strings);
    *files = (br_written_files){0};
}
