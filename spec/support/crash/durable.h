/* Records what a disk must still hold after a power loss, in the folder that CRASH_DURABLE names, if it is
 * set. It has a file for each inode that was synced: a file's bytes, or a line "d|f INODE NAME" for each
 * entry of a directory. */
#pragma once

/* All that is in the tree now counts as synced. */
void durable_start(const char *root);
void durable_sync(int fd);
