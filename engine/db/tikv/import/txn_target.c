#include "db/tikv/import/txn_target.h"

#include "base/text.h"
#include "db/tikv/client/checksum.h"
#include "db/tikv/import/followers.h"
#include "db/tikv/import/ingester.h"
#include "db/tikv/import/region_groups.h"
#include "db/tikv/import/schedule_pause.h"
#include "db/tikv/import/splitter.h"
#include "db/tikv/view_source.h"

#include <inttypes.h>

#define DEFAULT_REGION_SIZE (96 * BR_MIB)
/* A worker holds a chunk twice over. */
#define LARGEST_CHUNK (16 * BR_MIB)
/* TiKV splits by the number of keys too, as if each pair took this much at least. */
enum { LEAST_PAIR_WEIGHT = 100, CHUNKS_PER_REGION = 6 };
/* Shorter than a backup's, since no later run needs this timestamp. */
enum { DEFAULT_HOLD_SECONDS = 30 };
enum { MOST_WORKERS = 256 };

typedef struct {
    br_target base;
    br_view *view; /* Of `base.existing`. */
    uint64_t checksum, region_size, hold_seconds, workers;
    atomic_size_t loads; /* How many are under way. */
    bool overwrites;
    br_hold_name name;
    br_schedule_pause *pause;

    pthread_mutex_t mutex;  /* Guards `chunks`, and a loader's `held`. */
    br_split_points chunks; /* The first key of each, and its own weight. */
} target;

static uint64_t weight_of(br_pair pair) {
    return BR_MAX(pair.key.size + pair.value.size, (size_t)LEAST_PAIR_WEIGHT);
}

/* The survey and the load cut alike, so that a chunk seldom has to be divided between two regions. */
static bool is_chunk_full(const target *self, uint64_t weight) {
    return weight >= BR_MIN(self->region_size / CHUNKS_PER_REGION, LARGEST_CHUNK);
}

static br_status check_key(const target *self, br_slice key, br_error *err) {
    const br_view *view = self->view;
    size_t span = br_ranges_seek(view->spans, view->span_count, key);
    if (span < view->span_count && br_range_holds(view->spans[span], key)) return BR_OK;
    return br_fail(
        err, BR_UNSUPPORTED,
        "%s has API V2, which takes only TiDB's keys and those of a keyspace, not %s; restore into "
        "a cluster with API V1",
        self->base.url, br_quote(key).text);
}

static br_status note_chunk(target *self, const br_buf *first_key, uint64_t weight, br_error *err) {
    BR_TRY(br_buf_check(first_key, err));
    pthread_mutex_lock(&self->mutex);
    br_status status = br_split_points_add(&self->chunks, br_buf_slice(first_key), weight, err);
    pthread_mutex_unlock(&self->mutex);
    return status;
}

static br_status survey_pairs(target *self, br_stream *pairs, br_buf *first_key, br_error *err) {
    for (uint64_t weight = 0;; pairs->at++) {
        BR_TRY(br_stream_fetch(pairs, err));
        if (weight && (pairs->ended || is_chunk_full(self, weight))) {
            BR_TRY(note_chunk(self, first_key, weight, err));
            weight = 0;
        }
        if (pairs->ended) return BR_OK;
        br_pair pair = br_batch_pair(&pairs->batch, pairs->at);
        BR_TRY(check_key(self, pair.key, err));
        if (weight == 0) br_buf_assign(first_key, pair.key);
        weight += weight_of(pair);
    }
}

static br_status survey(br_target *base, br_cursor *pairs, br_error *err) {
    br_stream stream = {.cursor = pairs};
    br_buf first_key = {0};
    br_status status = survey_pairs((target *)base, &stream, &first_key, err);
    br_buf_free(&stream.batch.bytes);
    br_buf_free(&first_key);
    return status;
}

static int compare_chunks(const void *a, const void *b) {
    return br_compare(((const br_split_point *)a)->key, ((const br_split_point *)b)->key);
}

/* Without the pause, the restore is still exact: it only meets more regions that have changed. */
static br_status pause_scheduling(target *self, br_range range, br_error *err) {
    if (br_schedule_pause_start(self->view, self->name, range, self->hold_seconds, &self->pause, err) ==
        BR_OK)
        return BR_OK;
    br_error_prefix(err, "PD could not be told to leave the new regions alone, which may slow the restore");
    br_error warning = *err;
    return br_names_add(&self->base.warnings, br_slice_of(warning.text), err);
}

