#include "db/tikv/tidb/definition.h"

#include "base/text.h"
#include "format/br/tikv_encoding.h"

#include <strings.h>

#define RESTORE_PREFIX "__TiDB_BR_Temporary_"
#define RESTORE_PREFIX_LOWER "__tidb_br_temporary_"

enum { STATE_PUBLIC = 5, NEWEST_TABLE_VERSION = 5, FIRST_VERSION_WITH_OWN_AUTO_INCREMENT = 5 };

/* NULL if the member is absent or null, or `object` is not an object. */
static json_object *member(const json_object *object, const char *name) {
    return json_object_object_get(object, name);
}

static int64_t number(const json_object *object, const char *name) {
    return json_object_get_int64(member(object, name));
}

static bool flag(const json_object *object, const char *name) {
    return json_object_get_boolean(member(object, name));
}

br_status br_definition_parse(const char *text, br_definition *out, br_error *err) {
    json_object *json = br_json_parse_object(text), *name = member(json, "db_name");
    *out = (br_definition){.json = json,
                           .id = number(json, "id"),
                           .name = br_json_get_string(name ? name : member(json, "name"), "O"),
                           .is_public = number(json, "state") == STATE_PUBLIC};
    if (out->name && json_object_is_type(member(json, "id"), json_type_int)) return BR_OK;
    br_definition_free(out);
    return br_fail(err, BR_CORRUPT, "TiDB's schema holds %s, which defines no database or table",
                   br_quote(br_slice_of(text)).text);
}

br_status br_definition_print(const br_definition *definition, br_arena *strings, const char **out,
                              br_error *err) {
    const char *text = definition->out_of_memory ? NULL : br_json_print(definition->json);
    if (!text) return br_fail_memory(err);
    *out = br_arena_text(strings, br_slice_of(text));
    return br_arena_check(strings, err);
}

void br_definition_free(br_definition *definition) {
    json_object_put(definition->json);
    definition->json = NULL;
}

bool br_database_is_transient(const br_definition *database) {
    static const char *const names[] = {"information_schema", "performance_schema", "metrics_schema",
                                        RESTORE_PREFIX "mysql", RESTORE_PREFIX "sys"};
    for (size_t i = 0; i < BR_COUNT(names); i++)
        if (strcasecmp(database->name, names[i]) == 0) return true;
    return false;
}

/* BR restores the system's tables beside the live ones, and then merges what it can. */
bool br_database_prepare(br_definition *database, bool has_sys) {
    static const char *const names[][3] = {{"mysql", RESTORE_PREFIX "mysql", RESTORE_PREFIX_LOWER "mysql"},
                                           {"sys", RESTORE_PREFIX "sys", RESTORE_PREFIX_LOWER "sys"}};
    for (size_t i = 0; i < (has_sys ? BR_COUNT(names) : 1); i++) {
        if (strcasecmp(database->name, names[i][0]) != 0) continue;
        json_object *name = member(database->json, "db_name");
        br_json_set(name, "O", br_json_string(names[i][1]), &database->out_of_memory);
        br_json_set(name, "L", br_json_string(names[i][2]), &database->out_of_memory);
        return true;
    }
    return false;
}

/* An unsigned counter is kept as a signed number, so this wraps. */
static void set_next(br_definition *table, const char *name, int64_t counter) {
    br_json_set(table->json, name, json_object_new_int64((int64_t)((uint64_t)counter + 1)),
                &table->out_of_memory);
}

