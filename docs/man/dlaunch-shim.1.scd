dlaunch-shim(1)

# NAME

dlaunch-shim - tell each rank of mpirun or srun who it is

# SYNOPSIS

*mpirun* [...] *dlaunch-shim* [_OPTION_...] [--] _COMMAND_ [_ARG_...]

*srun* [...] *dlaunch-shim* [_OPTION_...] [--] _COMMAND_ [_ARG_...]

# DESCRIPTION

*dlaunch*(1) starts each rank through this helper. You can also use it alone, on
a platform that calls mpirun or srun itself. It then runs _COMMAND_ with
dlaunch's variables, such as *RANK*, *LOCAL_RANK*, *WORLD_SIZE* and
*MASTER_ADDR*. With no launcher, _COMMAND_ is rank 0 of 1.

The shim passes signals on to _COMMAND_. The launcher still decides placement,
binding and output.

Before _COMMAND_ starts, the ranks meet at a TCP port between 20000 and 31999.
Under Open MPI 5 and srun, another user who reaches that port can pose as a rank.

The manual has more, in _shim.md_ and _variables.md_ under
_share/doc/dlaunch/docs_ of the installation.

# OPTIONS

*--frameworks* _LIST_
	The frameworks whose variables are set, with commas between: *torch*,
	*tensorflow*, *jax*, *accelerate-cpu*; or *none*. The default is *torch,tensorflow*.

*--record* _FILE_
	Write the layout that the launcher gave, as *dlaunch record* does. _COMMAND_ is then optional.

*--start-timeout* _TIME_
	How long to wait for the other ranks, as in *90s*. The default is 5 minutes.

*-h*, *--help*
	Show the options.

*--version*
	Show the version.

# ENVIRONMENT

*MASTER_ADDR*, *MASTER_PORT*
	If rank 0 has one of these already, every rank gets its value.

*DLAUNCH_FRAMEWORKS*
	The default of *--frameworks*.

# EXIT STATUS

The code of _COMMAND_, or 128+_N_ if signal _N_ ended it. For its own failures,
the shim uses dlaunch's codes, which _failures.md_ in the manual lists.

# SEE ALSO

*dlaunch*(1), *libdlaunch*(3)
