/* The subcommands. `output` is an empty directory. Each returns only on success. */
#pragma once
#include <stdbool.h>

#include "pairs.h"
#include "totals.h"

/* Writes the pairs in scattered order, and lets the library's compactions run their course. `shape` names an
 * entry of the table in write.c. */
totals generate_command(const char *output, const data_set *data, const char *shape);

/* An application at work: logged writes in scattered order, to a database that exists. */
totals overwrite_command(const char *directory, const data_set *data);

/* The least that a backup of what `generate` made could take: its codecs and hashes alone, on bytes that are
 * in the processor's cache, with the time divided evenly between the threads. */
totals floor_command(const data_set *data, size_t thread_count);

/* The peer of a restore: the pairs in key order through WriteBatch, then a flush. The time leaves out making
 * the pairs, and any compaction after the flush. */
totals load_command(const char *output, const data_set *data, bool logged);

/* The peer of a backup: tables and a SHA256SUMS file, from a database that `generate` or `load` made. */
totals stock_command(const char *source, const char *output, size_t thread_count);
