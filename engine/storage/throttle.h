/* Holds a storage to a rate: reads and writes together, over all threads and all folders made with `at`. */
#pragma once

#include "storage/storage.h"

/* Throttles the operations of `*storage` that move bytes. A failure closes it and sets it to NULL. */
BR_MUST_USE br_status br_throttle(br_storage **storage, uint64_t bytes_per_second, br_error *err);
