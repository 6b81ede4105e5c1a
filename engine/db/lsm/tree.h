/* One column family of an LSM database: its tables, level by level, and its unflushed writes. */
#pragma once

#include "db/lsm/manifest.h"
#include "db/lsm/memtable.h"
#include "db/source.h"
#include "format/sst/key_order.h"

#include <stdatomic.h>

typedef struct {
    const br_live_file *live;
    const br_entry *lowest, *highest; /* Its bounds in bytewise order, whatever the family's. */
    atomic_bool order_checked;
    /* Set by br_tree_load, and fixed from then on. */
    br_table *table;
    br_tombstones tombstones;
    br_arena tombstone_keys;
} br_tree_table;

typedef struct {
    const br_manifest *manifest;
    const br_family_state *family;
    const char *name;
    br_key_order order;
    bool order_is_declared; /* By the user, so each table is checked before it is read. */
    const br_memtable *memtable;
    br_tombstones logged_tombstones; /* The memtable's, as they act on ascending keys. */
    br_arena logged_tombstone_keys;
    /* Level 0 newest first, then each deeper level by key: the order that breaks a tie between versions. */
    BR_LIST(br_tree_table) tables;
    uint64_t
        weight_per_byte; /* What a table's byte weighs in a split; above 1 if values lie in blob files. */
    pthread_mutex_t loading;
} br_tree;

/* Builds the family's tree. It borrows every argument except `parameters`, which may declare the comparator's
 * order. Free the tree whatever the outcome. */
BR_MUST_USE br_status br_tree_init(br_tree *tree, const br_manifest *manifest, const br_family_state *family,
                                   const br_memtable *memtable, const br_parameters *parameters,
                                   br_error *err);
void br_tree_free(br_tree *tree);

/* Refuses a family whose order of keys is not known. */
BR_MUST_USE br_status br_tree_check_order(const br_tree *tree, br_error *err);
/* Reads a table's footer, properties and tombstones, once. Safe from any thread. */
BR_MUST_USE br_status br_tree_load(br_tree *tree, br_tree_table *table, br_error *err);
/* Like br_tree_load, but also checks an order of keys that the user declared, before entries are read. */
BR_MUST_USE br_status br_tree_load_for_scan(br_tree *tree, br_tree_table *table, br_error *err);
BR_MUST_USE br_status br_tree_split(br_tree *tree, br_range range, br_split_points *points, br_error *err);

bool br_tree_table_overlaps(const br_tree_table *table, br_range range);
/* Puts the table's name in front of an error. */
BR_MUST_USE br_status br_tree_table_wrap_error(const br_tree_table *table, br_error *err);
