/* Stand-ins for an application's own code, which no other program can know from its name. */
#pragma once
#include <rocksdb/c.h>

/* Installs a merge operator that joins the base and the operands with "+". */
void custom_set_merge_operator(rocksdb_options_t *options, const char *name);

/* Installs a comparator that orders keys by length, then bytewise. */
void custom_set_comparator(rocksdb_options_t *options, const char *name);
