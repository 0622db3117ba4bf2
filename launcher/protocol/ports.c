#include "protocol/ports.h"

#include <errno.h>
#include <string.h>

#include "util/net.h"
#include "util/siphash.h"

int port_bind(const char *address, int *port, struct port_range range, struct error *error)
{
    if (*port || !range.first) {
        int fd = net_bind(address, port, *port != 0);
        if (fd < 0)
            return fail(error, EXIT_INTERNAL, "cannot use port %d: %s", *port, strerror(errno));
        return fd;
    }
    /* A random start keeps the ranks of a host from all trying the same ports in turn. */
    int size = range.last - range.first + 1;
    int start = (int)(random_u64() % (uint64_t)size);
    for (int tried = 0; tried < size; tried++) {
        *port = range.first + (start + tried) % size;
        int fd = net_bind(address, port, false);
        if (fd >= 0)
            return fd;
    }
    return fail(error, EXIT_INTERNAL,
                "no port is free in %d-%d\n"
                "  widen network.port_range: a job needs one port for each rank, and two more",
                range.first, range.last);
}

int port_reserve(int *port, struct port_range range, struct error *error)
{
    /* Bound without the options, it is surely ours alone; with them, the rank can take it over. */
    int fd = port_bind(NULL, port, range, error);
    if (fd >= 0) {
        setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
        setsockopt(fd, SOL_SOCKET, SO_REUSEPORT, &(int){1}, sizeof(int));
    }
    return fd;
}
