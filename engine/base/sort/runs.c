#include "base/sort/runs.h"

#include "base/heap.h"

#define BLOCK_SIZE (64 * BR_KIB)

br_status br_run_flush(br_run_writer *writer, br_error *err) {
    if (writer->block.size == 0) return br_buf_check(&writer->block, err);
    br_spill_block block;
    BR_TRY(br_spill_write(writer->file, &writer->block, &block, err));
    return BR_PUSH(&writer->run, block) ? BR_OK : br_fail_memory(err);
}

br_status br_run_add(br_run_writer *writer, br_record record, br_error *err) {
    br_put_record(&writer->block, record);
    return writer->block.size < BLOCK_SIZE ? BR_OK : br_run_flush(writer, err);
}

br_status br_run_first_key(const br_spill_file *file, br_spill_block block, br_buf *bytes, br_slice *out,
                           br_error *err) {
    BR_TRY(br_spill_read(file, block, bytes, err));
    br_decoder in = br_decode(br_buf_slice(bytes));
    *out = br_take_record(&in).pair.key;
    return BR_OK;
}

typedef struct {
    br_record record;
    br_decoder rest; /* Of the block, after the record. */
    br_buf block;
    const br_run *run;
    size_t next_block;
} run_reader;

typedef struct {
    br_cursor base;
    const br_spill_file *file;
    br_range range;
    br_heap heap; /* The readers that have a record. */
    size_t count;
    run_reader readers[];
} merger;

static bool comes_first(const void *a, const void *b) {
    return br_compare(((const run_reader *)a)->record.pair.key, ((const run_reader *)b)->record.pair.key) < 0;
}

static br_status advance(const merger *self, run_reader *reader, bool *found, br_error *err) {
    *found = false;
    if (reader->rest.left == 0) {
        if (reader->next_block == reader->run->count) return BR_OK;
        BR_TRY(br_spill_read(self->file, reader->run->items[reader->next_block++], &reader->block, err));
        reader->rest = br_decode(br_buf_slice(&reader->block));
    }
    reader->record = br_take_record(&reader->rest);
    *found = br_before_end(reader->record.pair.key, self->range.to);
    return BR_OK;
}

/* Moves to the range's start, from the last block that begins below it: equal keys may span blocks. */
static br_status seek(merger *self, run_reader *reader, br_error *err) {
    br_slice from = self->range.from;
    for (size_t high = from.size ? reader->run->count : 0; reader->next_block + 1 < high;) {
        size_t middle = (reader->next_block + high) / 2;
        br_slice key;
        BR_TRY(br_run_first_key(self->file, reader->run->items[middle], &reader->block, &key, err));
        *(br_compare(key, from) < 0 ? &reader->next_block : &high) = middle;
    }
    bool found;
    do BR_TRY(advance(self, reader, &found, err));
    while (found && br_compare(reader->record.pair.key, from) < 0);
    if (found) br_heap_push(&self->heap, reader, comes_first);
    return BR_OK;
}

static br_status fill(br_cursor *cursor, br_batch *batch, br_error *err) {
    merger *self = (merger *)cursor;
    while (self->heap.count && !br_batch_is_full(batch)) {
        run_reader *first = self->heap.items[0];
        BR_TRY(br_batch_add(batch, first->record.pair.key, first->record.pair.value, err));
        br_batch_set_lifetime(batch, first->record.lifetime);
        bool found;
        BR_TRY(advance(self, first, &found, err));
        if (found)
            br_heap_exchange(&self->heap, first, comes_first);
        else
            br_heap_pop(&self->heap, comes_first);
    }
    return BR_OK;
}

static void destroy(br_cursor *cursor) {
    merger *self = (merger *)cursor;
    for (size_t i = 0; i < self->count; i++) br_buf_free(&self->readers[i].block);
    free((void *)self->heap.items);
    free(self);
}

br_status br_runs_merge(const br_spill_file *file, const br_run *runs, size_t count, br_range range,
                        br_cursor **out, br_error *err) {
    static const br_cursor_ops ops = {fill, destroy};
    *out = NULL;
    merger *self = calloc(1, sizeof *self + count * sizeof *self->readers);
    if (!self) return br_fail_memory(err);
    *self = (merger){{&ops}, file, range, {.items = (void **)calloc(count + 1, sizeof(void *))}, count};
    br_status status = self->heap.items ? BR_OK : br_fail_memory(err);
    for (size_t i = 0; status == BR_OK && i < count; i++) {
        self->readers[i].run = &runs[i];
        status = seek(self, &self->readers[i], err);
    }
    return br_cursor_hand_over(status, &self->base, out);
}
