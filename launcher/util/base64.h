/* Bytes as text that no shell or launcher takes offence at: base64url, with no padding. */
#pragma once

#include "util/buffer.h"

struct buffer base64_encode(const struct buffer *bytes);

/* Stops at the first character that is not of the alphabet. */
struct buffer base64_decode(const char *text);
