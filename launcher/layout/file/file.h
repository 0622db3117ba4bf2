/* The layout file: JSON, written and read a rank at a time. */
#pragma once

#include "layout/layout.h"

#define LAYOUT_FORMAT "dlaunch-layout"
enum { LAYOUT_VERSION = 1 };

/* By `enum gpu_vendor`. */
extern const char *const layout_vendor_names[];

void layout_write(FILE *out, const struct layout *layout);
int layout_save(const char *path, const struct layout *layout, struct error *error);
struct layout *layout_read(const char *path, struct error *error);

/* The same from an open stream, which messages call `name`. */
struct layout *layout_read_stream(FILE *in, const char *name, struct error *error);

/* Fails, as EXIT_USAGE, if writing a layout to `path` would destroy anything but an earlier layout.
 * `path` may be NULL, for no file. */
int layout_check_destination(const char *path, struct error *error);

/* Whether the file is meant for a layout, rather than a job. It may yet be damaged. */
bool layout_file_is_one(const char *path);
