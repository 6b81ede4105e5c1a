#include "db/tikv/tidb/row.h"

#include "format/tidb/record.h"

br_slice br_tidb_text_column(br_slice row, uint32_t column) {
    br_column wanted = {.id = column, .kind = BR_COLUMN_BYTES};
    br_datum found;
    br_record record = {.columns = &wanted, .datums = &found, .count = 1};
    br_error ignored;
    if (br_record_split(&record, (br_pair){.value = row}, &ignored) != BR_OK) return (br_slice){0};
    return found.type == BR_DATUM_BYTES ? found.bytes : (br_slice){0};
}
