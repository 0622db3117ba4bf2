libdlaunch(3)

# NAME

libdlaunch - where every rank of a job is, with no communication

# SYNOPSIS

```
#include <dlaunch.h>

struct dlaunch_job *dlaunch_open(void);
void dlaunch_close(struct dlaunch_job *job);

int dlaunch_rank(const struct dlaunch_job *job);
int dlaunch_size(const struct dlaunch_job *job);
int dlaunch_node_count(const struct dlaunch_job *job);

int dlaunch_node_of(const struct dlaunch_job *job, int rank);
const char *dlaunch_host_of(const struct dlaunch_job *job, int rank);

const int *dlaunch_ranks_on(const struct dlaunch_job *job, int node,
                            int *count);
const int *dlaunch_local_peers(const struct dlaunch_job *job, int *count);
const int *dlaunch_remote_peers(const struct dlaunch_job *job, int *count);
const int *dlaunch_leaders(const struct dlaunch_job *job, int *count);
```

Compile and link with *pkg-config --cflags --libs dlaunch*.

# DESCRIPTION

*dlaunch_open*() reads the job map that *dlaunch*(1) or *dlaunch-shim*(1) gave
to this process. It involves no other rank, and may be called before MPI_Init.
*dlaunch_close*() frees the job with all its names and lists, and accepts NULL.
An open job does not change, so threads may share it.

Ranks are numbered as in MPI_COMM_WORLD. Nodes are numbered by their lowest
rank, so rank 0 is on node 0.

*dlaunch_rank*(), *dlaunch_size*(), *dlaunch_node_count*()
	The caller's rank, and the numbers of ranks and of nodes.

*dlaunch_node_of*(), *dlaunch_host_of*()
	The node of _rank_, and the name of its host.

The other functions return ranks in ascending order, and store their number in
_count_.

*dlaunch_ranks_on*()
	The ranks on _node_.

*dlaunch_local_peers*()
	The ranks on the caller's node, the caller included.

*dlaunch_remote_peers*()
	The ranks on all other nodes.

*dlaunch_leaders*()
	The first rank of each node.

# ERRORS

The library never prints or exits. A call that fails returns NULL or -1, and
sets _errno_:

*ENOENT*
	There is no job map: neither dlaunch nor its shim started this process.

*EINVAL*
	The job map is damaged, or the job has no such _rank_ or _node_.

*ENOMEM*
	Memory ran out. An open job takes 12 bytes for each rank, and the hosts'
	names.

# ENVIRONMENT

*RANK*
	The caller's rank.

*WORLD_SIZE*
	If this differs from the map's size, *dlaunch_open*() fails with *EINVAL*.
	That happens when a launcher inside the rank, such as torchrun, has changed *RANK*.

*DLAUNCH_TASKMAP*
	The node of every rank, in the notation of Flux RFC 34.

*DLAUNCH_HOSTS*
	The host of every node, as a host list such as gpu[01-04],login.

*DLAUNCH_TASKMAP_FILE*, *DLAUNCH_HOSTS_FILE*
	A file with the value, where that is too long for a variable.

# EXAMPLE

```
struct dlaunch_job *job = dlaunch_open();
if (!job)
	err(1, "no job map");
int count;
const int *peers = dlaunch_local_peers(job, &count);
if (peers[0] == dlaunch_rank(job))
	printf("%d ranks on %s\\n", count, dlaunch_host_of(job, peers[0]));
dlaunch_close(job);
```

# SEE ALSO

*dlaunch*(1), *dlaunch-shim*(1)
