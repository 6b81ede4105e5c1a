#include "repo/hashed_file.h"

#include "base/loop.h"

#define READ_SIZE (256 * BR_KIB)

static br_status read_and_hash(br_file *file, uint64_t offset, size_t size, uint8_t *out, br_error *err) {
    br_hashed_file *self = (br_hashed_file *)file;
    BR_TRY(self->inner->ops->read(self->inner, offset, size, out, err));
    if (offset <= self->hashed && self->hashed < offset + size) {
        br_sha256_add(&self->sha, (br_slice){out + (self->hashed - offset), offset + size - self->hashed});
        self->hashed = offset + size;
    }
    return BR_OK;
}

static void destroy(br_file *file) {
    br_hashed_file *self = (br_hashed_file *)file;
    br_file_close(self->inner);
    self->inner = NULL;
    br_sha256_free(&self->sha);
}

void br_hashed_file_init(br_hashed_file *file, br_file *inner) {
    static const br_file_ops ops = {read_and_hash, destroy};
    *file = (br_hashed_file){.base = {&ops, inner->size}, .inner = inner};
}

br_status br_hashed_file_finish(br_hashed_file *file, br_digest *out, br_error *err) {
    br_buf scratch = {0};
    br_status status = BR_OK;
    while (status == BR_OK && file->hashed < file->base.size) {
        status = br_loop_check(err);
        if (status == BR_OK)
            status = br_file_read(&file->base, file->hashed,
                                  BR_MIN(file->base.size - file->hashed, READ_SIZE), &scratch, err);
    }
    br_buf_free(&scratch);
    return status == BR_OK ? br_sha256_finish(&file->sha, out, err) : status;
}
