/* Standard base64 with padding, for up to 1 GiB. The result lives in the arena, which the caller checks. */
#pragma once

#include "base/arena.h"

const char *br_to_base64(br_arena *arena, br_slice bytes);
/* Decodes `text` into the arena. Empty if it is not base64. */
br_slice br_from_base64(br_arena *arena, const char *text);
