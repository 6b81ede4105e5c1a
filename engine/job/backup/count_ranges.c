#include "job/backup/count_ranges.h"

#include "base/text.h"
#include "base/threads/loop.h"
#include "job/backup/known_files.h"
#include "job/tally.h"
#include "job/transfer.h"

/* A change costs the count of the ranges that it touches, and each range costs a record in every backup. */
enum { RANGES_PER_DATABASE = 128 };
#define SMALLEST_RANGE (1 * BR_MIB)

typedef struct {
    size_t family;
    br_range range;
    json_object *earlier; /* Borrowed. NULL if the range was read. */
    br_digest inputs;
    bool inputs_known, unchanged;
    br_totals totals;
    uint64_t opaque_kvs;
} counted_range;

struct br_range_count {
    const br_file_store *store;
    const br_stored_file *listed; /* In the store's order. */
    br_source *source;
    br_range_counts *counts;
    BR_LIST(const br_stored_file *) files; /* By name. */
    BR_LIST(counted_range) ranges;
    size_t reused; /* The first ranges are the reused ones, and then comes one for each piece. */
    BR_LIST(br_scan) gaps;
    br_transfer transfer;
    br_arena keys;
    bool was_read;
    size_t pieces_read;
    br_error failure; /* Of the plan, or of an early reading. */
};

static int compare_files(const void *a, const void *b) {
    return strcmp((*(const br_stored_file *const *)a)->file->name,
                  (*(const br_stored_file *const *)b)->file->name);
}

static bool is_named_before(const void *file, const void *name) {
    return strcmp((*(const br_stored_file *const *)file)->file->name, name) < 0;
}

static void add_bytes(br_sha256 *sha, br_slice bytes) {
    uint64_t size = bytes.size;
    br_sha256_add(sha, (br_slice){(const uint8_t *)&size, sizeof size});
    br_sha256_add(sha, bytes);
}

/* A file is known by the hash of the object that the backup holds for it. The totals that come from a
 * stand-in for a damaged file are not kept, so that the next count meets the damage and reports it again. */
static br_status hash_inputs(const br_range_count *self, counted_range *one, br_error *err) {
    br_range_inputs inputs = {0};
    br_status status =
        self->store->listed.ops->range_inputs(self->source, one->family, one->range, &inputs, err);
    br_sha256 sha = {0};
    br_sha256_add(&sha, br_buf_slice(&inputs.rest));
    add_bytes(&sha, one->range.from);
    add_bytes(&sha, one->range.to);
    for (size_t i = 0; i < inputs.files.list.count; i++) {
        const char *name = inputs.files.list.items[i];
        size_t at = BR_COUNT_PRECEDING(&self->files, name, is_named_before);
        if (at < self->files.count && strcmp(self->files.items[at]->file->name, name) == 0 &&
            self->files.items[at]->verdict != BR_FILE_REPLACED && !self->files.items[at]->postponed)
            br_sha256_add(&sha, br_digest_slice(&self->files.items[at]->stored.object.sha256));
        else
            inputs.unknown = true;
    }
    if (status == BR_OK) status = br_sha256_finish(&sha, &one->inputs, err);
    br_sha256_free(&sha);
    one->inputs_known = !inputs.unknown;
    br_names_free(&inputs.files);
    br_buf_free(&inputs.rest);
    return status;
}

/* False if the record is malformed, or its family is gone. */
static bool parse_range(br_range_count *self, json_object *record, counted_range *out) {
    const char *family = br_json_get_string(record, "family");
    br_slice inputs, checksum;
    *out = (counted_range){
        .earlier = record,
        .family = family ? br_source_find_family(self->source, family) : SIZE_MAX,
        .totals = {br_json_get_count(record, "total_kvs"), br_json_get_count(record, "total_bytes"), 0},
        .opaque_kvs = br_json_get_count(record, "opaque_kvs")};
    if (out->family >= self->source->families.count ||
        !br_json_get_hex(record, "from", &self->keys, &out->range.from) ||
        !br_json_get_hex(record, "to", &self->keys, &out->range.to) || br_range_is_empty(out->range) ||
        !br_json_get_hex(record, "inputs", &self->keys, &inputs) || inputs.size != sizeof out->inputs ||
        !br_json_get_hex(record, "crc64xor", &self->keys, &checksum) || checksum.size != sizeof(uint64_t))
        return false;
    memcpy(&out->inputs, inputs.data, inputs.size);
    for (size_t i = 0; i < checksum.size; i++)
        out->totals.crc64xor = out->totals.crc64xor << 8 | checksum.data[i];
    return true;
}

