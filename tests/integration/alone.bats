# The shim with no front-end: under every mpirun and srun, and with no launcher.

load helpers
load helpers/bare
setup() { common_setup; }

check_mpi_program() {
  bare "$1"
  use_mpi_program identity
  on_hosts "${BED[@]}" "${BARE[@]}" "$MPI_PROGRAM"
  assert_success
  # A bare launcher mixes the ranks' lines.
  assert_equal "$(grep -o '[0-3] node[01]' <<<"$output" | sort | xargs)" "0 node0 1 node1 2 node0 3 node1"
}

@test "the variables agree with Open MPI 4" { check_mpi_program openmpi4; }
@test "the variables agree with Open MPI 5" { check_mpi_program openmpi5; }
@test "the variables agree with Hydra 4" { check_mpi_program mpich4; }
@test "the variables agree with Hydra 5" { check_mpi_program mpich5; }
@test "the variables agree with MVAPICH" { check_mpi_program mvapich; }
@test "the variables agree with Intel MPI" { check_mpi_program intelmpi; }
@test "the variables agree with srun --mpi=pmix" { check_mpi_program srun-pmix; }

@test "where Open MPI 4 would mislead it, an MPI program is refused, and another one warned" {
  use_launcher openmpi4
  use_mpi_program identity
  local elsewhere=("$LAUNCHER" --allow-run-as-root -H "node1:1,node2:2" -n 3 "$DLAUNCH_BUILD/dlaunch-shim")
  on_hosts 3 "${elsewhere[@]}" "$MPI_PROGRAM"
  assert_status 125
  assert_stderr_contains "would give MPI a wrong list of the ranks on node1"
  on_hosts 3 "${elsewhere[@]}" printenv LOCAL_WORLD_SIZE
  assert_success
  assert_sorted_output 1 2 2
  assert_stderr_contains "warning: with dlaunch-shim alone"
}

@test "an Open MPI program under Hydra is stopped before it runs as so many jobs of one rank" {
  use_launcher openmpi4
  use_mpi_program identity
  bare mpich4
  on_hosts 2 "${BARE[@]}" sh -c "$MPI_PROGRAM; true"
  assert_status 2
  assert_stderr_contains "which cannot join this launcher's job"
}

# As when Hydra's proxy has left already, because another rank was refused first.
@test "a refused program is ended even if nobody reads the refusal" {
  use_launcher openmpi4
  use_mpi_program identity
  use_launcher mpich4
  on_this_host "$LAUNCHER" -n 2 bash -c 'exec 2> >(true); wait $!; exec "$@"' - \
    dlaunch-shim sh -c "$MPI_PROGRAM; true"
  assert_status 2
}

@test "a plain program ends well, and a failing rank's code is the job's, under every mpirun" {
  for launcher in openmpi5 mpich4 mpich5 intelmpi; do
    bare $launcher
    on_hosts 2 "${BARE[@]}" printenv LOCAL_RANK
    assert_success
    assert_sorted_output 0 0 1 1
    on_hosts 2 "${BARE[@]}" sh -c '[ $RANK = 3 ] && exit 7; sleep 100; true'
    assert_status 7
  done
}

# This forces the order that a busy host gives by chance. The program suspends mpiexec and its proxy,
# writes, and fails. The proxy goes on once the shim waits or has exited, and mpiexec once the proxy
# has exited. Intel MPI is left out, since its mpiexec dies of a CONT that comes so late.
@test "a failing program's last output is shown, even if Hydra is slow to read it" {
  cat >steps <<'SCRIPT'
await() { until "$@"; do sleep 0.01; done; }
has_state() { ps -o state= "$2" | grep -q "$1"; }
parent_of() { ps -o ppid= "$1" | xargs; }
is_idle() { ! pgrep -P "$1" >/dev/null && ! has_state '[RD]' "$1"; }
case $1 in
  launch)
    "$2" -n 1 dlaunch-shim sh steps program &
    await test -s processes && read -r shim proxy <processes
    await is_idle $shim && kill -CONT $proxy
    await has_state Z $proxy && kill -CONT $! && wait $! ;;
  program)
    shim=$(parent_of $PPID) && proxy=$(parent_of $shim) && mpiexec=$(parent_of $proxy)
    kill -STOP $proxy $mpiexec && await has_state T $proxy && await has_state T $mpiexec
    echo result; echo reason >&2; echo $shim $proxy >processes; exit 7 ;;
esac
SCRIPT
  for launcher in mpich4 mpich5 mvapich; do
    use_launcher $launcher
    rm -f processes
    on_this_host sh steps launch "$LAUNCHER"
    assert_status 7
    assert_output result
    assert_stderr_contains reason
  done
}

@test "a filter behind the shim gets to show a failing program's output" {
  use_launcher mpich5
  on_this_host "$LAUNCHER" -n 1 sh -c 'dlaunch-shim sh -c "echo reason; exit 7" | tac | tac | tac'
  assert_status 7
  assert_output reason
  on_this_host "$LAUNCHER" -n 1 bash -c 'exec dlaunch-shim sh -c "echo reason; exit 7" > >(tac | tac | tac)'
  assert_status 7
  assert_output reason
}

