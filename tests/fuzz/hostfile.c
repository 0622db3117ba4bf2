/* Any bytes as a hostfile. Hosts that are read must survive being written as a list. */
#include <assert.h>
#include <stdint.h>
#include <string.h>

#include "spec/host_reader.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct error error;
    SCOPED(host_set) hosts = {0};
    AUTO(source) *file = source_decode("hosts", (const char *)data, size, &error);
    if (!file || host_set_read_source(&hosts, file, &error) < 0)
        return 0;
    SCOPED(host_set) again = {0};
    AUTO_FREE char *list = host_set_format(&hosts);
    host_set_parse(&again, list, &error);
    assert(again.count == hosts.count);
    for (int i = 0; i < hosts.count; i++) {
        assert(strcmp(again.items[i].name, hosts.items[i].name) == 0);
        assert(again.items[i].slots == hosts.items[i].slots);
    }
    return 0;
}
