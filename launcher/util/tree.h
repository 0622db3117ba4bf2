/* Removing a folder with all that is in it. */
#pragma once

/* Follows no symbolic link. Whatever is mounted on `path` or inside it is left exactly as it is,
 * and so are the folders that lead to it. Returns -1 if anything is left. */
int tree_remove(const char *path);
