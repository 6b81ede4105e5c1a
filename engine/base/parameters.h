/* Named strings that only a driver understands: from a URL's query, or from a policy's options. */
#pragma once

#include "base/arena.h"
#include "base/list.h"

typedef struct {
    const char *name, *value;
} br_named_value;

/* All zero is empty. It copies its strings. */
typedef struct {
    BR_LIST(br_named_value) list;
    br_arena strings;
} br_parameters;

/* Adds a parameter, unless `name` already has a value or `value` is empty. */
BR_MUST_USE br_status br_parameters_add(br_parameters *parameters, const char *name, const char *value,
                                        br_error *err);
BR_MUST_USE br_status br_parameters_add_all(br_parameters *parameters, const br_parameters *more,
                                            br_error *err);
/* The value for `name`, or NULL if there is none. `parameters` may be NULL. */
const char *br_parameter(const br_parameters *parameters, const char *name);
/* Whether `name` is in a list that ends in NULL. */
bool br_is_among(const char *name, const char *const *names);
/* The name of the first parameter that is not among `known`, which ends in NULL; or NULL if all are. */
const char *br_unknown_parameter(const br_parameters *parameters, const char *const *known);
void br_parameters_free(br_parameters *parameters);
