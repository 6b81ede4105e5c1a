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

/* Returns `items`, moved if it had to grow. When memory ran out, `*capacity` still equals `count`. */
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

/* -1, 0 or 1, for comparison functions over numbers. */
#define BR_ORDER(a, b) (((a) > (b)) - ((a) < (b)))
