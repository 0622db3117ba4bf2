# Where the launchers and frameworks under test are. Debian's are on PATH; the others are
# conda-forge prefixes that scripts/install-needs creates.

if [[ -z ${DLAUNCH_TEST_CACHE:-} ]]; then
  DLAUNCH_TEST_CACHE=${XDG_CACHE_HOME:-$HOME/.cache}/dlaunch-tests
  if ((EUID == 0)); then DLAUNCH_TEST_CACHE=/var/cache/dlaunch-tests; fi
fi
export DLAUNCH_TEST_CACHE

MPIRUNS=(openmpi4 openmpi5 mpich4 mpich5 mvapich intelmpi)
MPICH4_FINALIZE=$(realpath "${BASH_SOURCE[0]%/*}/mpich4_finalize.c")

# launcher_path NAME: prints the launcher's path; fails if it is not installed.
launcher_path() {
  case $1 in
    openmpi4) command -v mpirun.openmpi ;;
    mpich4) command -v mpiexec.mpich ;;
    srun) command -v srun ;;
    openmpi5) command -v "$DLAUNCH_TEST_CACHE/$1/bin/mpirun" ;;
    mpich5 | mvapich | intelmpi) command -v "$DLAUNCH_TEST_CACHE/$1/bin/mpiexec.hydra" ;;
    *) echo "no launcher is called $1" >&2 && return 2 ;;
  esac
}

# python_path torch|tensorflow|transformers|dask|ray: prints the interpreter that has the
# framework. torch's also has JAX, Lightning and Accelerate.
python_path() {
  command -v "$DLAUNCH_TEST_CACHE/$1/bin/python"
}

# mpi_compile LAUNCHER ARG...: runs the C compiler with the MPI library that suits the launcher.
mpi_compile() {
  local name=$1 prefix=$DLAUNCH_TEST_CACHE/$1
  shift
  case $name in
    openmpi4 | srun) mpicc.openmpi "$@" ;;
    mpich4) mpicc.mpich "$@" "$MPICH4_FINALIZE" ;;
    # Intel's runtime comes with no headers, but has MPICH's ABI.
    intelmpi) cc "$@" -I"/usr/include/$(cc -dumpmachine)/mpich" "$prefix/lib/libmpi.so.12" -Wl,-rpath,"$prefix/lib" ;;
    *) OMPI_CC=cc MPICH_CC=cc "$prefix/bin/mpicc" "$@" -Wl,-rpath,"$prefix/lib" ;;
  esac
}

# mpi_compile_fortran LAUNCHER ARG...: the same for Fortran.
mpi_compile_fortran() {
  local name=$1 prefix=$DLAUNCH_TEST_CACHE/$1
  shift
  case $name in
    openmpi4 | srun) mpif90.openmpi "$@" ;;
    mpich4) mpif90.mpich "$@" ;;
    intelmpi)
      gfortran "$@" -I"/usr/include/$(cc -dumpmachine)/mpich" "$prefix"/lib/libmpi{fort,}.so.12 -Wl,-rpath,"$prefix/lib"
      ;;
    *) OMPI_FC=gfortran MPICH_FC=gfortran "$prefix/bin/mpif90" "$@" -Wl,-rpath,"$prefix/lib" ;;
  esac
}

# mpi4py_command LAUNCHER: prints the words that start a Python whose mpi4py uses the launcher's
# library. Debian's is built for Open MPI and conda-forge's for MPICH; each family shares one ABI.
mpi4py_command() {
  local prefix=$DLAUNCH_TEST_CACHE/$1 python=$DLAUNCH_TEST_CACHE/mpi4py/bin/python
  case $1 in
    openmpi4 | srun) echo /usr/bin/python3 ;;
    openmpi5) echo env "LD_PRELOAD=$prefix/lib/libmpi.so" /usr/bin/python3 ;;
    mpich4) echo env "LD_PRELOAD=/usr/lib/$(cc -dumpmachine)/libmpich.so" "$python" ;;
    *) echo env "LD_PRELOAD=$prefix/lib/libmpi.so" "$python" ;;
  esac
}

# tool_path apptainer|py-spy: prints the path of a tool that has a prefix of its own.
tool_path() {
  command -v "$DLAUNCH_TEST_CACHE/$1/bin/$1"
}
