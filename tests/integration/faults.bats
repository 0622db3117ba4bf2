# Whatever goes wrong, the job ends, says why with the right exit code, and leaves no process.
# The regular suite has each launcher meet a few of the faults, so that together they meet all.
# With DLAUNCH_KEEP_EVENTS=FOLDER, each run's events are kept there, for tests/data/events.

load helpers

setup() {
  common_setup
  PATH=$ROOT/tests/integration/programs:$PATH
}

declare -gA STATUS=(
  [exit]=7 [crash]=139 [kill-rank]=137 [abort]=9 [no-finalize]=125 [kill-shim]=125 [kill-relay]=125
  [kill-daemon]=125 [kill-launcher]=125 [kill-dlaunch]=137 [cut-off]=125
)
victim="dlaunch: rank 3 \(node1, local rank 1\)"
declare -gA MESSAGE=(
  [exit]="$victim exited with code 7 after .*dlaunch stopped the other 3 ranks.*these are my last words"
  [crash]="$victim was killed by signal 11 \(SIGSEGV\)"
  [kill-rank]="$victim was killed by signal 9 \(SIGKILL\)"
  [abort]="$victim called MPI_Abort.*these are my last words"
  [no-finalize]="$victim exited with code 0 after [^,]*, but (apparently )?without MPI_Finalize"
  [kill-shim]="dlaunch: dlaunch-shim, the parent process of rank 3 \(node1, local rank 1\), was killed"
  [kill-relay]="dlaunch-relay, dlaunch's helper process on node1, ended unexpectedly"
  [kill-daemon]="dlaunch: the launcher('s daemon on node1 ended| mpirun.* exited.*node1)"
  [kill-launcher]="dlaunch: the launcher .* was killed by signal 9"
  [kill-dlaunch]=".*"
  [cut-off]="dlaunch: lost host node1"
)
PLAIN_FAULTS=(exit crash kill-rank kill-shim kill-relay kill-daemon kill-launcher kill-dlaunch cut-off)

# survive PROGRAM FAULT...
survive() {
  local fault scheduler=() allocation=()
  if [[ $LAUNCHER_NAME == srun ]]; then
    scheduler=(--with slurm)
    allocation=(salloc --quiet -N2 --ntasks-per-node=2)
  fi
  for fault in "${@:2}"; do
    on_hosts "${scheduler[@]}" 2 "${allocation[@]}" inject "$fault" dlaunch --launcher "$LAUNCHER" \
      -H node0:2,node1:2 --set host_timeout=3 --set output.dir=logs -- "$1"
    assert_status "${STATUS[$fault]}"
    assert_matches "$stderr" "${MESSAGE[$fault]}"
    if [[ ${DLAUNCH_KEEP_EVENTS:-} && $fault != kill-dlaunch ]]; then
      cp logs/*/events.jsonl "$DLAUNCH_KEEP_EVENTS/$LAUNCHER_NAME+${1##*/}+$fault.jsonl"
    fi
    rm -r logs
  done
}

# check LAUNCHER "MPI FAULTS" "OTHER FAULTS"
check() {
  local mpi_faults other_faults
  read -ra mpi_faults <<<"$2"
  read -ra other_faults <<<"$3"
  if [[ ${DLAUNCH_TEST_FULL:-} == 1 ]]; then
    mpi_faults=("${!STATUS[@]}")
    other_faults=("${PLAIN_FAULTS[@]}")
  fi
  use_launcher "$1"
  use_mpi_program victim
  survive "$MPI_PROGRAM" "${mpi_faults[@]}"
  survive victim.sh "${other_faults[@]}"
}

@test "faults under Open MPI 4" { check openmpi4 "abort no-finalize" "exit kill-launcher kill-daemon"; }
@test "faults under Open MPI 5" { check openmpi5 "crash no-finalize" "kill-daemon kill-dlaunch"; }
@test "faults under Hydra 4" { check mpich4 "abort no-finalize" "exit kill-shim kill-daemon"; }
@test "faults under Hydra 5" { check mpich5 "kill-rank" "cut-off kill-relay kill-dlaunch"; }
@test "faults under MVAPICH" { check mvapich "exit" "crash"; }
@test "faults under Intel MPI" { check intelmpi "abort" "crash kill-daemon"; }
@test "faults under srun" { check srun "abort" "exit"; }

@test "children that outlive a successful rank neither hold up the job nor survive it" {
  use_launcher mpich4
  on_hosts 2 dlaunch --launcher "$LAUNCHER" -H node0:1,node1:1 -- sh -c 'sleep 1000 & setsid sleep 1000 &'
  assert_success
  assert_stderr_contains "rank 0 exited while processes that it had started were still running"
}

@test "a child that leaves a stopped rank's group does not use up the grace" {
  cat >job.yaml <<'YAML'
ranks: 2
grace: 1h
command: |
  if [ $RANK = 1 ]; then until [ -e ready ]; do sleep 0.05; done; exit 7; fi
  (trap '' TERM; touch ready; while kill -0 $$; do sleep 0.05; done; sleep 0.2; exec setsid sleep 1000) &
  wait
YAML
  on_this_host dlaunch job.yaml
  assert_status 7
}

