dlaunch(1)

# NAME

dlaunch - run a parallel job with the same layout and variables under every MPI launcher

# SYNOPSIS

*dlaunch* [*run*] _JOB.yaml_ [_FLAGS_] [*--* _ARGS_]

*dlaunch* [_FLAGS_] *mpirun*|*mpiexec*|*srun*|*flux run*|*torchrun* _ARGS_

*dlaunch* [_FLAGS_] [*--*] _PROGRAM_ [_ARGS_] [*:* *-n* _N_ _PROGRAM_ [_ARGS_]]...

*dlaunch* _SUBCOMMAND_ ...

*dlaunch* *help* [_SUBCOMMAND_|*keys*]

*dlaunch* *--version*

# DESCRIPTION

*dlaunch* reads a job file, decides where each rank goes, and starts the ranks through mpirun,
mpiexec or srun. Each rank is bound to its CPUs and told who it is, in variables such as *RANK*,
*LOCAL_RANK*, *WORLD_SIZE*, *MASTER_ADDR* and *MASTER_PORT*. No program starts until every rank is
ready. *dlaunch-job*(5) describes the job file.

Jobs that run at once take different cores and GPUs. With no room, a job waits; outside an allocation, it
shares the CPUs unbound, and waits only for GPUs. A job with *sweep* runs all its variants in that way.

# SUBCOMMANDS

Each takes *-h* and *--help*.

## run

Runs a job; this is the default. _ARGS_ are appended to the job's command, as text.

Before a line of mpirun, mpiexec, srun or flux run, dlaunch leaves the line's options to that launcher,
which places the ranks. Before a line of torchrun, dlaunch starts the workers in torchrun's place. In
both cases, flags and keys that would place ranks are refused.

A program needs no *--* if it is found on this host, and has a path or follows a flag. All words after it
are its own, but for a lone *:*, which starts the next program of one MPI job, as in mpiexec. Each
program then needs *-n*.

*--program* _WORD_
	In a launcher's line, the word that is the program, as after a wrapper script.

*--record* _FILE_
	Write the layout that the ranks got, for *--layout*.

*--report-bindings*
	Show that layout on stderr before the programs start.

*--resume*
	Run only those variants of a sweep that have not succeeded, by the records in *output.dir*.

*--format* text|csv|json
	The form of a sweep's table. With csv or json, the variants' output goes to stderr.

*--dry-run*
	Print the launcher's command line instead of running it.

*--verbose*
	Show that command line, and all that the launcher prints.

## plan

Shows where a job's ranks would go, without running it. For a sweep, it lists the variants and says how
many fit at once.

*--format* table|map|json|svg
	How to show the layout.

*--topology* _MACHINE_
	Contact no host, and take every host's hardware to be this hwloc XML file or synthetic
	description, such as "package:2 core:8 pu:2".

*--explain* _RANK_
	Say why that rank is where it is.

*--env* _RANK_
	Print the variables that rank would be given.

*--record* _FILE_
	Also write the layout to a file.

*--report-bindings*
	Beside any other output, show the table on stderr.

*--dry-run*
	Print the launcher's command line instead, as *run* does.

*--tune*
	List the candidates of *tune* instead, as a table or as JSON. This runs the job's *setup*, unless *--topology*
	is given.

## diff

*dlaunch diff* _A.json_ _B.json_ compares each rank's node, hardware threads and GPUs in two layout
files. It exits 0 if they are the same, and 1 if not.

*--hosts*
	Compare host names too.

## import

*dlaunch import --* _LAUNCHER ARGS_ prints the job file for a line of mpirun, mpiexec, srun, torchrun,
deepspeed, horovodrun or accelerate launch, and *dlaunch import* _SCRIPT_ that for a batch script. The job
gives the same hosts, CPUs and threads, or a warning says how it may differ. A script that cannot be carried
over exactly is declined, with exit code 2 and the line at fault. Nothing is run.

*--from* _LAUNCHER_
	Whose command line it is. Without this, the launcher on this machine is asked.

*--topology* _MACHINE_
	The hosts' hardware, as for *plan*.

## record

*dlaunch record --output* _FILE_ *--* _mpirun ARGS PROGRAM_ runs a line of mpirun, mpiexec or srun without
starting its programs, and writes each rank's host, CPUs, threads and visible GPUs as a layout.

