/* The pieces of an SVG picture. All measures are in pixels. */
#pragma once

#include <stdio.h>

#include "util/buffer.h"

struct box {
    int x, y, width, height;
};

/* Adds any text so that it stays text. */
void svg_escape(struct buffer *out, const char *text);

void svg_text(struct buffer *out, const char *class, int x, int y, const char *format, ...)
    PRINTF_LIKE(5);
void svg_box(struct buffer *out, const char *class, struct box box, int radius);

/* Draws a frame and then its content, which was drawn apart to learn its height. Returns the bottom
 * edge. */
int svg_frame(struct buffer *out, const char *class, struct box box, const struct buffer *content);

/* Writes a whole picture. It has its own background, and so suits dark pages too. `style` is CSS,
 * and adds to the classes "title" and "caption". */
void svg_write(FILE *out, int width, int height, const char *style, const struct buffer *body);
