/* The tags that one backup hands to the next, so that a file that only its content identifies, such as a blob
 * file, is not hashed every time.
 *
 * They are a JSON object. For each file's name it has the `size`, the `tag` of its shared object, and the
 * `stamp` that it had when it was hashed. A file is hashed again if its stamp is another, or absent. */
#pragma once

#include "job/backup/store_file.h"

/* Whether any file differs in content from the file that had its name in the earlier backup. */
bool br_has_rewritten_file(const br_file_store *store, const br_stored_file *files);
/* Makes that object for the next backup. An unhashed file keeps its old entry. NULL if memory runs out. */
json_object *br_known_files_json(const br_file_store *store, const br_stored_file *files);
