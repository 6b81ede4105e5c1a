/* A scan's filter, map and rekey functions, as the transforms that the engine runs. */
#pragma once

#include "bind/bind.h"
#include "job/scan.h"

/* Gives the last of the `stages` of the brlua.ScanSpec at `index`, or NULL. The spec keeps them alive. */
br_transform *br_check_stages(lua_State *L, int index);
