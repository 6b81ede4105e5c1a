/* What the busy writer keeps. Each step is one atomic batch over four families, and the whole content follows
 * from the number of steps, so any write that is lost, doubled or resurrected shows:
 *
 *   default   "counter": the number of steps, a little-endian u64
 *   accounts  balances, overwritten by one transfer a step
 *   journal   an entry a step, trimmed by range deletes
 *   tickets   a ticket a step, each removed by a point delete some steps later
 */
#pragma once
#include "database.h"

enum { LEDGER_ACCOUNTS = 2000 };

typedef struct {
    uint64_t counter;
    int64_t balances[LEDGER_ACCOUNTS];
} ledger;

/* Creates the families and the state before the first step. */
void ledger_create(ledger *self, database *db);

/* Reads the counter, and fails unless the rest of the database agrees with it. */
void ledger_load(ledger *self, const database *db);

/* With `merging`, the counter rises by an operand of UInt64AddOperator, which cannot be replayed twice
 * unseen. */
void ledger_step(ledger *self, database *db, bool merging);