@test "a failing program ends the job, even if its output is never read" {
  use_launcher mpich5
  on_this_host "$LAUNCHER" -n 1 sh -c 'dlaunch-shim sh -c "echo unread; exit 7" | sleep 600'
  assert_status 7
  on_this_host "$LAUNCHER" -n 1 bash -c '
    exec dlaunch-shim sh -c "echo unread; exit 7" > >(exec setpriv --pdeathsig KILL sleep 600)'
  assert_status 7
}

@test "srun's arbitrary order is followed, with rank 0 on the last host" {
  use_launcher srun
  printf '%s\n' node2 node0 node2 node1 >order
  SLURM_HOSTFILE=order on_hosts --with slurm 3 srun -m arbitrary -n 4 dlaunch-shim \
    sh -c 'echo $RANK $LOCAL_RANK $NODE_RANK $DLAUNCH_HOSTS $(getent hosts $MASTER_ADDR | xargs -n 1 | sed -n 2p)'
  assert_success
  assert_sorted_output "0 0 0 node[2,0-1] node2" "1 0 1 node[2,0-1] node2" \
    "2 1 0 node[2,0-1] node2" "3 0 2 node[2,0-1] node2"
}

@test "a host that Hydra takes for two nodes is one" {
  use_launcher mpich4
  on_hosts 2 "$LAUNCHER" -hosts node0,node1,node0 -n 3 dlaunch-shim \
    sh -c 'echo $RANK $LOCAL_RANK $NODE_RANK $DLAUNCH_HOSTS'
  assert_success
  assert_sorted_output "0 0 0 node[0-1]" "1 0 1 node[0-1]" "2 1 0 node[0-1]"
}

@test "a platform's MASTER_ADDR and MASTER_PORT are kept, and its stale identity is not" {
  bare mpich5
  MASTER_ADDR=node0 MASTER_PORT=6105 RANK=9 TF_CONFIG=stale DLAUNCH_FRAMEWORKS=torch \
    on_hosts 2 "${BARE[@]}" sh -c 'echo $RANK $MASTER_ADDR $MASTER_PORT ${TF_CONFIG-none}'
  assert_success
  assert_sorted_output {0..3}" node0 6105 none"
  assert_no_stderr
}

@test "a MASTER_ADDR left over from a run on one host draws a warning" {
  bare mpich5
  MASTER_ADDR=localhost on_hosts 2 "${BARE[@]}" true
  assert_success
  assert_stderr_contains "MASTER_ADDR is localhost, which the ranks on other hosts cannot reach"
}

@test "the ranks meet over IPv6" {
  bare openmpi5
  on_hosts --ipv6 2 "${BARE[@]}" sh -c 'echo $TF_CONFIG | jq -M --arg start "[$MASTER_ADDR]:" ".cluster.worker[.task.index] | startswith(\$start)"'
  assert_success
  assert_sorted_output true true false false
}

@test "two jobs at once on the same hosts get ports of their own" {
  bare mpich5
  on_hosts 2 sh -c '"$@" & "$@"; wait' - "${BARE[@]}" sh -c '
    touch "$DLAUNCH_JOB_ID"; until [ $(ls | wc -l) = 2 ]; do sleep 0.05; done
    echo $MASTER_PORT; echo $TF_CONFIG | jq -r ".cluster.worker[.task.index]"'
  assert_success
  assert_equal "$(sort <<<"$output" | uniq -c | awk '{ print $1 }' | sort | xargs)" "1 1 1 1 1 1 1 1 4 4"
}

# The shim is the program's grandparent.
@test "after a signal, a program may take its time under a shell that does not" {
  use_launcher mpich5
  cat >saver <<'SCRIPT'
trap 'sleep 0.3; echo saved; exit' TERM
kill -TERM "$1"
while :; do sleep 0.05; done
SCRIPT
  on_this_host "$LAUNCHER" -n 1 dlaunch-shim sh -c 'sh saver $(ps -o ppid= $PPID) >result; true'
  assert_status 143
  assert_equal "$(<result)" saved
}

@test "a program is still ended by a broken pipe" {
  use_launcher mpich5
  on_this_host "$LAUNCHER" -n 1 dlaunch-shim bash -c 'yes | true; echo "${PIPESTATUS[0]}"'
  assert_output 141
}

@test "a killed shim leaves none of its program's children" {
  use_launcher mpich5
  on_this_host "$LAUNCHER" -n 2 dlaunch-shim sh -c 'sleep 100 & [ $RANK = 0 ] && kill -KILL $(ps -o ppid= $PPID); wait'
  refute test "$status" = 0
}

@test "a rank that never comes is named" {
  use_launcher srun
  on_hosts --with slurm 1 srun -n 2 sh -c '[ $SLURM_PROCID = 1 ] || dlaunch-shim --start-timeout 200ms true'
  assert_status 125
  assert_stderr_contains "only 1 of 2 ranks reached node0 in time; the first one missing is rank 1"
}

