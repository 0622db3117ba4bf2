/* dlaunch query: libdlaunch for shell scripts. */
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "cli/command.h"
#include "lib/dlaunch.h"
#include "util/text.h"

/* The first three are about one rank or node. */
enum question { HOST, NODE, RANKS, PEERS, REMOTE_PEERS, LEADERS, NO_QUESTION };

static enum question find_question(const struct strlist *words)
{
    static const char *const names[] = {"host",  "node",         "ranks",
                                        "peers", "remote-peers", "leaders"};
    for (enum question asked = HOST; asked < NO_QUESTION; asked++)
        if (words->count == (asked <= RANKS ? 2 : 1) && strcmp(words->items[0], names[asked]) == 0)
            return asked;
    return NO_QUESTION;
}

static int answer(const struct dlaunch_job *job, enum question question, const char *operand,
                  struct error *error)
{
    int last = (question == RANKS ? dlaunch_node_count(job) : dlaunch_size(job)) - 1;
    int subject = 0;
    if (operand && !text_to_int(operand, 0, last, &subject))
        return fail(error, EXIT_USAGE, "this job has no %s \"%s\"\n  give a number from 0 to %d",
                    question == RANKS ? "node" : "rank", operand, last);
    const int *ranks = NULL;
    int count = 0;
    if (question == HOST)
        puts(dlaunch_host_of(job, subject));
    else if (question == NODE)
        printf("%d\n", dlaunch_node_of(job, subject));
    else if (question == RANKS)
        ranks = dlaunch_ranks_on(job, subject, &count);
    else if (question == PEERS)
        ranks = dlaunch_local_peers(job, &count);
    else if (question == REMOTE_PEERS)
        ranks = dlaunch_remote_peers(job, &count);
    else
        ranks = dlaunch_leaders(job, &count);
    for (int i = 0; i < count; i++)
        printf("%d\n", ranks[i]);
    return 0;
}

static int run(const struct invocation *invocation, struct error *error)
{
    enum question question = find_question(&invocation->words);
    if (question == NO_QUESTION)
        return fail(error, EXIT_USAGE, "query takes one question\n  ask for %s",
                    query_command.synopsis);
    struct dlaunch_job *job = dlaunch_open();
    if (!job && errno == ENOENT)
        return fail(error, EXIT_USAGE,
                    "there is no job map in this environment\n"
                    "  ask from inside a rank, as in: dlaunch -n 2 -- dlaunch query peers");
    if (!job)
        return fail(
            error, EXIT_INTERNAL,
            "cannot read the job map: %s\n"
            "  leave RANK, WORLD_SIZE, DLAUNCH_TASKMAP and DLAUNCH_HOSTS as dlaunch set them",
            strerror(errno));
    int result = answer(job, question, invocation->words.items[1], error);
    dlaunch_close(job);
    return result;
}

const struct command query_command = {
    .name = "query",
    .synopsis = "host RANK | node RANK | ranks NODE | peers | remote-peers | leaders",
    .summary = "Inside a rank, say where the other ranks are.",
    .details = "Answers from the job map, with no communication, one answer a line.\n\n"
               "  host RANK     the name of that rank's host\n"
               "  node RANK     that rank's NODE_RANK\n"
               "  ranks NODE    the ranks on the node with that NODE_RANK\n"
               "  peers         the ranks on this node, this one included\n"
               "  remote-peers  the ranks on all other nodes\n"
               "  leaders       the first rank of each node\n",
    .operands = TAKES_WORDS,
    .run = run,
};
