# mpi4py's own test suite, with dlaunch as its mpiexec. It runs on request: DLAUNCH_TEST_MPI4PY
# names a folder of mpi4py's source, such as `apt-get source mpi4py` unpacks.

load helpers
setup() {
  common_setup
  [[ -d ${DLAUNCH_TEST_MPI4PY:-} ]] || skip "set DLAUNCH_TEST_MPI4PY to a folder of mpi4py's source"
  export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
  export OMPI_MCA_rmaps_base_oversubscribe=1 PYTHONDONTWRITEBYTECODE=1
  TIME_LIMIT=900
}

# The ranks' counts of tests. The bare launcher mixes the ranks' lines, so only phrases are compared.
verdicts() { grep -oE 'Ran [0-9]+ tests|(skipped|failures|errors)=[0-9]+' <<<"$stderr" | sort -u | xargs; }

# check_suite LAUNCHER PYTHON [OPTION...]: a suite fits only the version of mpi4py that it came with.
check_suite() {
  use_launcher "$1"
  need_command "$2"
  local version ranks bare
  version=$("$2" -c 'import mpi4py; print(mpi4py.__version__)')
  grep -q "^__version__ = .$version.$" "$DLAUNCH_TEST_MPI4PY/src/mpi4py/__init__.py" ||
    skip "needs the source of mpi4py $version"
  # As in an activated environment. conda-forge's mpi4py does not show which MPI it will load.
  PATH=${LAUNCHER%/*}:$PATH
  local suite=("$2" "$DLAUNCH_TEST_MPI4PY/test/runtests.py" --no-builddir "${@:3}")
  for ranks in 1 2; do
    on_this_host "$LAUNCHER" -n $ranks "${suite[@]}"
    bare="$status $(verdicts)"
    assert_contains "$bare" Ran
    on_this_host "$DLAUNCH_BUILD/dlaunch" -n $ranks "${suite[@]}"
    echo "# -n $ranks: mpiexec $bare; dlaunch $status $(verdicts)" >&3
    assert_equal "$status $(verdicts)" "$bare"
  done
}

# The tests of MPI_Comm_spawn hang under Open MPI 4's own mpirun.
@test "Debian's mpi4py, on Open MPI" { check_suite openmpi4 /usr/bin/python3 --exclude spawn; }

@test "conda-forge's mpi4py, on MPICH" { check_suite mpich5 "$DLAUNCH_TEST_CACHE/mpi4py/bin/python"; }
