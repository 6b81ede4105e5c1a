/* What a command did, counted as BR counts it. */
#pragma once
#include <stddef.h>
#include <stdint.h>

typedef struct {
    uint64_t pairs, bytes, crc64xor;
    uint64_t files, stored_bytes; /* Of tables. */
    double seconds;
} totals;

void totals_add_pair(totals *self, const char *key, size_t key_size, const char *value, size_t value_size);

/* Adds up the tables in a directory. */
void totals_add_tables(totals *self, const char *directory);

/* As one line of JSON. */
void totals_print(const totals *self);

double monotonic_seconds(void);
