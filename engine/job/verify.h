/* Reads every key of a stored backup, and checks every hash and total. */
#pragma once

#include "job/result.h"

BR_MUST_USE br_status br_verify(br_source *backup, unsigned workers, br_result *result, br_error *err);
