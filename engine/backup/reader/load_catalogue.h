/* Builds the catalogue of a stored backup, from any `backupmeta` that BR or brlua writes and the objects that
 * it names. */
#pragma once

#include "backup/reader/stored.h"

/* BR_DAMAGED: an object that `backupmeta` names is bad. BR_CORRUPT, BR_ARGUMENT: it contradicts itself. */
BR_MUST_USE br_status br_load_catalogue(br_stored *stored, br_error *err);
