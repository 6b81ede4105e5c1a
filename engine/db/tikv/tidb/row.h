/* One text column of a row of TiDB's own tables. */
#pragma once

#include "base/bytes.h"

/* Empty if the column is null or absent, or the row is not sound. */
br_slice br_tidb_text_column(br_slice row, uint32_t column);