static br_status make_regions(target *self, br_error *err) {
    BR_LIST(br_slice) keys = {0};
    uint64_t weight = self->region_size;
    br_status status = BR_OK;
    for (size_t i = 0; status == BR_OK && i < self->chunks.list.count; i++) {
        br_split_point chunk = self->chunks.list.items[i];
        if (weight >= self->region_size) {
            if (!BR_PUSH(&keys, chunk.key)) status = br_fail_memory(err);
            weight = 0;
        }
        weight += chunk.weight;
    }
    /* The rule's bounds are borders by the time PD gets it. Otherwise PD would split there during the load.
     */
    if (status == BR_OK && keys.count > 1) {
        status = br_split_regions(self->view, keys.items, keys.count, err);
        br_range range = {keys.items[0], keys.items[keys.count - 1]};
        if (status == BR_OK) status = pause_scheduling(self, range, err);
    }
    free(keys.items);
    return status;
}

static br_status view_now(target *self, br_error *err) {
    br_cluster *cluster = self->view->cluster;
    uint64_t now;
    BR_TRY(br_pd_now(cluster->pd, cluster->retry_for, &now, err));
    br_view_at(self->view, cluster, now);
    return BR_OK;
}

/* Under a fresh timestamp no old deletion hides a restored key, and PD's clock needs no reset. */
static br_status begin(br_target *base, const br_names *families, br_error *err) {
    (void)families;
    target *self = (target *)base;
    br_view *view = self->view;
    BR_SORT(&self->chunks.list, compare_chunks);
    /* Named after the first key, the hold and the rule of a killed run are taken over by the next. */
    BR_TRY(
        br_hold_name_of(self->chunks.list.count ? &self->chunks.list.items[0].key : NULL, &self->name, err));
    BR_TRY(view_now(self, err));
    BR_TRY(br_gc_hold_take(view->cluster, self->name, view->timestamp, (int64_t)self->hold_seconds,
                           &view->hold, err));
    return make_regions(self, err);
}

typedef struct {
    target *owner;
    br_stream pairs;
    br_chunk chunk;
    br_ingester ingester; /* For the first group of each chunk. */
    br_region_groups groups;
    atomic_uint_fast64_t ingested;
    br_totals sent, held;
} loader;

/* A load takes on the workers that have no range of their own, as when the backup is one small file. */
static br_status for_region_groups(loader *work, br_range range, br_task task, br_error *err) {
    const target *self = work->owner;
    size_t share = BR_MAX((size_t)self->workers / self->loads, (size_t)1);
    br_status status = br_group_regions(self->view, range, share, &work->groups, err);
    size_t count = work->groups.ranges.count;
    if (status == BR_OK)
        status = count == 1 ? task(work, 0, err) : br_loop_run_step(task, work, count, count, err);
    br_region_groups_free(&work->groups);
    work->groups = (br_region_groups){0};
    return status;
}

static br_status ingest_group(void *context, size_t index, br_error *err) {
    loader *work = context;
    const br_chunk *chunk = &work->chunk;
    const br_ranges *groups = &work->groups.ranges;
    size_t first = index ? br_chunk_count_before(chunk, groups->items[index].from) : 0, next = first;
    size_t end = index + 1 < groups->count ? br_chunk_count_before(chunk, groups->items[index].to)
                                           : chunk->starts.count;
    br_ingester own;
    br_ingester_init(&own, work->owner->view);
    br_status status = br_ingest_pairs(index ? &own : &work->ingester, chunk, &next, end, err);
    br_ingester_free(&own);
    work->ingested += next - first;
    return status;
}

static br_status ingest_chunk(loader *work, br_error *err) {
    const br_chunk *chunk = &work->chunk;
    if (chunk->starts.count == 0) return BR_OK;
    br_range keys = {br_chunk_key(chunk, 0), br_chunk_key(chunk, chunk->starts.count - 1)};
    return for_region_groups(work, keys, ingest_group, err);
}

static br_status ingest_pairs(const target *self, loader *work, br_error *err) {
    br_stream *pairs = &work->pairs;
    for (uint64_t weight = 0;; pairs->at++) {
        BR_TRY(br_stream_fetch(pairs, err));
        if (pairs->ended || is_chunk_full(self, weight)) {
            BR_TRY(ingest_chunk(work, err));
            br_chunk_clear(&work->chunk);
            weight = 0;
        }
        if (pairs->ended) return BR_OK;
        if (pairs->at == 0) br_totals_count_all(&work->sent, &pairs->batch);
        br_pair pair = br_batch_pair(&pairs->batch, pairs->at);
        BR_TRY(br_chunk_add(&work->chunk, pair, err));
        weight += weight_of(pair);
    }
}

