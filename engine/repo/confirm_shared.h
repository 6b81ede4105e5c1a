/* What the listing of the shared folder says of a backup's shared objects, without reading them. */
#pragma once

#include "backup/reader/stored.h"

/* Gives an array of { name, size, sha256, iv, modified, inode }, one for each shared object. `modified` is
 * text, by the storage's clock, and is absent unless the object is listed at its size, with no damage mark
 * and not archived. `inode` is text too, and only a disk has it. */
BR_MUST_USE br_status br_confirm_shared(const br_stored *stored, json_object **out, br_error *err);
