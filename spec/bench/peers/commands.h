/* The subcommands. Each fills `output`, an empty directory, and returns only on success. */
#pragma once
#include <stdbool.h>

#include "pairs.h"
#include "totals.h"

/* Writes the pairs in scattered order, and lets the library's compactions run their course. */
totals generate_command(const char *output, const data_set *data);

/* The peer of a restore: the pairs in key order through WriteBatch, then a flush. The time leaves out making
 * the pairs, and any compaction after the flush. */
totals load_command(const char *output, const data_set *data, bool logged);

/* The peer of a backup: tables and a SHA256SUMS file, from a database that `generate` or `load` made. */
totals stock_command(const char *source, const char *output, size_t thread_count);
