dlaunch-job(5)

# NAME

dlaunch-job - the job file of dlaunch

# DESCRIPTION

A job file is YAML that says what to run, and where. Only *command* is required. A key that is
unknown, repeated or empty is an error, and so are two keys that contradict each other.

```
command: python train.py --epochs 10
hosts: gpu[01-02]
ranks_per_node: 4
placement:
  gpus_per_rank: 1
env:
  LOG: out.${RANK}
```

# KEYS

A name with a dot is nested: *placement.map_by* is *map_by* under *placement*. *launcher*,
*container* and *health_check* may each be given the value of their first key, as in *launcher: srun*.

*name*: text
	The job's name, in messages and in the queue.

*command*: a shell command or a list of words
	What each rank runs. Text is shell syntax; a list runs as it is. Also in a role.

*workdir*: a path
	The folder in which ranks start. Also in a role.

*nodes*: a whole number from 1 to 262144
	How many hosts to use.

*min_nodes*: a whole number from 1 to 262144
	With no spare left, restart on fewer hosts, down to this many.

*spares*: a whole number from 0 to 262144
	How many hosts to keep back, to take the place of those that fail. Default: 0.

*ranks*: a whole number from 1 to 16777216
	How many ranks to start. Also in a role.

*ranks_per_node*: a whole number from 1 to 16777216
	How many ranks each host gets.

*hosts*: a list of hosts
	The hosts and their slots, as in gpu[01-04]:8.

*hostfile*: a path
	A file that lists the hosts.

*env*: a mapping of names to text
	Variables for the ranks; ${NAME} expands for each. Also in a role.

*forward_env*: all, none or a list of patterns
	Which of the caller's variables the ranks get. Default: all.

*frameworks*: none or a list of names
	The frameworks whose variables are set. Default: torch, tensorflow.

*mpi*: true or false
	False says that the job's programs use no MPI. Default: true.

*setup*: lines of bash
	Lines for bash, run once first; what they export reaches every rank.

*host_setup*: lines of bash
	Lines for bash, run on each host before any rank starts.

*host_cleanup*: lines of bash
	Lines for bash, run on each host after its last rank ends.

*host_setup_timeout*: a length of time or none
	How long host_setup and host_cleanup may each take. Default: 10m.

*timeout*: a length of time or none
	Stop the job after this long. Default: none.

*start_timeout*: a length of time or none
	How long to wait for every rank to check in. Default: 5m.

*host_timeout*: a length of time or none
	How long a host may be unreachable before it counts as lost. Default: 30s.

*stall_timeout*: a length of time or none
	End a try in which no rank has made progress for this long. Default: none.

*progress_files*: a path or a list of paths
	Files whose changes count as progress, as output does.

*stdin*: a rank, all or none
	The rank that reads dlaunch's input, or all, or none. Default: 0.

*input*: a path
	A file to read in place of dlaunch's stdin.

*attach*: true or false
	Let dlaunch attach open a terminal on any rank. Default: false.

*grace*: a length of time
	How long ranks get between TERM and KILL. Default: 10s.

*restarts*: a whole number from 0 to 1000000
	How often to run the whole job again after a failure. Default: 0.

*restart_on*: a list of causes and exit codes
	The causes and exit codes after which the job restarts. Default: all.

*restart_renewal*: a length of time or none
	A try that ran this long renews the budget of restarts. Default: none.

*roles*: a mapping of names to roles
	The job's programs by name, in rank order.

*daemon*: true or false
	Stop this role once the other roles have ended. Default: false. Only in a role.

*ranks_per_node*: a whole number from 1 to 16777216
	How many of this role's ranks each of its hosts gets. Only in a role.

*hosts*: a list of hosts
	The hosts that this role keeps to: names, or positions such as +n0. Only in a role.

*defaults*: true or false
	Read the site's and the user's defaults.yaml. Default: true.

*launcher.path*: a name or a path
	The launcher: auto, a flavour, or a program. Default: auto.

*launcher.args*: a list of words
	More arguments for the launcher.

*launcher.shim*: a path
	Where dlaunch-shim is on every host.

*launcher.allow_mismatch*: true or false
	Run a command that is linked to another flavour's MPI library. Default: false.

*placement.engine*: dlaunch or launcher
	Who applies the policies. Default: dlaunch.

*placement.map_by*: a policy
	Where processes go, as in node, package:span or ppr:2:numa. Default: auto.

*placement.rank_by*: a policy
	How processes are numbered, as in slot, node, fill or span. Default: auto.

*placement.bind_to*: a policy
	What each process is bound to, as in core, numa or none. Default: auto.

*placement.cpus_per_rank*: auto or a whole number from 1 to 65536
	CPUs for each rank; auto divides the mapped object equally. Also in a role.

*placement.gpus_per_rank*: a whole number from 0 to 1024
	GPUs for each rank. Default: 0. Also in a role.

*placement.gpu_mask*: node or rank
	Whether a rank sees its host's GPUs, or only its own. Default: node.

*placement.oversubscribe*: true or false
	Allow more ranks than there are slots or CPUs. Default: false.

*placement.bind_memory*: true or false
	Keep each rank's memory in the NUMA domains of its CPUs. Default: false.

*placement.omp_threads*: auto or inherit
	Whether an unset OMP_NUM_THREADS becomes the rank's share of cores. Default: auto.

*placement.omp_places*: text
	A value for OMP_PLACES, such as cores.

*placement.omp_proc_bind*: text
	A value for OMP_PROC_BIND, such as close.

*placement.layout*: a path
	A recorded layout or an Open MPI rankfile, in place of the policies.

*placement.per_rank*: a list with a host for each rank
	Each rank's host, and if wanted its cpus or cores, and its gpus.

