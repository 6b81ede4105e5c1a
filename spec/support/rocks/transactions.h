/* Two-phase commit. The library keeps prepared transactions by name, also across a reopening, and closing
 * the database leaves them undecided. */
#pragma once
#include "changes.h"

void transaction_prepare(database *db, const char *name, change_list *changes);
void transaction_commit(database *db, const char *name);
void transaction_rollback(database *db, const char *name);
