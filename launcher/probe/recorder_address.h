/* How a probe reaches `dlaunch record`. It is one of the probe's arguments, because a launch line
 * that is run unmodified may pass no variable on. */
#pragma once

#include "protocol/handshake.h"

#define PROBE_OPTION "--probe="

struct recorder_address {
    struct secret secret;
    int port;
    struct strlist addresses;
};

/* PROBE_OPTION and the address, as one word. The caller frees it. */
char *recorder_address_to_option(struct recorder_address *address);
bool recorder_address_from_option(struct recorder_address *address, const char *option);
void recorder_address_clear(struct recorder_address *address);
