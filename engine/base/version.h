#pragma once

#define BRLUA_VERSION "0.1.0"
