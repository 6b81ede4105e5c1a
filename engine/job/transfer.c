#include "job/transfer.h"

#include "base/threads/loop.h"
#include "storage/storage.h"

#include <semaphore.h>

/* Each piece costs a file and its syncs. A piece is below SMALL_PIECE only if a worker would otherwise be
 * idle, and never below SMALLEST_PIECE. */
#define SMALL_PIECE (4 * BR_MIB)
#define SMALLEST_PIECE (1 * BR_MIB)
enum { FEWEST_FILES = 16 };
/* A piece that waits for its commit still holds its buffers, so only this many wait beside the workers. */
#define MOST_SPARE_THREADS 4U
/* A piece of huge pairs keeps its turn while it waits, or their buffers would double the memory. */
#define LARGEST_WAITING_BATCH (2 * BR_MIB)

typedef struct {
    br_transfer *transfer;
    uint64_t remaining, piece_limit;
    size_t most_points; /* In one piece. */
} planner;

/* Pieces shrink towards the end, so that there are few files and yet the workers finish together. */
static uint64_t next_piece_weight(const planner *self) {
    uint64_t workers = self->transfer->workers;
    if (workers <= 1) return self->piece_limit;
    uint64_t even = self->transfer->weight / workers;
    uint64_t smallest = BR_MAX(BR_MAX(even / 32, BR_MIN(even, SMALL_PIECE)), SMALLEST_PIECE);
    uint64_t share = BR_MAX(self->remaining / (2 * workers), smallest);
    uint64_t fewest = self->transfer->fewest_pieces;
    if (fewest) share = BR_MIN(share, BR_MAX(self->transfer->weight / fewest, SMALL_PIECE));
    return BR_MIN(share, self->piece_limit);
}

static br_status add_piece(planner *self, const br_scan *scan, br_range range, br_error *err) {
    br_transfer *transfer = self->transfer;
    if (!BR_PUSH(&transfer->pieces, (br_piece){scan, br_range_copy(&transfer->keys, range)}))
        return br_fail_memory(err);
    return br_arena_check(&transfer->keys, err);
}

static int compare_points(const void *a, const void *b) {
    return br_compare_ends(((const br_split_point *)a)->key, ((const br_split_point *)b)->key);
}

static br_status cut(planner *self, const br_scan *scan, br_split_points *points, br_error *err) {
    BR_SORT(&points->list, compare_points);
    br_range rest = scan->range;
    uint64_t weight = 0;
    for (size_t i = 0, first = 0; i + 1 < points->list.count; i++) {
        br_slice key = points->list.items[i].key;
        weight += points->list.items[i].weight;
        bool is_full = weight >= next_piece_weight(self) || i + 1 - first >= self->most_points;
        if (!is_full || br_compare(key, rest.from) <= 0 || !br_before_end(key, rest.to)) continue;
        first = i + 1;
        BR_TRY(add_piece(self, scan, (br_range){rest.from, key}, err));
        rest.from = key;
        self->remaining -= weight;
        weight = 0;
    }
    self->remaining -= weight + (points->list.count ? points->list.items[points->list.count - 1].weight : 0);
    return add_piece(self, scan, rest, err);
}

br_status br_transfer_plan(br_transfer *transfer, const br_scan *scans, size_t count, unsigned workers,
                           uint64_t piece_limit, br_error *err) {
    transfer->workers = workers;
    br_split_points *points = calloc(count + 1, sizeof *points);
    if (!points) return br_fail_memory(err);
    br_status status = BR_OK;
    size_t point_count = 0;
    for (size_t i = 0; status == BR_OK && i < count; i++) {
        br_source *source = scans[i].source;
        if (source && source->ops->split)
            status = source->ops->split(source, scans[i].family, scans[i].range, &points[i], err);
        for (size_t at = 0; at < points[i].list.count; at++)
            transfer->weight += points[i].list.items[at].weight;
        point_count += points[i].list.count;
    }
    planner self = {transfer, transfer->weight, piece_limit, SIZE_MAX};
    if (transfer->shares_small_files && workers > 1)
        self.most_points = BR_MAX(point_count / workers, (size_t)FEWEST_FILES);
    for (size_t i = 0; i < count; i++) {
        if (status == BR_OK) status = cut(&self, &scans[i], &points[i], err);
        br_split_points_free(&points[i]);
    }
    free(points);
    return status;
}

