/* The request that makes a store write tables, all but its ranges. */
#pragma once

#include "db/export.h"
#include "db/tikv/client/view.h"
#include "tikv_backup.pb-c.h"

/* How a source's tables are to be written. */
typedef struct {
    br_view *view;
    uint64_t since;        /* For an incremental backup, the timestamp of the one before. */
    const br_range *whole; /* The ranges, in order, of which it takes the older keys too. */
    size_t whole_count;
    Backup__ApiVersion file_api;
    br_slice file_prefix; /* What `file_api` puts before plain keys. */
    unsigned streams;     /* Concurrent requests to each store. */
    bool checksum;        /* Whether to have the stores count it all a second time. */
} br_export_plan;

/* `request` points to the other members, so the struct must not move. */
typedef struct {
    Store__Request request;
    Store__Backend backend;
    Store__Cipher cipher;
    Tikv__Context context;
    union {
        ProtobufCMessage base;
        Store__Local local;
        Store__S3 s3;
        Store__Gcs gcs;
        Store__Azure azure;
    } backend_config;
} br_store_request;

/* The request borrows from `plan` and `options`. */
BR_MUST_USE br_status br_store_request_init(br_store_request *self, const br_export_plan *plan,
                                            const br_export_request *options, br_error *err);
