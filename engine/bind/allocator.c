#include "bind/allocator.h"

#include "base/bytes.h"

#include <stdlib.h>

/* A sanitizer must see every block freed. */
#ifdef __SANITIZE_ADDRESS__
enum { LARGEST_KEPT = 0 };
#else
enum { LARGEST_KEPT = 1200 };
#endif
#define KEPT_LIMIT (8 * BR_MIB)

typedef struct spare {
    struct spare *next;
} spare;

static spare *spares[LARGEST_KEPT + 1]; /* By exact size. */
static size_t kept_bytes;

static void free_spares(void) {
    for (size_t size = 0; size < BR_COUNT(spares); size++)
        for (spare *block; (block = spares[size]); free(block)) spares[size] = block->next;
    kept_bytes = 0;
}

static void release(spare *block, size_t size) {
    if (size < sizeof *block || size > LARGEST_KEPT) {
        free(block);
        return;
    }
    if (kept_bytes > KEPT_LIMIT) free_spares(); /* Their sizes are out of demand. */
    block->next = spares[size];
    spares[size] = block;
    kept_bytes += size;
}

static void *allocate(void *unused, void *block, size_t old_size, size_t size) {
    (void)unused;
    if (size == 0) {
        if (block) release(block, old_size);
        return NULL;
    }
    if (block || size > LARGEST_KEPT || !spares[size]) return realloc(block, size);
    spare *reused = spares[size];
    spares[size] = reused->next;
    kept_bytes -= size;
    return reused;
}

void br_lua_recycle_memory(lua_State *L) {
    lua_setallocf(L, allocate, NULL);
}
