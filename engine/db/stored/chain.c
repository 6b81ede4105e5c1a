#include "db/stored/chain.h"

#include "db/stored/cursor.h"

typedef struct {
    br_cursor base;
    size_t count;
    br_stream streams[];
} chain_cursor;

static br_pair head(const br_stream *stream) {
    return br_batch_pair(&stream->batch, stream->at);
}

/* Finds the newest of the streams that have the lowest key, or NULL at the end. */
static br_status find_next(chain_cursor *self, uint64_t *weight, br_stream **out, br_error *err) {
    *out = NULL;
    for (br_stream *stream = self->streams; stream < self->streams + self->count; stream++) {
        BR_TRY(br_stream_fetch(stream, err));
        *weight += stream->batch.weight;
        stream->batch.weight = 0;
        if (!stream->ended && (!*out || br_compare(head(stream).key, head(*out).key) <= 0)) *out = stream;
    }
    return BR_OK;
}

static br_status fill(br_cursor *cursor, br_batch *batch, br_error *err) {
    chain_cursor *self = (chain_cursor *)cursor;
    while (!br_batch_is_full(batch)) {
        br_stream *newest;
        BR_TRY(find_next(self, &batch->weight, &newest, err));
        if (!newest) break;
        br_pair pair = head(newest);
        if (!br_is_deletion(br_batch_lifetime(&newest->batch, newest->at)))
            BR_TRY(br_batch_add(batch, pair.key, pair.value, err));
        for (br_stream *stream = self->streams; stream <= newest; stream++)
            if (!stream->ended && br_compare(head(stream).key, pair.key) == 0) stream->at++;
    }
    return BR_OK;
}

static void destroy(br_cursor *cursor) {
    chain_cursor *self = (chain_cursor *)cursor;
    for (size_t i = 0; i < self->count; i++) {
        br_cursor_close(self->streams[i].cursor);
        br_buf_free(&self->streams[i].batch.bytes);
    }
    free(self);
}

br_status br_chain_cursor_open(br_source *const *backups, size_t count, br_range range, br_cursor **out,
                               br_error *err) {
    static const br_cursor_ops ops = {.fill = fill, .destroy = destroy};
    if (count == 1) return backups[0]->ops->read(backups[0], 0, range, false, out, err);
    *out = NULL;
    chain_cursor *self = calloc(1, sizeof *self + count * sizeof *self->streams);
    if (!self) return br_fail_memory(err);
    self->base.ops = &ops;
    for (; self->count < count; self->count++) {
        const br_stored *stored = backups[self->count]->stored;
        if (br_stored_changes_open(stored, stored->catalogue.families.items, range,
                                   &self->streams[self->count].cursor, err) == BR_OK)
            continue;
        destroy(&self->base);
        return br_error_status(err);
    }
    *out = &self->base;
    return BR_OK;
}
