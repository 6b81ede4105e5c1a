#include "base/os/page_cache.h"

#include "base/bytes.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

/* The cache is tracked in windows of 64 units. A window is the kernel's largest folio, dropped only whole. */
#define WINDOW_SIZE (2 * BR_MIB)
#define UNIT_SIZE (WINDOW_SIZE / 64)
#define SMALLEST_PAGE (4 * BR_KIB)
/* How far ahead of a read the cache is sampled. Pages that the kernel reads ahead beyond this look as if
 * another program had cached them, and stay. */
#define READ_AHEAD_REACH (16 * BR_MIB)

typedef struct br_cache_window {
    bool sampled;
    uint64_t absent; /* The units of which no page was cached. */
} window;

void br_cache_guard_init(br_cache_guard *guard, int fd, uint64_t size) {
    *guard = (br_cache_guard){.fd = fd, .mutex = PTHREAD_MUTEX_INITIALIZER, .size = size};
    size_t count = (size + WINDOW_SIZE - 1) / WINDOW_SIZE;
    guard->windows = count ? calloc(count, sizeof *guard->windows) : NULL;
    if (guard->windows) guard->window_count = count;
}

/* Mapping the file touches none of it, so a file that is cut short raises no signal. */
static uint64_t find_absent_units(const br_cache_guard *guard, uint64_t offset) {
    size_t size = BR_MIN(guard->size - offset, WINDOW_SIZE), page = (size_t)getpagesize();
    void *map = mmap(NULL, size, PROT_READ, MAP_SHARED, guard->fd, (off_t)offset);
    if (map == MAP_FAILED) return 0;
    unsigned char cached[WINDOW_SIZE / SMALLEST_PAGE];
    uint64_t absent = mincore(map, size, cached) == 0 ? UINT64_MAX : 0;
    munmap(map, size);
    for (size_t at = 0; absent && at < size; at += BR_MIN(page, UNIT_SIZE))
        if (cached[at / page] & 1) absent &= ~(UINT64_C(1) << at / UNIT_SIZE);
    return absent;
}

static void evict_window(br_cache_guard *guard, size_t index) {
    window *passed = &guard->windows[index];
    for (size_t first = 0, end; first < 64 && passed->absent >> first; first = end + 1) {
        for (end = first; end < 64 && passed->absent >> end & 1;) end++;
        if (end > first)
            posix_fadvise(guard->fd, (off_t)(index * WINDOW_SIZE + first * UNIT_SIZE),
                          (off_t)((end - first) * UNIT_SIZE), POSIX_FADV_DONTNEED);
    }
    *passed = (window){0};
}

void br_cache_before_read(br_cache_guard *guard, uint64_t offset, size_t size) {
    size_t end = BR_MIN((offset + size + READ_AHEAD_REACH) / WINDOW_SIZE, guard->window_count);
    pthread_mutex_lock(&guard->mutex);
    for (size_t i = offset / WINDOW_SIZE; i < end; i++)
        if (!guard->windows[i].sampled)
            guard->windows[i] = (window){true, find_absent_units(guard, i * WINDOW_SIZE)};
    pthread_mutex_unlock(&guard->mutex);
}

void br_cache_after_read(br_cache_guard *guard, uint64_t offset, size_t size) {
    /* A short read at the end is of a table's footer, and the rest of that window is wanted next. */
    bool finished = offset + size >= guard->size && size >= SMALLEST_PAGE;
    size_t end = finished ? guard->window_count : BR_MIN((offset + size) / WINDOW_SIZE, guard->window_count);
    pthread_mutex_lock(&guard->mutex);
    for (size_t i = offset / WINDOW_SIZE; i < end; i++) evict_window(guard, i);
    pthread_mutex_unlock(&guard->mutex);
}

void br_cache_guard_finish(br_cache_guard *guard) {
    for (size_t i = 0; i < guard->window_count; i++) evict_window(guard, i);
    free(guard->windows);
}
