/* Compactions: asking for one, and waiting for the library's own. */
#pragma once
#include "database.h"
#include "hex.h"

/* An empty bound is no bound. A level above 0 is where the output is moved, if the library can. */
void compaction_run(database *db, const family *compacted, bytes from, bytes to, int level);

/* Returns once no flush or compaction is running or due. For levelled compaction with automatic
 * compactions on: elsewhere one can be due for ever. */
void compaction_settle(database *db);