static br_status compare_inputs(void *context, size_t index, br_error *err) {
    br_range_count *self = context;
    counted_range *one = &self->ranges.items[index];
    br_digest earlier = one->inputs;
    BR_TRY(br_loop_check(err));
    BR_TRY(hash_inputs(self, one, err));
    one->unchanged = one->inputs_known && memcmp(&earlier, &one->inputs, sizeof earlier) == 0;
    return BR_OK;
}

static int compare_ranges(const void *left, const void *right) {
    const counted_range *a = left, *b = right;
    return a->family != b->family ? BR_ORDER(a->family, b->family) : br_compare(a->range.from, b->range.from);
}

static bool overlap(const counted_range *a, const counted_range *b) {
    return a->family == b->family && br_ranges_overlap(a->range, b->range);
}

/* Leaves in `ranges` those that have not changed, in order and with no overlap. */
static br_status find_unchanged(br_range_count *self, json_object *earlier, br_error *err) {
    for (size_t i = 0; i < br_json_length(earlier); i++) {
        counted_range one;
        if (parse_range(self, json_object_array_get_idx(earlier, i), &one) && !BR_PUSH(&self->ranges, one))
            return br_fail_memory(err);
    }
    BR_TRY(br_arena_check(&self->keys, err));
    BR_SORT(&self->ranges, compare_ranges);
    BR_TRY(br_loop_run(compare_inputs, self, self->ranges.count, self->store->backup->options.workers, err));
    for (size_t i = 0; i < self->ranges.count; i++) {
        const counted_range *one = &self->ranges.items[i];
        if (!one->unchanged) continue;
        if (self->reused == 0 || !overlap(&self->ranges.items[self->reused - 1], one))
            self->ranges.items[self->reused++] = *one;
    }
    self->ranges.count = self->reused;
    return BR_OK;
}

static br_status add_gap(br_range_count *self, size_t family, br_range range, br_error *err) {
    br_scan scan = {.source = self->source, .family = family, .range = range, .allows_opaque = true};
    return BR_PUSH(&self->gaps, scan) ? BR_OK : br_fail_memory(err);
}

static br_status find_gaps(br_range_count *self, br_error *err) {
    size_t at = 0;
    for (size_t family = 0; family < self->source->families.count; family++) {
        br_slice from = br_slice_of("");
        bool ended = false;
        for (; at < self->reused && self->ranges.items[at].family == family; at++) {
            br_range next = self->ranges.items[at].range;
            if (br_compare(from, next.from) < 0)
                BR_TRY(add_gap(self, family, (br_range){from, next.from}, err));
            from = next.to;
            ended = next.to.size == 0;
        }
        if (!ended) BR_TRY(add_gap(self, family, (br_range){.from = from}, err));
    }
    return BR_OK;
}

static br_status count_piece(void *context, size_t piece, br_cursor *pairs, br_error *err) {
    br_range_count *self = context;
    counted_range *one = &self->ranges.items[self->reused + piece];
    br_tally tally = {0};
    BR_TRY(br_drain(pairs, &tally, err));
    one->totals = br_tally_totals(&tally);
    one->opaque_kvs = tally.opaque_kvs;
    return BR_OK;
}

static br_status hash_piece_inputs(void *context, size_t piece, br_error *err) {
    br_range_count *self = context;
    return hash_inputs(self, &self->ranges.items[self->reused + piece], err);
}

static br_status cut_gaps(br_range_count *self, br_error *err) {
    br_backup *backup = self->store->backup;
    uint64_t size = 0;
    for (size_t i = 0; i < self->files.count; i++) size += self->files.items[i]->file->file->size;
    BR_TRY(br_transfer_plan(&self->transfer, self->gaps.items, self->gaps.count, backup->options.workers,
                            BR_MAX(size / RANGES_PER_DATABASE, SMALLEST_RANGE), err));
    for (size_t i = 0; i < self->transfer.pieces.count; i++) {
        const br_piece *piece = &self->transfer.pieces.items[i];
        counted_range one = {.family = piece->scan->family, .range = piece->range};
        if (!BR_PUSH(&self->ranges, one)) return br_fail_memory(err);
    }
    return BR_OK;
}

