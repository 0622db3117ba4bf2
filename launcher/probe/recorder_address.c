#include "probe/recorder_address.h"

#include <string.h>

#include "util/base64.h"

static void recorder_address_transfer(struct wire *wire, struct recorder_address *address)
{
    wire_u64(wire, &address->secret.key[0]);
    wire_u64(wire, &address->secret.key[1]);
    wire_int(wire, &address->port, 0, UINT16_MAX);
    wire_strlist(wire, &address->addresses);
}

char *recorder_address_to_option(struct recorder_address *address)
{
    SCOPED(buffer) bytes = {0};
    SCOPED(buffer) text = {0};
    recorder_address_transfer(WIRE_TO(&bytes), address);
    base64_encode(&bytes, &text);
    return xasprintf(PROBE_OPTION "%s", buffer_text(&text));
}

bool recorder_address_from_option(struct recorder_address *address, const char *option)
{
    SCOPED(buffer) bytes = {0};
    base64_decode(option + strlen(PROBE_OPTION), &bytes);
    struct wire in = WIRE_FROM(&bytes);
    recorder_address_transfer(&in, address);
    return !in.failed;
}

void recorder_address_clear(struct recorder_address *address)
{
    strlist_clear(&address->addresses);
}
