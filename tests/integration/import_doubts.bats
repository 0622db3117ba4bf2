# What import warns of on a typed line, and what it lets pass.

load helpers
setup() {
  common_setup
  unset OMP_NUM_THREADS
}

# import_on MACHINE DIALECT 'LINE'
import_on() {
  local words
  read -ra words <<<"$3"
  on_this_host dlaunch import --topology "$1" --from "$2" -- "${words[@]}" app
  assert_success
}

@test "a line that import has no model of is told to take dlaunch in front" {
  local case
  for case in "openmpi4/mpirun -n 2 --cpu-set 1,4-5" "openmpi4/mpirun -n 2 --map-by socket:span" \
    "openmpi4/mpirun -n 4 --rank-by socket" "mpich/mpiexec -hosts a,b -n 2 -rankmap 1,0" \
    "intelmpi/I_MPI_PIN_ORDER=scatter mpiexec -n 4" "intelmpi/I_MPI_PIN_DOMAIN=2:compact mpiexec -n 4" \
    "intelmpi/I_MPI_PIN_PROCESSOR_LIST=1,5 mpiexec -n 2" "intelmpi/I_MPI_PIN_DOMAIN=[0x1,0x6] mpiexec -n 2"; do
    import_on "package:2 numa:2 core:2 pu:1" "${case%%/*}" "${case#*/}"
    assert_stderr_contains "put dlaunch in front"
  done
}

@test "options that change nothing for the ranks draw no warning" {
  local case
  for case in "openmpi4/mpirun -v --report-bindings --display-map --mca hwloc_base_report_bindings 1" \
    "openmpi5/mpirun --display map --mca orte_base_help_aggregate 0" "mpich/mpiexec -verbose" \
    "intelmpi/I_MPI_PIN=off mpiexec -print-rank-map -bind-to core"; do
    import_on "package:2 core:2 pu:1" "${case%%/*}" "${case#*/} -n 2"
    assert_no_stderr
  done
  assert_output_contains "# -bind-to core is left out: Intel MPI ignores it too."
}

@test "under --export=ALL a variable that is set keeps its value, as under srun" {
  local line=(srun -n1 "--export=A=line,B=line,ALL" printenv A B)
  export A=caller
  on_hosts --with slurm 1 sh -ec '"$@"; dlaunch import -- "$@" >job.yaml; dlaunch job.yaml' - "${line[@]}"
  assert_success
  assert_output caller line caller line
}

@test "only the srun that lets other tasks go on after a failure draws a warning" {
  import_on "package:2 core:2 pu:1" srun "srun -N1 -n2 --exclusive -K0"
  assert_stderr_contains "stops its other ranks"
  local option
  for option in -K -K1 --kill-on-bad-exit --kill-on-bad-exit=1 --wait=60; do
    import_on "package:2 core:2 pu:1" srun "srun -N1 -n2 --exclusive $option"
    assert_no_stderr
  done
}

@test "an uneven machine is warned of only where ranks are bound on it" {
  cp "$ROOT/tests/data/uneven-cores.xml" uneven.xml
  import_on uneven.xml mpich "mpiexec -n 2 -bind-to core"
  assert_stderr_contains "binding is checked only where"
  import_on uneven.xml mpich "mpiexec -n 2"
  assert_no_stderr
  HWLOC_XMLFILE=uneven.xml on_this_host dlaunch import --from mpich -- mpiexec -hosts a,b -n 2 -bind-to core app
  assert_no_stderr
  assert_output_contains "# The binding is right on common machines."
}
