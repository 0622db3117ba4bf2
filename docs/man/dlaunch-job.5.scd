dlaunch-job(5)

# NAME

dlaunch-job - the job file of dlaunch

# DESCRIPTION

A job file says what to run, and where. It is YAML, and only *command* is required.

```
command: ./solver input.dat
hosts: node[01-02]
ranks_per_node: 4
placement:
  cpus_per_rank: 8
timeout: 2h
```

Write a time as 90s, 1h30m or 01:30:00, and a size as 500M or 64G. A relative path starts at the job
file's folder. The manual has the other forms and the policies, in _share/doc/dlaunch/docs/job-file.md_
of the installation.

# KEYS

A name with a dot is nested: *placement.map_by* is *map_by* under *placement*. *launcher*,
*container* and *health_check* may each be given the value of their first key, as in *launcher: srun*.
; keys

# FILES

The user's defaults win over the site's. The job file wins over both, and flags win over the job file.

_SYSCONFDIR/dlaunch/defaults.yaml_
	The site's defaults.

_$XDG_CONFIG_HOME/dlaunch/defaults.yaml_
	The user's defaults; under _~/.config_ if the variable is not set.

_DATADIR/dlaunch/job.schema.json_
	A JSON Schema of the job file, for editors.

# SEE ALSO

*dlaunch*(1), *dlaunch-shim*(1)
