# A failing MPI job tells the user at least what the bare launcher does.
# Each launcher meets a few of the cases. The full suite runs them all, FAILURE_REPEATS (50) times.

load helpers

setup() {
  common_setup
  export OMPI_MCA_mpi_yield_when_idle=1 PYTHONDONTWRITEBYTECODE=1
}

SOURCES=$ROOT/tests/differential/failing

compile_cxx() { mpi_compile "$LAUNCHER_NAME" "$@" -lstdc++; }

# use_failing_programs LAUNCHER: builds $FAIL.c, $FAIL.cpp and $FAIL.f90 for it.
use_failing_programs() {
  use_launcher "$1"
  need_command g++ gfortran
  FAIL=$DLAUNCH_BUILD/test-programs/$1/fail
  compile_once "$FAIL.c" "$SOURCES/fail.c" mpi_compile "$1"
  compile_once "$FAIL.cpp" "$SOURCES/fail.cpp" compile_cxx
  compile_once "$FAIL.f90" "$SOURCES/fail.f90" mpi_compile_fortran "$1"
}

# compare LAUNCHER LANGUAGE:WAY:HOSTS...
compare() {
  local bed=(2) cases=("${@:2}") repeats=${FAILURE_REPEATS:-3}
  use_failing_programs "$1"
  use_python mpi4py
  TIME_LIMIT=300
  if [[ ${DLAUNCH_TEST_FULL:-} == 1 ]]; then cases=() repeats=${FAILURE_REPEATS:-50} TIME_LIMIT=14400; fi
  if [[ $1 == srun ]]; then bed=(--with slurm 2 salloc --quiet -N2 --ntasks-per-node=2); fi
  on_hosts "${bed[@]}" "$ROOT/tests/differential/failures" "$1" "$LAUNCHER" "${cases[@]}" --repeats "$repeats" \
    --program "c=$FAIL.c" --program "c++=$FAIL.cpp" --program "fortran=$FAIL.f90" \
    --program "python=$(mpi4py_command "$1") -m mpi4py $SOURCES/fail.py"
  assert_success
  assert_output_contains "$repeats of $repeats right"
}

@test "failures under Open MPI 4" { compare openmpi4 c:abort:1 c:mpi-error:1 c:signal:2 fortran:error-stop:1; }
@test "failures under Open MPI 5" { compare openmpi5 c:mpi-error:2 c:exit:2 python:traceback:1; }
@test "failures under Hydra 4" { compare mpich4 c:truncate:1 c++:exception:1; }
@test "failures under Hydra 5" { compare mpich5 fortran:mpi-error:2 python:abort:1; }
@test "failures under MVAPICH" { compare mvapich c:mpi-error:1 fortran:abort:1; }
@test "failures under Intel MPI" { compare intelmpi c:mpi-error:2; }
@test "failures under srun" { compare srun c:mpi-error:2 c:signal:1; }

# Even as a batch process, Open MPI 4's mpirun garbles about one notice in a thousand, and says so.
skip_if_garbled() {
  if [[ $stderr == *ORTE_ERROR_LOG*show_help.c* ]]; then skip "mpirun has garbled the library's notice"; fi
}

# check_notice LAUNCHER STATUS PHRASE: under the variables that the caller has set, dlaunch shows the
# library's notice that mpirun shows, once. Open MPI 4's mpirun has two races. It may garble a notice,
# so it runs as a batch process, as it does under dlaunch. It may hang if it kills a rank in MPI_Init,
# so a job that fails there has one rank.
check_notice() {
  use_launcher "$1"
  use_mpi_program ring
  on_this_host chrt --batch 0 "$LAUNCHER" --allow-run-as-root --oversubscribe -n $(($2 ? 1 : 2)) "$MPI_PROGRAM"
  assert_status "$2"
  skip_if_garbled
  assert_stderr_contains "$3"
  on_this_host dlaunch --launcher "$LAUNCHER" --oversubscribe -n 2 -- "$MPI_PROGRAM"
  assert_status "$2"
  skip_if_garbled
  assert_stderr_contains "$3"
  refute_contains "$stderr" shim
}

@test "Open MPI 4's mpirun runs as a batch process, which keeps it from garbling notices" {
  use_launcher openmpi4
  on_this_host dlaunch --launcher "$LAUNCHER" -n 1 -- sh -c 'chrt -p $(ps -o ppid= -p $PPID)'
  assert_success
  assert_output_contains SCHED_BATCH
}

@test "a mistyped component is named under Open MPI 4" {
  OMPI_MCA_btl=self,tpc check_notice openmpi4 1 "Component: tpc"
}

@test "the library's warning is shown in a job that succeeds" {
  OMPI_MCA_btl_vader_backing_directory=/proc check_notice openmpi4 0 "performance degradation"
  assert_equal "$(grep -c "performance degradation" <<<"$stderr")" 1
}

@test "the library's notices are logged in launcher.err, as the ranks' output is, and only if there are any" {
  use_failing_programs openmpi4
  local job=(dlaunch --launcher "$LAUNCHER" --oversubscribe -n 2)
  umask 027
  on_this_host "${job[@]}" --set output.dir=failed --set restarts=1 -- "$FAIL.c" mpi-error
  assert_status 6
  skip_if_garbled
  assert_equal "$(grep -c 'MPI_ERR_RANK: invalid rank$' failed/*/launcher.err)" 2
  assert_equal "$(stat -c %a failed/*/{launcher.err,rank-0.out} | xargs)" "640 640"
  on_this_host "${job[@]}" --set output.dir=quiet -- true
  assert_success
  assert test -s quiet/*/summary.json
  refute test -e quiet/*/launcher.err
}

@test "a fatal MPI error is the program's failure, which restart_on: [host, launcher] does not restart" {
  local name
  for name in openmpi4 mpich4; do
    use_failing_programs $name
    on_this_host dlaunch --launcher "$LAUNCHER" --oversubscribe -n 2 --set restarts=1 \
      --set 'restart_on=[host, launcher]' -- "$FAIL.c" mpi-error
    assert_status 6
    refute_contains "$stderr" "starting the job again"
  done
}

# MPICH 5's MPI_Abort prints a notice, tells Hydra and returns. In a few runs of a hundred the program
# exits before Hydra acts. Here that order is forced: rank 0 tells Hydra once rank 1 has exited.
@test "an abort keeps its code and its rank when the program runs on to exit 0" {
  use_launcher mpich5
  cat >abort.sh <<'END'
if ((RANK == 1)); then
  echo "Abort(7) on node 1 (rank 1 in comm 0): application called MPI_Abort(MPI_COMM_WORLD, 7)" >&2
  echo $$ >aborter
  exit 0
fi
until [[ -s aborter && ! -e /proc/$(<aborter) ]]; do sleep 0.05; done
echo "cmd=abort exitcode=7" >&"$PMI_FD"
exec sleep 600
END
  on_this_host dlaunch --launcher "$LAUNCHER" --oversubscribe -n 2 -- bash abort.sh
  assert_status 7
  assert_stderr_contains "dlaunch: rank 1 ("
  assert_stderr_contains "called MPI_Abort with code 7"
}
