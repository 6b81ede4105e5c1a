#include <string.h>

#include "commands.h"
#include "fail.h"
#include "hex.h"

static void dump_family(const database *db, const family *dumped) {
    must_print("family ");
    hex_print(dumped->name, strlen(dumped->name), '\n');
    rocksdb_iterator_t *iterator = database_iterate(db, dumped);
    for (; rocksdb_iter_valid(iterator); rocksdb_iter_next(iterator)) {
        size_t key_size, value_size;
        const char *key = rocksdb_iter_key(iterator, &key_size);
        const char *value = rocksdb_iter_value(iterator, &value_size);
        hex_print(key, key_size, ' ');
        hex_print(value, value_size, '\n');
    }
    MUST(rocksdb_iter_get_error, iterator);
    rocksdb_iter_destroy(iterator);
}

void dump_command(database_settings settings) {
    settings.mode = OPEN_READ_ONLY;
    database *db = database_open(settings);
    for (size_t i = 0; i < db->family_count; i++) dump_family(db, &db->families[i]);
    database_close(db);
}