typedef struct {
    const br_transfer *transfer;
    br_consumer consume;
    void *context;
    br_progress *progress;
    sem_t turns; /* One for each worker. A thread needs one to read a piece. */
    atomic_size_t next_piece, succeeded;
} run;

/* Passes a piece's pairs on, and gives up its thread's turn at their end. */
typedef struct {
    br_cursor base;
    br_cursor *pairs;
    sem_t *turns; /* NULL once the turn is over. */
} turn;

static void end_turn(turn *self) {
    if (self->turns) sem_post(self->turns);
    self->turns = NULL;
}

static br_status fill_in_turn(br_cursor *cursor, br_batch *batch, br_error *err) {
    turn *self = (turn *)cursor;
    BR_TRY(br_cursor_next(self->pairs, batch, err));
    if (batch->count == 0 && batch->bytes.capacity <= LARGEST_WAITING_BATCH) end_turn(self);
    return BR_OK;
}

/* A piece that must be written again is read again without a turn, which is rare and cannot block. */
static br_status run_piece(run *self, size_t index, turn *reading, br_error *err) {
    const br_piece *piece = &self->transfer->pieces.items[index];
    /* A policy's functions see each pair only once. */
    bool repeatable = piece->scan->source && !piece->scan->transform;
    br_status status;
    unsigned tries = 0;
    do {
        BR_TRY(br_scan_open(piece->scan, piece->range, self->progress, &reading->pairs, err));
        status = self->consume(self->context, index, &reading->base, err);
        br_cursor_close(reading->pairs);
    } while (repeatable && br_should_write_again(status, &tries));
    if (status == BR_OK) self->succeeded++;
    return status;
}

/* A piece is chosen once the turn has come, so that pieces start in order. A thread that still has its turn
 * takes the next piece too, and so reuses the memory that it has just freed. Later tasks find none left. */
static br_status run_pieces(void *context, size_t task, br_error *err) {
    (void)task;
    static const br_cursor_ops ops = {.fill = fill_in_turn};
    run *self = context;
    turn reading = {.base = {&ops}};
    br_status status = BR_OK;
    while (status == BR_OK) {
        while (!reading.turns && sem_wait(&self->turns) != 0) continue;
        reading.turns = &self->turns;
        size_t index = self->next_piece++;
        if (index >= self->transfer->pieces.count) break;
        if ((status = br_loop_check(err)) == BR_OK) status = run_piece(self, index, &reading, err);
    }
    end_turn(&reading);
    return status;
}

br_status br_transfer_run_step(const br_transfer *transfer, br_consumer consume, void *context,
                               br_progress *progress, size_t *succeeded, br_error *err) {
    run self = {transfer, consume, context, .progress = progress};
    unsigned workers = transfer->workers;
    unsigned spares = transfer->overlaps_commits && workers > 1 ? BR_MIN(workers, MOST_SPARE_THREADS) : 0;
    sem_init(&self.turns, 0, workers);
    br_status status = br_loop_run(run_pieces, &self, transfer->pieces.count, workers + spares, err);
    sem_destroy(&self.turns);
    *succeeded = self.succeeded;
    return status;
}

br_status br_transfer_run(const br_transfer *transfer, br_consumer consume, void *context, br_result *result,
                          br_error *err) {
    size_t succeeded;
    result->progress.weight_done = 0;
    result->progress.weight = transfer->weight;
    br_status status = br_transfer_run_step(transfer, consume, context, &result->progress, &succeeded, err);
    if (status == BR_OK) result->progress.weight_done = transfer->weight;
    br_result_count_ranges(result, transfer->pieces.count, succeeded);
    return status;
}

void br_transfer_free(br_transfer *transfer) {
    free(transfer->pieces.items);
    br_arena_free(&transfer->keys);
}