*--output* _FILE_
	The layout file. It is written only once every rank has reported.

*--run*
	Run the programs too, with the launcher's own input and output.

*--program* _WORD_
	The word of the line that is the program, as after a wrapper script.

## export

*dlaunch export* _JOB.yaml_|_LAYOUT.json_ *--to* _LAUNCHER_ [*--* _COMMAND_] prints a shell line for the
bare launcher that gives the same hosts, CPUs, threads and GPUs. _COMMAND_ takes the place of the job's.

*--to* openmpi4|openmpi5|mpich|intelmpi|srun
	The launcher.

*--dir* _FOLDER_
	Where to write the rankfile or host file. The default is the current folder.

*--hosts* _LIST_
	Other hosts than those of the file.

*--topology* _MACHINE_
	Every host's hardware, as for *plan*.

## submit

Writes a batch script that holds the whole job, and queues it with Slurm, Flux, Grid Engine, PBS or LSF. It
also takes *--record*, *--report-bindings* and *--resume*, as *run* does.

*--wait*
	Show the job's output, and exit with its code.

*--dry-run*
	Print the script and submit nothing.

*--tune*
	Queue *tune* for the job, on whole hosts. *--output*, *--best*, *--budget*, *--all* and *--scaling* are
	handed on to it, but *--format* and *--verbose* are not available. *--budget* must be shorter than *batch.time*.

## tune

Finds the ranks, threads and binding with which a job runs best. It runs the job many times, one run after
another, prints a table, and writes the winner as a job file. What the job states stays fixed. The job's
*result* judges, or else the wall time.

Each run overwrites the program's output files, so move any results that you need out of the job's folder first.

*--output* _FILE_
	The winner's job file, in place of _NAME-tuned.yaml_. A file that exists is refused.

*--best* lowest|highest|time
	Whether the lowest result, the highest result or the shortest wall time wins.

*--budget* _TIME_
	End after this long, with the best candidate so far.

*--all*
	Also run the candidates that look unable to win. Each runs at least twice, unless it fails or takes more than
	5 times the leader's wall time plus 10 seconds.

*--scaling*
	Then run the winner on 1, 2, 4... hosts, and give its speed-up as a table and as an SVG picture.

*--format* text|json
	The form of the tables.

*--verbose*
	Show the program's output on stderr.

## init

Writes a short, commented job file for this machine or cluster: *dlaunch init* [*pytorch*|*mpi*|*tensorflow*|*jax*].
It overwrites nothing.

*--output* FILE
	The file to write, in place of _job.yaml_.

## doctor

Checks the launchers here and, given a job or *--hosts*, each host and every pair of them. No program
of the job runs. Each failure comes with its remedy. It exits 0 if every check passes, and 1 if not.

## ps

Lists your jobs: queued, running and recent. It and the next six work from any host that shares the home
folder. Their _JOB_ is a name, the start of an id, or the scheduler's id; without it, the latest job that
has not ended is meant, else the latest. *signal* and *stop* do nothing if several such jobs fit, and
need six characters of an id. _JOB_/_N_ is variant _N_ of a sweep.

*--format* text|json
	The form of the answer. *status* and *stacks* take it too.

*--all*
	Every job that has ended.

## status

*status* [_JOB_] shows each rank's host, process, state, CPU use, memory and silence, the odd ones first.

*--all*
	A row for each rank.

*--watch*
	Refresh until the job ends.

## report

*report* [_JOB_ | _FOLDER_] shows what a running or a finished job has used: CPU time, waits for a CPU, for MPI and
for I/O, and memory. Then come the findings, each with the key to change. _FOLDER_ is a run's folder in *output.dir*.

*--format* text|json|svg
	The form of the report. The picture has each CPU's use, and the job's use over time.

## stacks

*stacks* [_JOB_] shows where in its program each rank is, by *py-spy* and *eu-stack* or *gdb* on the hosts.

## logs

*logs* [_JOB_] shows the files of *output.dir* or the batch system's output file, over all of the job's
rounds; or else the recent output of a running job.

*--rank* _RANKS_
	Only these.

*-f*, *--follow*
	Go on until the job ends.

## attach