static json_object *record_of(const br_range_count *self, const counted_range *one) {
    if (one->earlier) return json_object_get(one->earlier);
    json_object *record = json_object_new_object();
    bool failed = false;
    br_json_set(record, "family", br_json_string(self->source->families.items[one->family].name), &failed);
    br_json_set(record, "from", br_json_hex(one->range.from), &failed);
    br_json_set(record, "to", br_json_hex(one->range.to), &failed);
    br_json_set(record, "inputs", br_json_hex(br_digest_slice(&one->inputs)), &failed);
    br_json_set_totals(record, one->totals, &failed);
    if (one->opaque_kvs) br_json_set(record, "opaque_kvs", json_object_new_uint64(one->opaque_kvs), &failed);
    return br_json_unless(failed, record);
}

static br_status add_up(br_range_count *self, br_totals *totals, br_error *err) {
    BR_SORT(&self->ranges, compare_ranges);
    json_object *whole = json_object_new_object();
    bool failed = false;
    json_object *records = br_json_set(whole, "ranges", json_object_new_array(), &failed);
    br_json_set(whole, "files", br_known_files_json(self->store, self->listed), &failed);
    uint64_t opaque = 0, counted = 0;
    for (size_t i = 0; i < self->ranges.count; i++) {
        const counted_range *one = &self->ranges.items[i];
        br_totals_add(&totals[one->family], one->totals);
        opaque += one->opaque_kvs;
        if (!one->earlier) counted += one->totals.kvs;
        if (one->inputs_known) br_json_push(records, record_of(self, one), &failed);
    }
    br_result *result = self->store->backup->result;
    br_result_set_count(result, "counted_kvs", counted);
    if (opaque) br_result_set_count(result, "opaque_kvs", opaque);
    *self->counts->found = br_json_unless(failed, whole);
    return *self->counts->found ? BR_OK : br_fail_memory(err);
}

static br_status plan(br_range_count *self, br_error *err) {
    for (size_t i = 0; i < self->store->listed.list.count; i++)
        if (!BR_PUSH(&self->files, &self->listed[i])) return br_fail_memory(err);
    BR_SORT(&self->files, compare_files);
    /* The inputs of a range do not name its blob files. */
    if (!br_has_rewritten_file(self->store, self->listed))
        BR_TRY(find_unchanged(self, self->counts->earlier, err));
    BR_TRY(find_gaps(self, err));
    return cut_gaps(self, err);
}

br_range_count *br_range_count_plan(const br_file_store *store, const br_stored_file *files,
                                    br_source *source, br_range_counts *counts) {
    br_range_count *self = malloc(sizeof *self);
    if (!self) return NULL;
    *self = (br_range_count){.store = store, .listed = files, .source = source, .counts = counts};
    self->failure.status = plan(self, &self->failure);
    return self;
}

uint64_t br_range_count_weight(const br_range_count *count) {
    return count->transfer.weight;
}

void br_range_count_read(br_range_count *count) {
    if (count->failure.status != BR_OK) return;
    count->was_read = true;
    count->failure.status =
        br_transfer_run_step(&count->transfer, count_piece, count, &count->store->backup->result->progress,
                             &count->pieces_read, &count->failure);
}

br_status br_range_count_finish(br_range_count *count, br_totals **out, br_error *err) {
    br_backup *backup = count->store->backup;
    size_t pieces = count->transfer.pieces.count;
    *out = calloc(count->source->families.count + 1, sizeof **out);
    if (!*out) return br_fail_memory(err);
    if (count->was_read) br_result_count_ranges(backup->result, pieces, count->pieces_read);
    if (count->failure.status != BR_OK) return (*err = count->failure).status;
    if (!count->was_read) BR_TRY(br_transfer_run(&count->transfer, count_piece, count, backup->result, err));
    BR_TRY(br_loop_run(hash_piece_inputs, count, pieces, backup->options.workers, err));
    return add_up(count, *out, err);
}

void br_range_count_free(br_range_count *count) {
    if (!count) return;
    br_transfer_free(&count->transfer);
    free((void *)count->files.items);
    free(count->ranges.items);
    free(count->gaps.items);
    br_arena_free(&count->keys);
    free(count);
}
