/* RocksDB option strings. */
#pragma once
#include <rocksdb/c.h>

/* Applies "name=value;...". A merge_operator or comparator named "Spec..." is the one of custom.h. */
void options_apply(rocksdb_options_t *options, const char *text);
