/* Storage that discards what it is given, for measuring a source. */
#pragma once

#include "storage/storage.h"

br_storage *br_noop_storage(void);
