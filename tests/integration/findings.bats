# bats file_tags=alone
# Faults that are planted in real programs, and what dlaunch report finds. Any other busy process on
# the machine is a fault that it would rightly find too, so this file runs alone.

load helpers

setup() {
  common_setup
  export RUNS_ALONE=1
  (($(nproc) >= 2)) || missing "needs two CPUs"
  use_launcher openmpi4
  use_mpi_program planted
  is_machine_idle || skip "needs an idle machine"
}

busy_ticks() { awk '$1 == "cpu" { print $2 + $3 + $4 + $9 }' /proc/stat; }

# Other processes use less than a fifth of one CPU. A tick is a hundredth of a second.
is_machine_idle() {
  local before
  before=$(busy_ticks)
  sleep 0.5
  (($(busy_ticks) - before < 10))
}

# plant RANKS CORES_EACH ARGUMENT...: runs programs/planted.c, which has its arguments.
plant() {
  on_this_host dlaunch --launcher "$LAUNCHER" -n "$1" --cpus-per-rank "$2" -- "$MPI_PROGRAM" "${@:3}"
  assert_success
}

# assert_findings "KIND RANKS"...
assert_findings() {
  on_this_host dlaunch report --format json
  assert_equal "$(jq -r '.findings[] | .kind + " " + .ranks' <<<"$output")" "$(printf '%s\n' "$@")"
  on_this_host dlaunch report
}

# The shares of waiting rest on samples. In a run this short they can be off by 6 percentage points.
# That can hide 20% more work, most often under Open MPI 5, which sleeps for a second as it starts.
@test "a rank with 50% more work is named under every mpirun" {
  for name in "${MPIRUNS[@]}"; do
    use_launcher "$name"
    use_mpi_program planted
    plant 2 1 3 1 slow 50
    assert_findings "slow_rank 1"
    assert_matches "$output" 'rank 1 \(.*\) holds up the job: the other ranks wait in MPI [0-9]+% of the time, while it waits only [0-9]+%'
  done
}

@test "in a longer run, a rank with 20% more work is named" {
  plant 2 1 10 1 slow 20
  assert_findings "slow_rank 1"
}

@test "an ordinary user finds a slow rank on another host, under srun and over TCP, while the job runs" {
  cp "$MPI_PROGRAM" planted
  cat >scene <<'SCRIPT'
dlaunch --launcher srun -n 2 --map-by node --bind-to none -- ./planted 60 1 slow 50 2>/dev/null &
until dlaunch report --format json 2>/dev/null | jq '.running and .seconds > 4' | grep -q true; do sleep 0.5; done
dlaunch report
dlaunch stop
wait
SCRIPT
  on_hosts --with slurm --user 2 salloc --quiet -N2 -n2 bash scene
  assert_contains "$output" "rank 1 (node1) holds up the job"
  assert_contains "$output" "so far"
}

# Real work takes longer on a core that a virtual machine shares, so this fault is larger than the benchmark's.
@test "a slow rank is named in PyTorch with gloo, whose ranks sleep as they wait" {
  use_python torch
  on_this_host dlaunch --launcher "$LAUNCHER" -n 2 --cpus-per-rank 1 -- "$PYTHON" "$ROOT/tests/integration/programs/planted.py" 50 0 60
  assert_success
  assert_findings "slow_rank 0"
  assert_contains "$output" "the other ranks wait in collectives"
}

@test "a healthy run has no finding, and prints nothing" {
  plant 2 1 10.2
  assert_equal "$stderr" ""
  assert_findings
  assert_contains "$output" "No findings."
}

@test "one thread on two cores ends a run of 10 s with one line, and a shorter run with none" {
  plant 1 2 2.5
  assert_equal "$stderr" ""
  assert_findings "idle_cpus 0"
  plant 1 2 10.2
  assert_matches "$stderr" '^dlaunch: rank 0 \([^)]*\) uses 1.0 of its 2 cores, with 1 busy thread; see dlaunch report [0-9a-f]{12}$'
  on_this_host dlaunch report "${stderr##* }"
  assert_contains "$output" "set placement.cpus_per_rank to 1"
}

@test "each way of crowding a rank's cores is told by its cause" {
  plant 2 1 2.5 1 threads 4
  assert_findings "crowded_cpus 1"
  assert_contains "$output" "4 busy threads share 1 core"

  plant 1 2 2.5 0 rebind 2
  assert_findings "crowded_cpus 0"
  assert_contains "$output" "2 busy threads are bound to 1 of the rank's"

  on_this_host bash -c 'taskset -c 1 sh -c "while :; do :; done" & "$@"; kill $!; wait' - \
    dlaunch --launcher "$LAUNCHER" -n 2 --set 'placement.cpus=["0", "1"]' -- "$MPI_PROGRAM" 3
  assert_findings "crowded_cpus 1"
  assert_contains "$output" "another process runs on the same CPUs"
}

@test "time in writes is found, whether it goes to the disk or to the page cache" {
  for fault in sync write; do
    plant 2 1 3 1 "$fault" 9
    assert_findings "io_wait 1"
  done
}

@test "a short burst of processes is no crowding, and reading a device is no I/O" {
  on_this_host dlaunch --launcher "$LAUNCHER" -n 1 --cpus-per-rank 1 -- sh -c \
    'for _ in $(seq 30); do timeout 0.3 sh -c "while :; do :; done" & done; wait; timeout 3.5 cat /dev/urandom >/dev/null || :'
  assert_success
  assert_findings
}

@test "shared memory counts for each rank that has its own" {
  on_this_host dlaunch --launcher "$LAUNCHER" -n 2 --set batch.memory=450M -- python3 -c \
    'import mmap, time; pages = mmap.mmap(-1, 200 << 20); pages[::4096] = bytes(51200); time.sleep(1.5)'
  assert_findings "memory 0-1"
  assert_contains "$output" "came near the memory limit"
}

@test "memory that grows in a program's first seconds is no leak" {
  plant 2 1 5 0 leak 20
  assert_findings
}