@test "with no launcher it is rank 0 of 1, even in a batch script" {
  SLURM_PROCID=0 SLURM_NTASKS=8 on_this_host dlaunch-shim --frameworks=jax -- \
    sh -c 'echo $RANK $WORLD_SIZE ${JAX_COORDINATOR_ADDRESS%:*}; cat; exit 3' <<<input
  assert_status 3
  assert_output "0 1 127.0.0.1" input
  assert_no_stderr
}

@test "with no launcher, it says that it overrules another starter's WORLD_SIZE" {
  RANK=3 WORLD_SIZE=8 on_this_host dlaunch-shim printenv WORLD_SIZE
  assert_output 1
  assert_stderr_contains "WORLD_SIZE is 8, but no mpirun or srun started dlaunch-shim"
}

@test "a launcher whose job map cannot be read is not taken for none" {
  use_launcher mpich5
  on_this_host "$LAUNCHER" -pmi-port -n 2 dlaunch-shim echo started
  assert_status 125
  assert_output
  assert_stderr_contains "the launcher offers no job map"
}

@test "Hydra's ranks do not take the Slurm step of their proxy for their own" {
  use_launcher mpich5
  on_hosts --with slurm 2 salloc -Q -w node1 -n 2 "$LAUNCHER" -n 2 sh -c 'unset PMI_FD; dlaunch-shim echo started'
  refute test "$status" = 0
  refute_contains "$output" started
  assert_stderr_contains "the launcher offers no job map"
}

# The loader stops at the first file of the right name, so an empty one hides the host's library.
hide_pmix_from_loader() {
  mkdir hidden
  touch hidden/libpmix.so.2
  HIDDEN=LD_LIBRARY_PATH=$PWD/hidden
}

@test "where the loader finds no PMIx, the shim uses Open MPI's own, or Slurm's variables" {
  hide_pmix_from_loader
  for name in openmpi4 openmpi5 srun-pmix; do
    bare $name
    use_mpi_program identity
    cp "$MPI_PROGRAM" .
    on_hosts --user "${BED[@]}" "${BARE[@]:0:${#BARE[@]}-1}" \
      env "$HIDDEN" "$BATS_TEST_TMPDIR/bin/dlaunch-shim" env -u LD_LIBRARY_PATH ./identity
    assert_success
    assert_equal "$(grep -o '[0-3] node[01]' <<<"$output" | sort | xargs)" "0 node0 1 node1 2 node0 3 node1"
  done
}

@test "the shim uses a PMIx that is preloaded, and none that only a wrapper has" {
  use_launcher openmpi5
  local other=$DLAUNCH_TEST_CACHE/openmpi5/lib/libpmix.so.2
  use_launcher openmpi4
  local line=(on_this_host "$LAUNCHER" --allow-run-as-root -n 1)
  local show=(dlaunch-shim sh -c 'grep -o "/.*/libpmix.so" /proc/$PPID/maps | sort -u')
  "${line[@]}" env "LD_PRELOAD=$other" "ASAN_OPTIONS=${ASAN_OPTIONS:-}:verify_asan_link_order=0" "${show[@]}"
  assert_success
  assert_output "${other%.2}"
  "${line[@]}" python3 -c 'import ctypes, subprocess, sys; ctypes.CDLL(sys.argv[1]); sys.exit(subprocess.call(sys.argv[2:]))' \
    "$other" "${show[@]}"
  assert_success
  assert_matches "$output" '^/usr/lib/[^ ]*/libpmix.so$'
}

@test "with no PMIx library anywhere, the shim says what it lacks" {
  hide_pmix_from_loader
  on_this_host env "$HIDDEN" PMIX_NAMESPACE=job PMIX_RANK=0 dlaunch-shim touch started
  assert_status 125
  assert_stderr_contains "no PMIx library can be loaded"
  refute test -e started
}

@test "mistakes on the command line get one message" {
  on_this_host dlaunch-shim
  assert_status 2
  on_this_host dlaunch-shim --frameworks keras true
  assert_status 2
  assert_stderr_contains 'unknown framework "keras"'
  MASTER_PORT=http on_this_host dlaunch-shim true
  assert_status 2
  on_this_host dlaunch-shim no-such-program
  assert_status 127
  on_this_host dlaunch-shim --help
  assert_success
  assert_output_contains "tensorflow (default)"
}

start_100_times() {
  full_suite_only
  bare "$1"
  use_mpi_program identity
  TIME_LIMIT=900 on_hosts 2 sh -ec 'for _ in $(seq 100); do "$@"; done' - "${BARE[@]}" "$MPI_PROGRAM"
  assert_success
  assert_equal "$(grep -o node <<<"$output" | wc -l)" 400
}

@test "an MPI program starts 100 times in a row under Open MPI 4" { start_100_times openmpi4; }
@test "an MPI program starts 100 times in a row under Open MPI 5" { start_100_times openmpi5; }
