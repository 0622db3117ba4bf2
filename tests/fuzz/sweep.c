/* Any bytes as a sweep's CSV file. A sweep that loads must be saved as one with the same values. */
#include "spec/sweep.h"

#include <assert.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "util/file.h"
#include "util/text.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    /* That key would have a file opened. A NUL could hide it, as UTF-16 does. */
    AUTO_FREE char *text = xstrndup((const char *)data, size);
    if (strcasestr(text, "hostfile") || strlen(text) < size)
        return 0;
    AUTO_CLOSE int table = memfd_create("table", MFD_CLOEXEC);
    if (write(table, data, size) < 0)
        return 0;
    AUTO_FREE char *job =
        xasprintf("{command: x, defaults: false, sweep: /proc/self/fd/%d}", table);
    struct error error;
    SCOPED(job_request) request = {0};
    job_request_set_file(&request, "job.yaml", job, strlen(job), &error);
    AUTO(sweep) *sweep = sweep_load(&request, &error);
    AUTO_FREE char *saved = sweep ? sweep_to_text(sweep, &error) : NULL;
    if (!saved)
        return 0;
    AUTO(sweep) *reloaded = sweep_from_text(saved, &error);
    assert(reloaded && reloaded->count == sweep->count);
    for (int variant = 0; variant < sweep->count; variant++) {
        AUTO_FREE char *before = sweep_describe_variant(sweep, variant);
        AUTO_FREE char *after = sweep_describe_variant(reloaded, variant);
        assert(strcmp(before, after) == 0);
    }
    return 0;
}
