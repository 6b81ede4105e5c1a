#include "compaction.h"

#include <unistd.h>

#include "fail.h"

static uint64_t property(database *db, const family *asked, const char *name) {
    uint64_t value;
    if (rocksdb_property_int_cf(database_plain(db), asked->handle, name, &value) != 0)
        fail("no property named %s", name);
    return value;
}

/* The C API has no other way to learn that a compaction failed. */
static void fail_on_background_error(database *db) {
    if (property(db, &db->families[0], "rocksdb.background-errors") > 0) fail("a flush or compaction failed");
}

void compaction_run(database *db, const family *compacted, bytes from, bytes to, int level) {
    rocksdb_compactoptions_t *options = rocksdb_compactoptions_create();
    if (level > 0) {
        rocksdb_compactoptions_set_change_level(options, 1);
        rocksdb_compactoptions_set_target_level(options, level);
    }
    rocksdb_compact_range_cf_opt(database_plain(db), compacted->handle, options, from.size ? from.data : NULL,
                                 from.size, to.size ? to.data : NULL, to.size);
    rocksdb_compactoptions_destroy(options);
    fail_on_background_error(db);
}

static bool is_working(database *db) {
    static const char *const signs[] = {"rocksdb.mem-table-flush-pending", "rocksdb.num-running-flushes",
                                        "rocksdb.compaction-pending", "rocksdb.num-running-compactions"};
    for (size_t i = 0; i < db->family_count; i++)
        for (size_t sign = 0; sign < sizeof signs / sizeof *signs; sign++)
            if (property(db, &db->families[i], signs[sign]) > 0) return true;
    return false;
}

void compaction_settle(database *db) {
    /* The properties are read one by one, so a single quiet round can fall between two jobs. */
    for (int quiet_rounds = 0; quiet_rounds < 2;) {
        quiet_rounds = is_working(db) ? 0 : quiet_rounds + 1;
        fail_on_background_error(db);
        if (quiet_rounds == 0) usleep(500);
    }
}
