/* The subcommands. Each returns only on success. */
#pragma once
#include "database.h"

/* Says "ready", then follows the script on standard input, which run.c describes, to its end. */
void run_command(database_settings settings);

/* Prints "family NAME" for each family in id order, each followed by its "KEY VALUE" lines, all in hex. */
void dump_command(database_settings settings);

/* Keeps the ledger of ledger.h, creating or continuing it. Says "ready" once it has tables, answers each line
 * on standard input with the counter, and stops with the last one when that input ends. Fails after
 * `seconds`. */
void busy_command(database_settings settings, uint64_t seconds);

/* Prints the ledger's counter, if the database holds exactly what that many steps leave. */
void check_command(database_settings settings);
