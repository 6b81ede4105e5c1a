/* Tells a database's own files from its application's. File mode copies those of the database's files that a
 * restore needs; leaving out the others, such as LOG and LOCK, loses nothing. */
#pragma once

#include "db/rocksdb/reader.h"

/* Whether an entry of the open directory `folder` is one that RocksDB or LevelDB made for this database. */
bool br_rocksdb_owns(const br_rocksdb *database, int folder, const char *name);
