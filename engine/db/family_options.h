/* The options of each family that decide whether its application can open a RocksDB. A backup records them as
 * `family_options`, and a restore of pairs creates its families by them. */
#pragma once

#include "format/json.h"
#include "format/sst/key_order.h"

typedef struct {
    const char *comparator; /* NULL for RocksDB's default. It lasts as long as the record. */
    br_key_order order;
    br_codec codec;
    int levels; /* 0 for RocksDB's default. */
    bool universal_compaction;
} br_family_options;

/* Gives a family's options from `record`, which is untrusted and may be NULL. Absent ones are defaults. */
br_family_options br_recorded_family_options(const json_object *record, const char *family);
/* The codec for a value of RocksDB's option `compression`; none if brlua cannot write that. */
br_codec br_codec_of_option(const char *compression);

/* Adds the recorded order of each comparator to `parameters`, for reading a backup's files. */
BR_MUST_USE br_status br_declare_recorded_orders(const json_object *record, br_parameters *parameters,
                                                 br_error *err);