br_status br_table_prepare(br_definition *table, const int64_t counters[BR_COUNTER_KINDS], br_error *err) {
    json_object *json = table->json;
    int64_t version = number(json, "version");
    if (version > NEWEST_TABLE_VERSION)
        return br_fail(
            err, BR_UNSUPPORTED,
            "table %s is in version %lld of TiDB's schema, newer than brlua knows; use the br that "
            "came with the cluster",
            br_quote(br_slice_of(table->name)).text, (long long)version);
    if (member(json, "sequence")) {
        set_next(table, "auto_inc_id", counters[BR_SEQUENCE]);
    } else if (version >= FIRST_VERSION_WITH_OWN_AUTO_INCREMENT && number(json, "auto_id_cache") == 1) {
        set_next(table, "auto_inc_id", counters[BR_AUTO_INCREMENT]);
        set_next(table, "auto_inc_id_extra", counters[BR_ROW_ID]);
    } else {
        set_next(table, "auto_inc_id", counters[BR_ROW_ID]);
    }
    if (number(json, "auto_random_bits")) set_next(table, "auto_rand_id", counters[BR_AUTO_RANDOM]);
    if (number(json, "cache_table_status"))
        br_json_set(json, "cache_table_status", json_object_new_int(0), &table->out_of_memory);
    json_object *indexes = member(json, "index_info");
    for (size_t i = br_json_length(indexes); i-- > 0;)
        if (number(json_object_array_get_idx(indexes, i), "state") != STATE_PUBLIC)
            json_object_array_del_idx(indexes, i, 1);
    return BR_OK;
}

static void drop_policy(br_definition *definition, json_object *holder) {
    if (member(holder, "policy_ref_info") && json_object_object_add(holder, "policy_ref_info", NULL) != 0)
        definition->out_of_memory = true;
}

void br_definition_drop_placement(br_definition *definition) {
    drop_policy(definition, definition->json);
    json_object *partitions = member(member(definition->json, "partition"), "definitions");
    for (size_t i = 0; i < br_json_length(partitions); i++)
        drop_policy(definition, json_object_array_get_idx(partitions, i));
}

typedef struct {
    br_arena *keys;
    br_ranges *ranges;
    br_buf key;
} range_maker;

static void put_id(br_buf *key, int64_t id) {
    br_put_big64(key, (uint64_t)id ^ (UINT64_C(1) << 63));
}

static void start_key(range_maker *self, int64_t id, const char *part) {
    br_buf_assign(&self->key, br_slice_of("t"));
    put_id(&self->key, id);
    br_buf_append(&self->key, br_slice_of(part));
}

/* Adds the range from `key` + `low` to `key` + `high`. */
static void add_range(range_maker *self, br_slice low, br_slice high) {
    size_t stem = self->key.size;
    br_buf_append(&self->key, low);
    br_slice from = br_arena_copy(self->keys, br_buf_slice(&self->key));
    self->key.size = stem;
    br_buf_append(&self->key, high);
    if (!BR_PUSH(self->ranges, (br_range){from, br_arena_copy(self->keys, br_buf_slice(&self->key))}))
        self->key.failed = true;
}

static const uint8_t zeros[8], past_integers[9] = {0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0};
#define LEAST_VALUE br_slice_of("\x01")
#define PAST_VALUES br_slice_of("\xfb")

static void add_rows(range_maker *self, const json_object *table, int64_t id) {
    start_key(self, id, "_r");
    if (flag(table, "is_common_handle"))
        add_range(self, LEAST_VALUE, PAST_VALUES);
    else
        add_range(self, (br_slice){zeros, sizeof zeros}, (br_slice){past_integers, sizeof past_integers});
}

static void add_indexes(range_maker *self, const json_object *table, int64_t id, bool global) {
    const json_object *indexes = member(table, "index_info");
    for (size_t i = 0; i < br_json_length(indexes); i++) {
        const json_object *index = json_object_array_get_idx(indexes, i);
        if (flag(index, "is_global") != global) continue;
        start_key(self, id, "_i");
        put_id(&self->key, number(index, "id"));
        add_range(self, (br_slice){zeros, 1}, PAST_VALUES);
    }
}

br_status br_table_ranges(const br_definition *table, br_arena *keys, br_ranges *out, br_error *err) {
    range_maker self = {.keys = keys, .ranges = out};
    const json_object *partition = member(table->json, "partition"),
                      *parts = member(partition, "definitions");
    size_t count = flag(partition, "enable") ? br_json_length(parts) : 0;
    add_indexes(&self, table->json, table->id, true);
    for (size_t i = 0; i < BR_MAX(count, 1); i++) {
        int64_t id = count ? number(json_object_array_get_idx(parts, i), "id") : table->id;
        add_indexes(&self, table->json, id, false);
        add_rows(&self, table->json, id);
    }
    br_status status = br_buf_check(&self.key, err);
    br_buf_free(&self.key);
    return status == BR_OK ? br_arena_check(keys, err) : status;
}