@test "a host that stays silent is named when start_timeout runs out" {
  use_launcher mpich4
  printf '#!/bin/sh\n[ "$(hostname)" != node2 ] || exec tail -f /dev/null --pid=$PPID\nexec "%s"\n' \
    "$DLAUNCH_BUILD/dlaunch-shim" >shim
  chmod +x shim
  on_hosts 3 dlaunch --launcher "$LAUNCHER" -H 'node[0-2]:1' --set launcher.shim=./shim \
    --set start_timeout=4 -- touch started
  assert_status 125
  assert_matches "$stderr" "^dlaunch: the job did not start on node2 within the start_timeout of 4 s"
  refute test -e started
}

@test "a launcher that never returns is ended, and the ranks' success stands" {
  use_launcher mpich4
  printf '#!/bin/sh\n[ "$1" != --version ] || exec %s "$1"\ntrap "" TERM\n%s "$@"\nsleep 1000\n' \
    "$LAUNCHER" "$LAUNCHER" >stubborn
  chmod +x stubborn
  on_this_host dlaunch --launcher ./stubborn -n 1 -- echo hello
  assert_success
  assert_output hello
  assert_no_stderr
}

@test "a launcher that exits 0 having started nothing is a failure" {
  use_launcher mpich4
  printf '#!/bin/sh\n[ "$1" != --version ] || exec %s "$1"\necho "nothing to do"\n' "$LAUNCHER" >idle
  chmod +x idle
  on_this_host dlaunch --launcher ./idle -n 1 -- true
  assert_status 125
  assert_stderr_contains "nothing to do"
}

@test "restarts run the whole job again, with the count, a fresh port and the same input" {
  use_launcher mpich4
  echo input >input
  on_hosts 2 dlaunch --launcher "$LAUNCHER" -H node0:1,node1:1 --set restarts=3 -- sh -c '
    [ $RANK = 1 ] || echo $DLAUNCH_RESTART_COUNT $TORCHELASTIC_RESTART_COUNT $(cat) $MASTER_PORT
    [ $RANK = 1 ] || [ $DLAUNCH_RESTART_COUNT = 2 ]' <input
  assert_success
  assert_equal "$(cut -d' ' -f1-3 <<<"$output")" $'0 0 input\n1 1 input\n2 2 input'
  assert_equal "$(cut -d' ' -f4 <<<"$output" | sort -u | wc -l)" 3
  assert_stderr_contains "restart 2 of 3"
}

@test "when the restarts are used up, the last failure gives the exit code" {
  use_launcher mpich4
  on_this_host dlaunch --launcher "$LAUNCHER" -n 1 --set restarts=1 -- sh -c 'exit $((3 + DLAUNCH_RESTART_COUNT))'
  assert_status 4
}

@test "a missing command and a timeout are not restarted" {
  use_launcher mpich4
  on_this_host dlaunch --launcher "$LAUNCHER" -n 1 --set restarts=2 -- no-such-program
  assert_status 127
  refute_contains "$stderr" restart
  on_this_host dlaunch --launcher "$LAUNCHER" -n 1 --set restarts=2 --timeout 1s -- sleep 1000
  assert_status 124
  assert_stderr_contains "timeout of 1 s"
  refute_contains "$stderr" restart
}

@test "daemons are stopped when the others finish, and one that fails first fails the job" {
  use_launcher mpich4
  echo 'roles: {main: {ranks: 1, command: "true"}, helper: {ranks: 1, daemon: true, command: sleep 1000}}' >job.yaml
  on_this_host dlaunch job.yaml --launcher "$LAUNCHER" --oversubscribe
  assert_success
  echo 'roles: {main: {ranks: 1, command: sleep 1000}, helper: {ranks: 1, daemon: true, command: exit 5}}' >job.yaml
  on_this_host dlaunch job.yaml --launcher "$LAUNCHER" --oversubscribe
  assert_status 5
  assert_stderr_contains "rank 1 (helper on"
}

@test "a job that has used up a piped input is not restarted on the rest of it" {
  use_launcher mpich4
  on_this_host sh -c 'seq 100000 | "$@"' sh dlaunch --launcher "$LAUNCHER" -n 1 --set restarts=1 -- \
    sh -c 'read -r line; echo $line; exit 3'
  assert_status 3
  assert_output 1
  assert_stderr_contains "stdin cannot be read again"
}

@test "a script with CRLF line ends is refused before anything starts" {
  use_launcher mpich4
  printf '#!/bin/sh\r\ntrue\r\n' >script
  chmod +x script
  on_this_host dlaunch --launcher "$LAUNCHER" -n 1 -- ./script
  assert_status 126
  assert_matches "$stderr" "^dlaunch: cannot run ./script: its lines end in CRLF"
}
