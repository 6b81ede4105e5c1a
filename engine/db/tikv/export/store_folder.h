/* In a local directory each store writes to a folder named for its id. brlua makes these folders: if a store
 * did, they would be TiKV's user's, and nobody else but root could prune the backup or clear a failed try. */
#pragma once

#include "db/tikv/export/store_request.h"

/* Both do nothing unless the request's storage is local. */
BR_MUST_USE br_status br_store_folder_make(const br_store_request *self, uint64_t store, br_error *err);
void br_store_folder_drop_if_empty(const br_store_request *self, uint64_t store);