static br_status count_group(void *context, size_t index, br_error *err) {
    loader *work = context;
    br_totals held;
    BR_TRY(br_view_checksum(work->owner->view, work->groups.ranges.items[index], &held, err));
    pthread_mutex_lock(&work->owner->mutex);
    br_totals_add(&work->held, held);
    pthread_mutex_unlock(&work->owner->mutex);
    return BR_OK;
}

static br_status compare_checksum(const target *self, loader *work, br_range range, br_error *err) {
    BR_TRY(for_region_groups(work, range, count_group, err));
    br_totals held = work->held, sent = work->sent;
    if (br_totals_match(held, sent)) return BR_OK;
    const char *cause = held.kvs <= sent.kvs ? "the range does not hold what was restored"
                        : self->overwrites   ? "the range also has keys that the backup lacks, which "
                                               "{option:checksum}=false accepts"
                                             : "something else has written to the range";
    return br_fail(err, BR_CORRUPT,
                   "the stores' checksum differs from %s on: %" PRIu64 " keys and %016" PRIx64
                   ", not %" PRIu64 " and %016" PRIx64 "; %s",
                   br_quote(range.from).text, held.kvs, held.crc64xor, sent.kvs, sent.crc64xor, cause);
}

static br_status load(br_target *base, size_t family, br_range range, br_cursor *pairs,
                      br_load_report *report, br_error *err) {
    (void)family;
    target *self = (target *)base;
    self->loads++;
    loader work = {.owner = self, .pairs.cursor = pairs};
    br_ingester_init(&work.ingester, self->view);
    br_status status = ingest_pairs(self, &work, err);
    report->written_kvs += work.ingested;
    br_ingester_free(&work.ingester);
    br_chunk_free(&work.chunk);
    br_buf_free(&work.pairs.batch.bytes);
    if (status == BR_OK && self->checksum) status = compare_checksum(self, &work, range, err);
    self->loads--;
    return status;
}

static void destroy(br_target *base) {
    target *self = (target *)base;
    br_schedule_pause_end(self->pause);
    br_source_release(base->existing);
    br_split_points_free(&self->chunks);
    br_names_free(&base->warnings);
    free(self);
}

static br_status connect_to_cluster(target *self, const br_url *url, const br_parameters *parameters,
                                    br_error *err) {
    static const br_source_ops ops = {
        .split = br_view_source_split, .read = br_view_source_read, .destroy = br_view_source_destroy};
    br_view_source *existing = calloc(1, sizeof *existing);
    if (!existing) return br_fail_memory(err);
    existing->base.ops = &ops;
    self->base.existing = &existing->base;
    self->view = &existing->view;
    BR_TRY(br_view_source_open(existing, url, parameters, err));
    self->base.url = existing->base.url;
    /* Its stores would ingest the keys, but take the end of each long value for an expiry. */
    if (self->view->cluster->api == BACKUP__API_VERSION__V1TTL)
        return br_fail(err, BR_UNSUPPORTED,
                       "%s has API V1TTL, under which TiKV serves no transactions; restore into a cluster "
                       "with API V1 or V2",
                       self->base.url);
    BR_TRY(br_check_no_followers(self->view->cluster, self->base.url, err));
    return view_now(self, err);
}

br_status br_txn_target_open(const br_url *url, const br_target_options *options, br_target **out,
                             br_error *err) {
    /* There is no commit: each range was durable, and was checked, when its load ended. */
    static const br_target_ops ops = {.load = load, .destroy = destroy, .survey = survey, .begin = begin};
    if (options->existing == BR_EXISTING_KEEP || options->existing == BR_EXISTING_REPLACE)
        return br_fail(err, BR_ARGUMENT, "for transactional keys, {option:existing} is fail or overwrite");
    target *self = malloc(sizeof *self);
    if (!self) return br_fail_memory(err);
    *self = (target){.base = {.ops = &ops, .one_family = true, .ingests = true},
                     .checksum = true,
                     .region_size = DEFAULT_REGION_SIZE,
                     .hold_seconds = DEFAULT_HOLD_SECONDS,
                     .workers = 1,
                     .overwrites = options->existing == BR_EXISTING_OVERWRITE,
                     .mutex = PTHREAD_MUTEX_INITIALIZER};
    *out = &self->base;
    const br_parameters *parameters = options->parameters;
    BR_TRY(br_number_parameter(parameters, "checksum", 0, 1, &self->checksum, err));
    BR_TRY(br_number_parameter(parameters, "region-size", BR_KIB, INT64_MAX, &self->region_size, err));
    BR_TRY(br_number_parameter(parameters, "concurrency", 1, MOST_WORKERS, &self->workers, err));
    BR_TRY(br_number_parameter(parameters, "gcttl", 1, INT32_MAX, &self->hold_seconds, err));
    return connect_to_cluster(self, url, parameters, err);
}
