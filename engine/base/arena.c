#include "base/arena.h"

#include <stdlib.h>

struct br_arena_chunk {
    struct br_arena_chunk *older;
    size_t used, capacity;
    uint8_t bytes[];
};

uint8_t *br_arena_take(br_arena *arena, size_t size) {
    struct br_arena_chunk *chunk = arena->newest;
    if (!chunk || size > chunk->capacity - chunk->used) {
        size_t usual = chunk ? BR_MIN(chunk->capacity * 2, BR_MIB) : 256;
        size_t capacity = BR_MAX(size, usual);
        chunk = malloc(sizeof *chunk + capacity);
        if (!chunk) {
            arena->failed = true;
            return NULL;
        }
        *chunk = (struct br_arena_chunk){.older = arena->newest, .capacity = capacity};
        arena->newest = chunk;
    }
    chunk->used += size;
    return chunk->bytes + chunk->used - size;
}

br_slice br_arena_copy(br_arena *arena, br_slice bytes) {
    uint8_t *copy = br_arena_take(arena, bytes.size + 1);
    if (!copy) return br_slice_of("");
    if (bytes.size) memcpy(copy, bytes.data, bytes.size);
    copy[bytes.size] = '\0';
    return (br_slice){copy, bytes.size};
}

const char *br_arena_text(br_arena *arena, br_slice bytes) {
    return (const char *)br_arena_copy(arena, bytes).data;
}

void br_arena_free(br_arena *arena) {
    while (arena->newest) {
        struct br_arena_chunk *older = arena->newest->older;
        free(arena->newest);
        arena->newest = older;
    }
    arena->failed = false;
}
