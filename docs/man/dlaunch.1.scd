dlaunch(1)

# NAME

dlaunch - run a parallel job with the same layout and variables under every MPI launcher

# SYNOPSIS

*dlaunch* _JOB.yaml_ [_FLAGS_] [*--* _ARGS_]

*dlaunch* [_FLAGS_] *mpirun*|*mpiexec*|*srun*|*flux run*|*torchrun* _ARGS_

*dlaunch* [_FLAGS_] [*--*] _PROGRAM_ [_ARGS_] [*:* *-n* _N_ _PROGRAM_ [_ARGS_]]...

*dlaunch* _SUBCOMMAND_ ...

*dlaunch* *help* [_SUBCOMMAND_|*keys*]

*dlaunch* *--version*

# DESCRIPTION

*dlaunch* reads a job file, decides where each rank goes, and starts the ranks through a launcher
such as mpirun or srun. Each rank is bound to its CPUs, and gets variables such as *RANK*, *LOCAL_RANK*,
*WORLD_SIZE* and *MASTER_ADDR*. _ARGS_ are added to the job's command.

You can also put *dlaunch* in front of your own launch line. The ranks then run where they ran before.

This page is a summary. *dlaunch help* _SUBCOMMAND_ explains each flag. The manual is in
_share/doc/dlaunch/docs_ of the installation; start with _getting-started.md_.

# SUBCOMMANDS

*run* _JOB.yaml_
	Run the job. You may leave this word out.
	Flags: --dry-run, --verbose, --report-bindings, --record, --resume, --format, --program.

*submit* _JOB.yaml_
	Queue the job with Slurm, Flux, Grid Engine, PBS or LSF.
	Flags: --wait, --dry-run, --record, --report-bindings, --resume; --tune with --output, --best, --budget, --all, --scaling.

*init* [mpi|pytorch|tensorflow|jax]
	Write a commented _job.yaml_. Flags: --output.

*doctor* [_JOB.yaml_]
	Check launchers, hosts and the network.

*plan* _JOB.yaml_
	Show where the ranks would go.
	Flags: --format, --topology, --explain, --env, --record, --report-bindings, --dry-run, --tune.

*tune* _JOB.yaml_
	Find the best ranks, threads and binding. Its runs overwrite the program's output files, so move
	your results away first.
	Flags: --output, --best, --budget, --all, --scaling, --format, --verbose.

*ps*
	List your jobs. Flags: --all, --format.

*status* [_JOB_]
	Show what each rank is doing. _JOB_ is a name, the start of an id, or the scheduler's id.
	Flags: --all, --watch, --format.

*stacks* [_JOB_]
	Show where in its program each rank is. Flags: --format.

*logs* [_JOB_]
	Show the output. Flags: --rank, --follow or -f.

*report* [_JOB_|_FOLDER_]
	Show what the job has used, and what slowed it. Flags: --format.

*attach* [_JOB_]
	Open a terminal on one rank. Flags: --rank.

*signal* [_JOB_] _SIGNAL_
	Send the job a signal.

*stop* [_JOB_]
	End the job, or cancel it in the queue. Flags: --forget.

*import* _SCRIPT_ | -- _LINE_
	Print the job file for a batch script or a launch line. Flags: --from, --topology.

*record* -- _LINE_
	Write the layout that a launch line gives. Flags: --output, --run, --program.

*export* _JOB.yaml_|_LAYOUT.json_
	Print the bare launcher's line. Flags: --to, --dir, --hosts, --topology.

*diff* _A.json_ _B.json_
	Compare two layouts. Flags: --hosts.

*query* _QUESTION_
	Inside a rank, say where the other ranks are.

# FLAGS THAT SHAPE A JOB

These flags win over the job file. *dlaunch-job*(5) describes the keys that they set.

*--set* _KEY_=_VALUE_
	Set any key, as in --set output.dir=logs.

*--job* _FILE_
	Take the keys of this job file, for the launch line or the program that follows.

*-n*, *--ranks* _N_; *-N*, *--nodes* _N_; *--ranks-per-node* _N_
	How many ranks, hosts, and ranks on each host.

*-H*, *--hosts* _LIST_; *--hostfile* _FILE_
	The hosts and their slots, as in gpu[01-04]:8.

*--map-by*, *--rank-by*, *--bind-to*, *--cpus-per-rank*, *--gpus-per-rank*, *--oversubscribe*, *--layout*
	Set the key of that name under *placement*.

*--launcher*, *--workdir*, *--timeout*, *--stdin*
	Set the key of that name.

*--native*
	Let the launcher place the ranks.

*-x*, *--export* _NAME_[=_TEXT_]
	Set a variable, or pass on your shell's.

*--tag*
	Start each line of output with its rank.

*--one-program*
	Pass a lone *:* to the program, as an argument.

*--no-defaults*
	Read no defaults.yaml.

# EXIT STATUS

A run exits 0 only if every rank has succeeded. If a rank fails, the run exits with that rank's code.
_failures.md_ in the manual lists all the codes.

# ENVIRONMENT

*XDG_CONFIG_HOME*, *XDG_CACHE_HOME*, *XDG_STATE_HOME*
	Replace _~/.config_, _~/.cache_ and _~/.local/state_. dlaunch keeps your defaults, its cache and
	the list of your jobs there, each in a folder _dlaunch_.

*DLAUNCH_SHARING_GROUP*
	Jobs that run at once take different cores and GPUs only if they have the same value here.

*NO_COLOR*
	Turns colour off.

# EXAMPLES

```
dlaunch mpirun -np 8 --map-by socket ./solver
dlaunch --timeout 2h torchrun --nproc-per-node 4 train.py
dlaunch -n 1 ./server : -n 4 ./client
dlaunch job.yaml -- --epochs 10
dlaunch plan job.yaml --map-by numa --format map
```

# SEE ALSO

*dlaunch-job*(5), *dlaunch-shim*(1), *libdlaunch*(3)
