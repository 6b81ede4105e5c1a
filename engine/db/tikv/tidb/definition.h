/* The JSON in which TiDB defines a database or a table. Members that are not named here pass unchanged. */
#pragma once

#include "base/range.h"
#include "format/json.h"

/* The highest numbers that a table has handed out. */
typedef enum { BR_ROW_ID, BR_AUTO_INCREMENT, BR_AUTO_RANDOM, BR_SEQUENCE, BR_COUNTER_KINDS } br_counter_kind;

typedef struct {
    json_object *json;
    int64_t id;
    const char *name;   /* As it was typed. Borrowed from `json`. */
    bool is_public;     /* Neither half made nor half dropped. */
    bool out_of_memory; /* An edit ran out of memory. */
} br_definition;

/* On BR_OK, release it with br_definition_free. */
BR_MUST_USE br_status br_definition_parse(const char *text, br_definition *out, br_error *err);
BR_MUST_USE br_status br_definition_print(const br_definition *definition, br_arena *strings,
                                          const char **out, br_error *err);
void br_definition_free(br_definition *definition);

/* Whether BR leaves the database out: it lives in memory, or is left over from a restore. */
bool br_database_is_transient(const br_definition *database);

/* These make the edits that `br restore` expects. br_database_prepare leaves `name` invalid. */
/* Gives a system database its temporary name for a restore, and returns whether it is a system database.
 * `has_sys` says that "sys" is a system database, as from TiDB 8.0 on, rather than the user's. */
bool br_database_prepare(br_definition *database, bool has_sys);
BR_MUST_USE br_status br_table_prepare(br_definition *table, const int64_t counters[BR_COUNTER_KINDS],
                                       br_error *err);
void br_definition_drop_placement(br_definition *definition);

/* Adds the ranges of a prepared table's rows and indexes, with the exact bounds that `br restore` needs. */
BR_MUST_USE br_status br_table_ranges(const br_definition *table, br_arena *keys, br_ranges *out,
                                      br_error *err);
