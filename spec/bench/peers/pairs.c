#include "pairs.h"

#include <stdio.h>
#include <string.h>

static uint64_t next_random(uint64_t *state) {
    uint64_t bits = *state += 0x9e3779b97f4a7c15U;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9U;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111ebU;
    return bits ^ bits >> 31;
}

void make_key(uint64_t number, char *key) {
    for (int i = KEY_SIZE - 1; i >= 0; i--, number /= 10) key[i] = (char)('0' + number % 10);
}

static void make_half_compressible(uint64_t state, char *value, size_t size) {
    enum { PRINTABLE_CHARACTERS = 95 };
    size_t half = (size + 1) / 2;
    uint64_t bits = 0;
    for (size_t i = 0; i < half; i++, bits >>= 16) {
        if (i % 4 == 0) bits = next_random(&state);
        value[i] = (char)(' ' + ((bits & 0xffff) * PRINTABLE_CHARACTERS >> 16));
    }
    memcpy(value + half, value, size - half);
}

static void make_json(uint64_t state, char *value, size_t size) {
    static const char *const states[] = {"new", "paid", "shipped", "returned"};
    static const char *const cities[] = {"Lagos", "Lima", "Osaka", "Oslo", "Perth", "Pune", "Quito", "Tunis"};
    for (size_t filled = 0; filled < size;) {
        uint64_t a = next_random(&state), b = next_random(&state);
        char record[160];
        size_t length = (size_t)snprintf(
            record, sizeof record,
            "{\"user\":%u,\"state\":\"%s\",\"city\":\"%s\",\"cents\":%u,\"at\":%u,\"token\":\"%08x\"},",
            (unsigned)(a >> 44), states[a & 3], cities[a >> 2 & 7], (unsigned)(a >> 8 & 0xffff),
            1700000000U + (unsigned)(b >> 40), (unsigned)b);
        if (length > size - filled) length = size - filled;
        memcpy(value + filled, record, length);
        filled += length;
    }
}

void make_value(const data_set *data, uint64_t number, char *value) {
    uint64_t state = next_random(&number);
    if (data->kind == VALUES_JSON)
        make_json(state, value, data->value_size);
    else
        make_half_compressible(state, value, data->value_size);
}
