/* The key orders that a scan can follow: bytewise, and its reverse. A scan always gives ascending keys. */
#pragma once

#include "base/parameters.h"
#include "format/sst/table.h"

/* The parameter "comparator:NAME", set to "bytewise" or "reverse", declares the order of comparator NAME. */
#define BR_DECLARED_ORDER "comparator:"

typedef enum { BR_ORDER_UNKNOWN, BR_ORDER_BYTEWISE, BR_ORDER_REVERSE } br_key_order;

/* "bytewise" and "reverse". An unknown order has NULL for a name. */
const char *br_key_order_name(br_key_order order);
br_key_order br_key_order_named(const char *name);

/* The order of one of the comparators that brlua knows by name. */
br_key_order br_known_order(br_slice comparator);
/* The order that `parameters`, which may be NULL, declare for `comparator`; else BR_ORDER_UNKNOWN. */
br_key_order br_declared_order(br_slice comparator, const br_parameters *parameters);

/* Reads a whole table, and fails with BR_ARGUMENT unless its keys are in `order`. A scan that seeks by a
 * wrong order would pass over keys and not notice, so a declaration is never taken on trust. */
BR_MUST_USE br_status br_check_declared_order(br_table *table, br_key_order order, br_error *err);
