/* Names and addresses of hosts. Addresses are numeric text, IPv4 or IPv6. */
#pragma once

#include "util/strlist.h"

/* This host's addresses, less loopback and link-local ones. The lists run in step. */
struct interfaces {
    struct strlist names;
    struct strlist addresses;
};

/* IPv4 comes first. With `choice`, an interface's name or a subnet, only those that it covers,
 * which may be loopback. */
struct interfaces interfaces_list(const char *choice);
void interfaces_clear(struct interfaces *interfaces);

/* Whether this host has the address, on an interface that is up and has a carrier. */
bool address_has_link(const char *address);

/* A message for when `choice` covers none. The caller frees it. */
char *interfaces_explain_lack(const char *choice);

/* The addresses of `name`: none if it does not resolve. The caller clears the list. */
struct strlist address_resolve(const char *name);
bool address_is_loopback(const char *address);

/* Whether the name leads nowhere, or to loopback, so that other hosts cannot use its address. */
bool host_name_is_unusable(const char *name);

/* This host's name. Not to be freed. */
const char *this_host_name(void);

/* Whether two names are the same but for letter case, or a domain that only one of them has. */
bool host_names_match(const char *a, const char *b);

/* The address of this end of a TCP connection, or NULL for another kind. The caller frees it. */
char *address_of_socket(int fd);

/* Whether `name` is a name or an address of this host. */
bool is_this_host(const char *name);
