# Starts the shim with no front-end.

# bare LAUNCHER: sets BED to the arguments of on_hosts, and BARE to a command line that deals four
# ranks to two hosts in turn. "srun" serves no job map but its variables; "srun-pmix" serves PMIx.
bare() {
  use_launcher "${1%-pmix}"
  BED=(2)
  case $1 in
    openmpi*)
      BARE=("$LAUNCHER" --allow-run-as-root -H "node0:2,node1:2" --map-by node --bind-to none -x PATH)
      export OMPI_MCA_mpi_yield_when_idle=1
      ;;
    srun*)
      BED=(--with slurm 2)
      BARE=(srun -N 2 --ntasks-per-node 2 -m cyclic "--mpi=$([[ $1 == srun ]] && echo none || echo pmix)")
      ;;
    # After an abort, Intel's mpiexec may write to a proxy that has exited, and die of SIGPIPE.
    intelmpi) BARE=(env --ignore-signal=PIPE "$LAUNCHER" -hosts "node0,node1" -ppn 1) ;;
    *) BARE=("$LAUNCHER" -hosts "node0,node1") ;;
  esac
  BARE+=(-n 4 "$DLAUNCH_BUILD/dlaunch-shim")
}
