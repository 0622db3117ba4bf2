#include "util/address.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <ifaddrs.h>
#include <limits.h>
#include <net/if.h>
#include <netdb.h>
#include <string.h>
#include <unistd.h>

#include "util/buffer.h"
#include "util/text.h"

/* NULL for what is neither IPv4 nor IPv6. */
static char *address_text(const struct sockaddr *address)
{
    char text[NI_MAXHOST];
    if (!address || (address->sa_family != AF_INET && address->sa_family != AF_INET6) ||
        getnameinfo(address, sizeof(struct sockaddr_in6), text, sizeof(text), NULL, 0,
                    NI_NUMERICHOST) != 0)
        return NULL;
    const char *mapped_prefix = "::ffff:";
    bool mapped = text_starts_with(text, mapped_prefix) && strchr(text, '.');
    return xstrdup(mapped ? text + strlen(mapped_prefix) : text);
}

static bool in_subnet(const char *address, const char *subnet)
{
    const char *slash = strchrnul(subnet, '/');
    AUTO_FREE char *base = xstrndup(subnet, (size_t)(slash - subnet));
    int family = strchr(base, ':') ? AF_INET6 : AF_INET;
    int bits = family == AF_INET6 ? 128 : 32;
    unsigned char ours[sizeof(struct in6_addr)];
    unsigned char theirs[sizeof(struct in6_addr)];
    if ((*slash && !text_to_int(slash + 1, 0, bits, &bits)) ||
        inet_pton(family, base, theirs) != 1 || inet_pton(family, address, ours) != 1)
        return false;
    for (int bit = 0; bit < bits; bit++)
        if ((ours[bit / 8] ^ theirs[bit / 8]) & (0x80 >> bit % 8))
            return false;
    return true;
}

static void add_family(struct interfaces *interfaces, const struct ifaddrs *entry, int family,
                       const char *choice)
{
    for (; entry; entry = entry->ifa_next) {
        AUTO_FREE char *address = address_text(entry->ifa_addr);
        if (!address || entry->ifa_addr->sa_family != family || !(entry->ifa_flags & IFF_UP) ||
            text_starts_with(address, "fe80:"))
            continue;
        if (choice ? strcmp(entry->ifa_name, choice) == 0 || in_subnet(address, choice)
                   : !(entry->ifa_flags & IFF_LOOPBACK)) {
            strlist_add(&interfaces->names, entry->ifa_name);
            strlist_add(&interfaces->addresses, address);
        }
    }
}

struct interfaces interfaces_list(const char *choice)
{
    struct interfaces interfaces = {0};
    struct ifaddrs *all;
    if (getifaddrs(&all) < 0)
        return interfaces;
    add_family(&interfaces, all, AF_INET, choice);
    add_family(&interfaces, all, AF_INET6, choice);
    freeifaddrs(all);
    return interfaces;
}

bool address_has_link(const char *address)
{
    struct ifaddrs *all;
    /* A lack of memory or descriptors is no evidence against the link. */
    if (getifaddrs(&all) < 0)
        return true;
    bool has_link = false;
    for (const struct ifaddrs *entry = all; entry; entry = entry->ifa_next) {
        AUTO_FREE char *own = address_text(entry->ifa_addr);
        has_link |= own && strcmp(own, address) == 0 && (entry->ifa_flags & IFF_RUNNING);
    }
    freeifaddrs(all);
    return has_link;
}

void interfaces_clear(struct interfaces *interfaces)
{
    strlist_clear(&interfaces->names);
    strlist_clear(&interfaces->addresses);
}

char *interfaces_explain_lack(const char *choice)
{
    SCOPED(interfaces) all = interfaces_list(NULL);
    struct buffer text = {0};
    buffer_printf(&text, "no address is on the interface %s\n  choose one of: lo", choice);
    for (int i = 0; i < all.names.count; i++)
        buffer_printf(&text, ", %s (%s)", all.names.items[i], all.addresses.items[i]);
    return buffer_take(&text);
}

struct strlist address_resolve(const char *name)
{
    struct strlist addresses = {0};
    struct addrinfo *found;
    if (getaddrinfo(name, NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found) != 0)
        return addresses;
    for (const struct addrinfo *entry = found; entry; entry = entry->ai_next) {
        char *address = address_text(entry->ai_addr);
        if (address)
            strlist_add_owned(&addresses, address);
    }
    freeaddrinfo(found);
    return addresses;
}

bool address_is_loopback(const char *address)
{
    return text_starts_with(address, "127.") || strcmp(address, "::1") == 0;
}

char *address_of_socket(int fd)
{
    struct sockaddr_storage address = {0};
    getsockname(fd, (struct sockaddr *)&address, &(socklen_t){sizeof(address)});
    return address_text((struct sockaddr *)&address);
}

bool host_name_is_unusable(const char *name)
{
    SCOPED(strlist) addresses = address_resolve(name);
    return addresses.count == 0 || address_is_loopback(addresses.items[0]);
}

const char *this_host_name(void)
{
    static char name[HOST_NAME_MAX + 1];
    if (!name[0])
        gethostname(name, sizeof(name) - 1);
    return name;
}

bool host_names_match(const char *a, const char *b)
{
    while (*a && tolower((unsigned char)*a) == tolower((unsigned char)*b)) {
        a++;
        b++;
    }
    const char *rest = *a ? a : b;
    return (!*a || !*b) && (!*rest || (*rest == '.' && !isdigit((unsigned char)rest[1])));
}

bool is_this_host(const char *name)
{
    if (host_names_match(name, this_host_name()))
        return true;
    SCOPED(strlist) addresses = address_resolve(name);
    SCOPED(interfaces) own = interfaces_list(NULL);
    for (int i = 0; i < addresses.count; i++)
        if (address_is_loopback(addresses.items[i]) ||
            strlist_find(&own.addresses, addresses.items[i]) >= 0)
            return true;
    return false;
}
