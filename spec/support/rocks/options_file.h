/* Looks into a database's newest OPTIONS file. The library's own loader cannot serve: it silently forgets
 * comparators and merge operators that it does not know. */
#pragma once

/* The value of `option` under the heading `[section]`, for the caller to free. NULL if there is no such
 * file, section or option, or if the value is empty or "nullptr". */
char *options_file_lookup(const char *directory, const char *section, const char *option);
