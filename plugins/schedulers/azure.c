/* A multi-instance task of Azure Batch. It states no slots. */
#include "schedulers/scheduler.h"
#include "util/env.h"
#include "util/text.h"

static int read_allocation(struct allocation *allocation, const struct strlist *env,
                           struct error *error)
{
    (void)error;
    const char *with_commas = env_get(env, "AZ_BATCH_HOST_LIST");
    const char *list = with_commas ? with_commas : env_get(env, "AZ_BATCH_NODE_LIST");
    SCOPED(strlist) addresses = strlist_of_pieces(list, ",; ");
    for (int i = 0; i < addresses.count; i++)
        allocation_add_slots(allocation, addresses.items[i], 0);
    return 0;
}

const struct scheduler azure_scheduler = {
    .name = "azure",
    .title = "Azure Batch",
    .signs = NAMES("AZ_BATCH_HOST_LIST AZ_BATCH_NODE_LIST"),
    .read = read_allocation,
    .id_variable = "AZ_BATCH_JOB_ID",
    .host_variables = NAMES("AZ_BATCH_NODE_ID", "AZ_BATCH_IS_CURRENT_NODE_MASTER"),
};
