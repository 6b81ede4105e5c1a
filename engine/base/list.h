/* Growing arrays of any element type. All zero is empty; free(list.items) releases one. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdlib.h>

#define BR_LIST(type)                                                                                        \
    struct {                                                                                                 \
        type *items; /* NOLINT(bugprone-macro-parentheses) */                                                \
        size_t count, capacity;                                                                              \
    }

/* Makes room for one more item, and returns the array, which may have moved. Out of memory: it stays full. */
static inline void *br_list_make_room(void *items, size_t count, size_t *capacity, size_t item_size) {
    if (count < *capacity) return items;
    size_t wanted = count + count / 2 + 8;
    void *grown = reallocarray(items, wanted, item_size);
    if (!grown) return items;
    *capacity = wanted;
    return grown;
}

/* Appends an element; false when memory ran out. */
#define BR_PUSH(list, ...)                                                                                   \
    ((list)->items =                                                                                         \
         br_list_make_room((list)->items, (list)->count, &(list)->capacity, sizeof *(list)->items),          \
     (list)->count < (list)->capacity ? ((list)->items[(list)->count++] = (__VA_ARGS__), true) : false)

#define BR_SORT(list, compare)                                                                               \
    ((list)->count > 1 ? qsort((list)->items, (list)->count, sizeof *(list)->items, compare) : (void)0)

/* An item of a sorted list that equals `*key`, or NULL. */
#define BR_SEARCH(list, key, compare)                                                                        \
    ((list)->count ? bsearch(key, (list)->items, (list)->count, sizeof *(list)->items, compare) : NULL)

/* How many leading items precede `key`, by bisection. The items must be sorted so that `precedes` is true for
 * a leading run of them. */
static inline size_t br_count_preceding(const void *items, size_t count, size_t item_size, const void *key,
                                        bool (*precedes)(const void *item, const void *key)) {
    size_t low = 0;
    for (size_t high = count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (precedes((const char *)items + middle * item_size, key))
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

#define BR_COUNT_PRECEDING(list, key, precedes)                                                              \
    br_count_preceding((list)->items, (list)->count, sizeof *(list)->items, key, precedes)

/* -1, 0 or 1, for comparison functions over numbers. */
#define BR_ORDER(a, b) (((a) > (b)) - ((a) < (b)))
