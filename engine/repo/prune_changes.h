/* Removes segments of changes from a repository. Lua chooses them: lua/brlua/repo/prune_changes.lua. */
#pragma once

#include "backup/changes/segment.h"
#include "repo/repository.h"

/* Removes `segments` of the series `tag` in order, so put the oldest first. Needs the exclusive lock. */
BR_MUST_USE br_status br_prune_changes(br_repository *repository, const char *tag,
                                       const br_listed_segment *segments, size_t count, br_error *err);
