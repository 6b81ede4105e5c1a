/* Guesses what a person meant by a path that is one level off. */
#pragma once

#include "base/status.h"
#include "base/url.h"

typedef enum { BR_WANT_DATABASE, BR_WANT_BACKUP } br_wanted;

/* Improves the error of failing to open a local `url`: the message names a parent or subdirectory that is
 * what was wanted, or says that a database was taken for a backup or the reverse. Other errors stay. */
void br_suggest_nearby(const br_url *url, br_wanted wanted, br_error *err);
