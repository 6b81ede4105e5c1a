/* The parts of a catalogue that BR's format cannot keep, as JSON: in the result, and in the list of a
 * file-mode backup's files. Writers give NULL when memory runs out. Readers take untrusted input. */
#pragma once

#include "backup/catalogue.h"

/* Sets the members `start_key` and `end_key`, in hex. The getters read those, and br_json_set_totals's. */
void br_json_set_range(json_object *object, br_range range, bool *failed);
BR_MUST_USE br_status br_json_get_range(const json_object *object, br_arena *keys, br_range *out,
                                        br_error *err);
br_totals br_json_get_totals(const json_object *object);

json_object *br_data_file_json(const br_data_file *file, const char *family);

/* The result's `families`, with their exact ranges, and its `side_objects`. */
json_object *br_families_json(const br_catalogue *catalogue);
json_object *br_sidecars_json(const br_catalogue *catalogue);
/* Adds a result's families and sidecars. `of_copies` is for file mode, whose only totals are the result's. */
BR_MUST_USE br_status br_catalogue_read_result(br_catalogue *catalogue, const json_object *result,
                                               bool of_copies, br_error *err);

json_object *br_copies_json(const br_catalogue *catalogue);
BR_MUST_USE br_status br_catalogue_read_copies(br_catalogue *catalogue, const json_object *copies,
                                               br_error *err);