*attach* [_JOB_] *--rank* _RANK_ opens a terminal on a rank of a job that has *attach: true*. Ctrl-]
detaches.

## signal

*signal* [_JOB_] _SIGNAL_ acts as if the job's dlaunch got it. QUIT, like Ctrl-\\, has it report where the
ranks are.

## stop

*stop* [_JOB_] sends TERM, and waits for the end. A job that waits in a batch system's queue is cancelled
there, and no job is queued again.

*--forget*
	Stop nothing, but list a job that gives no answer as ended.

## query

Inside a rank, answers from the job map, with no communication: *host* _RANK_, *node* _RANK_, *ranks*
_NODE_, *peers*, *remote-peers* or *leaders*.

# FLAGS THAT SHAPE A JOB

*run*, *plan*, *submit* and *doctor* take these. They win over the job file. mpiexec's *-host*,
*-machinefile*, *-wdir*, *-ppn*, *-npernode*, *-env* and *-genv* work too.

*--job* _FILE_
	Take the keys of this job file, for the line or the program that follows.

*-n*, *-np*, *--ranks* _N_
	How many ranks to start.

*-N*, *--nodes* _N_
	How many hosts to use.

*--ranks-per-node* _N_
	How many ranks each host gets.

*-H*, *--hosts* _LIST_
	The hosts and their slots, as in gpu[01-04]:8.

*--hostfile* _FILE_
	A file that lists the hosts.

*--map-by* _POLICY_, *--rank-by* _POLICY_, *--bind-to* _POLICY_
	Where processes go, how they are numbered, and what each is bound to, in mpirun's words.

*--cpus-per-rank* _N_, *--gpus-per-rank* _N_
	CPUs and GPUs for each rank.

*--oversubscribe*
	Allow more ranks than there are slots or CPUs.

*--layout* _FILE_
	Replay a recorded layout, in place of the policies.

*--native*
	Let the launcher apply the policies.

*--launcher* _NAME_
	auto, openmpi, mpich, intelmpi, srun, flux, pals, local, or a program.

*--workdir* _FOLDER_
	The folder in which ranks start.

*-x*, *--export* _NAME_[=_TEXT_]
	Set a variable, or pass on the caller's.

*--timeout* _TIME_
	Stop the job after this long.

*--stdin* _RANK_|all|none
	Which ranks read dlaunch's stdin. The default is rank 0.

*--tag*
	Start each line of output with its rank.

*--set* _KEY_=_VALUE_
	Set any key of the job file, as in --set output.dir=logs.

*--one-program*
	Pass a lone *:* to the program, as an argument.

*--no-defaults*
	Read no defaults.yaml.

# EXIT STATUS

0 only when every rank was seen to exit 0, daemon roles aside. Otherwise the first failing rank's own
code, 128+N if signal N ended that rank or dlaunch, or:

*2*
	The command line or the job is wrong.

*124*
	The job's timeout or stall_timeout passed.

*125*
	The launcher, a host or dlaunch failed.

*126*, *127*
	The command cannot be run, or was not found.

# ENVIRONMENT

*XDG_CONFIG_HOME*
	The folder that holds the user's _dlaunch/defaults.yaml_, in place of _~/.config_.

*XDG_CACHE_HOME*
	The folder whose _dlaunch/_ remembers launchers' versions and hosts' hardware, in place of _~/.cache_.

*XDG_STATE_HOME*
	The folder whose _dlaunch/jobs/_ lists your jobs, in place of _~/.local/state_.

*DLAUNCH_SHARING_GROUP*
	A name. A job keeps apart only from the jobs that have the same one.

*NO_COLOR*
	Turns colour off.

# EXAMPLES

```
dlaunch mpirun -np 8 --map-by socket ./solver
dlaunch --timeout 2h torchrun --nproc-per-node 4 train.py
dlaunch -n 1 ./server : -n 4 ./client
dlaunch job.yaml -- --epochs 10
dlaunch -n 8 -H gpu01:4,gpu02:4 -- python train.py
dlaunch plan job.yaml --map-by numa --format map
dlaunch import -- mpirun -np 8 --map-by socket ./app > job.yaml
```

# SEE ALSO

*dlaunch-job*(5), *dlaunch-shim*(1), *libdlaunch*(3)
