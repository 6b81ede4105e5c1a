/* A repository's shared folder may have been moved to another disk, with a link left in its place.
 *
 * A copy of such a repository links to the same folder, and would take the original's files for unused. So a
 * note in the folder names the one repository that may remove anything there. */
#pragma once

#include "repo/repository.h"

/* Adds the objects behind the link to a deep listing of the repository, if the listing shows such a link. */
BR_MUST_USE br_status br_list_linked_shared(br_repository *repository, br_listing *listing, br_error *err);
/* Whether the listing shows such a link. */
bool br_is_shared_linked(const br_listing *listing);
/* Sets `*ours` if the note names this repository, or is missing. Unless `dry_run`, writes a missing note. */
BR_MUST_USE br_status br_claim_linked_shared(br_repository *repository, bool dry_run, bool *ours,
                                             br_error *err);

#define BR_SHARED_NOTE_NAME "repository.txt"