*placement.cpus*: a list for each local rank, as in [0-3, 4-7]
	The CPUs of each local rank, as the system numbers them.

*placement.cores*: a list for each local rank, as in [0-3, 4-7]
	The cores of each local rank, as hwloc numbers them.

*placement.gpus*: a list for each local rank, as in [0-3, 4-7]
	The GPUs of each local rank.

*placement.reserved_cpus*: none or CPUs as in 0-1,64
	CPUs on every host that no rank may use, as the system numbers them.

*limits.stack*: 0, unlimited or a size with its unit, as in 512M
	Each rank's stack size, as ulimit -s sets it.

*limits.open_files*: a whole number or unlimited
	How many files each rank may have open, as ulimit -n sets it.

*limits.locked_memory*: 0, unlimited or a size with its unit, as in 512M
	How much memory each rank may lock, as ulimit -l sets it.

*limits.core*: 0, unlimited or a size with its unit, as in 512M
	The largest core file, as ulimit -c sets it.

*container.image*: an image's name or path
	The image in which ranks run: a path, or a name such as docker://ubuntu.

*container.runtime*: a name or a path
	The container runtime: auto, or its name. Default: auto.

*container.mounts*: a list of mounts
	More folders to see inside, each as SOURCE[:TARGET[:ro]].

*container.args*: a list of words
	More arguments for the runtime.

*health_check.command*: a shell command
	A shell command that a host must pass, before each try.

*health_check.timeout*: a length of time or none
	How long that command may take. Default: 1m.

*network.interface*: text
	The network to use: an interface's name, or a subnet.

*network.master_port*: a whole number from 1 to 65535
	MASTER_PORT, in place of a free port.

*network.port_range*: a range of ports
	The range of every port that dlaunch picks, as in 20000-20999.

*network.hold_ports*: true or false
	Keep a rank's ports reserved until it ends. Default: true.

*output.tag*: true or false
	Start each line of output with its rank. Default: false.

*output.dir*: a path
	A folder for each rank's log and a summary of the run.

*output.file*: a path
	A file to write in place of dlaunch's stdout.

*output.buffering*: line or block
	Whether programs flush stdout after each line, or in blocks. Default: line.

*output.ranks*: all, none or ranks as in 0,4-7
	The ranks whose output is shown. Default: all.

*output.merge*: true or false
	Show a line that many ranks print once, with their ranks. Default: false.

*output.timestamps*: true or false
	Start each line of output with the time. Default: false.

*wrap.ranks*: all, none or ranks as in 0,4-7
	The ranks that run under wrap.with. Default: all.

*wrap.with*: a list of words
	A profiler or debugger to put before the command; ${RANK} expands.

*batch.system*: text
	The batch system to submit to.

*batch.queue*: text
	The queue or partition.

*batch.account*: text
	The account to charge.

*batch.time*: a length of time
	The time to ask for, as in 4h.

*batch.memory*: a size
	The memory to ask for on each host, as in 64G.

*batch.output*: a path
	The file or folder for the job's output.

*batch.setup*: a list of lines
	Shell lines to run before the job.

*batch.warn.signal*: USR1, USR2, INT or TERM
	The signal that warns ranks of the time limit.

*batch.warn.before*: a length of time
	How long before the limit that signal comes.

*batch.requeue*: true or false
	Queue the job again after the warning. Default: false.

*batch.max_rounds*: a whole number from 1 to 1000000
	The most times that a job with requeue may run.

*batch.extra*: a list of lines
	More options for the batch system.

# VALUES

Times
	90 (seconds), 500ms, 1.5h, 1h30m, 2d or 01:30:00. Under *batch*, the unit is required.

Sizes
	500M, 64G or 1.5TiB. Units are powers of 1,024.

Paths
	They start at the file's folder. ~/ is the home folder.

Hosts
	NAME or NAME:SLOTS, with ranges as in gpu[01-04,07]:8. Once a name is repeated, each mention is
	a slot. A hostfile has one entry a line, and also takes NAME slots=SLOTS.

Lists of CPUs, cores and GPUs
	0-3,8 or none. Cores may also be counted within a package, as in 1:0-3. An item of
	*placement.per_rank* is a host, or a mapping such as {host: a, cpus: 0-3, gpus: 0}. There and in
	a role's *hosts*, +n0 is the job's first host.

Causes of a restart
	exit, signal, host, launcher, stall, all, or exit codes such as 3 and 64-78.

Variables
	Values are text as typed. ${NAME} expands once for each rank, and $$ is a dollar sign.

Policies
	An OBJECT is package (or socket), numa, l3cache, l2cache, l1cache, core or hwthread.

	*map_by* is auto, slot, node, OBJECT, OBJECT:span, ppr:N:node, ppr:N:OBJECT, seq, plane=N,
	pe-list=LIST or pe-list=LIST:ordered, followed by any of :pe=N, :pe-list=LIST, :nolocal,
	:hwtcpus and :oversubscribe.

	*rank_by* is auto, slot, node, fill, span, OBJECT, OBJECT:fill or OBJECT:span.

	*bind_to* is auto, none, OBJECT or OBJECT:overload-allowed.

# FILES

Later wins: the site's defaults, the user's, the job file, the command line. *env* and *roles* merge
by name.

_SYSCONFDIR/dlaunch/defaults.yaml_
	The site's defaults.

_$XDG_CONFIG_HOME/dlaunch/defaults.yaml_
	The user's defaults; under _~/.config_ if the variable is not set.

_DATADIR/dlaunch/job.schema.json_
	A JSON Schema of the job file, for editors.

# SEE ALSO

*dlaunch*(1), *dlaunch-shim*(1)
