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
; keys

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

Sweeps
	A mapping of keys to lists gives every combination, as in {env.LR: [0.1, 0.01], ranks: [2, 4]}. A
	list of mappings gives just those variants, and so does a CSV file with keys for a header.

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
