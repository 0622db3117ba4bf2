#include "util/base64.h"

#include <string.h>

static const char ALPHABET[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";

struct buffer base64_encode(const struct buffer *bytes)
{
    struct buffer text = {0};
    unsigned bits = 0;
    int count = 0;
    for (size_t i = 0; i < bytes->length; i++) {
        bits = bits << 8 | (unsigned char)bytes->data[i];
        for (count += 8; count >= 6; count -= 6)
            buffer_add(&text, &ALPHABET[bits >> (count - 6) & 63], 1);
    }
    if (count > 0)
        buffer_add(&text, &ALPHABET[bits << (6 - count) & 63], 1);
    return text;
}

struct buffer base64_decode(const char *text)
{
    struct buffer bytes = {0};
    unsigned bits = 0;
    int count = 0;
    for (const char *digit; *text && (digit = strchr(ALPHABET, *text)); text++) {
        bits = bits << 6 | (unsigned)(digit - ALPHABET);
        count += 6;
        if (count >= 8) {
            count -= 8;
            buffer_add(&bytes, &(unsigned char){bits >> count & 255}, 1);
        }
    }
    return bytes;
}
