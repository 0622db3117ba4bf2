# MPI_Comm_spawn: the launcher starts the children, and dlaunch shows their output and their end.

load helpers
setup() {
  common_setup
  export UCX_LOG_LEVEL=error # it would warn on stdout
}

# spawn LAUNCHER [ARG...]
spawn() {
  use_launcher "$1"
  use_mpi_program spawner
  on_hosts 2 dlaunch --launcher "$LAUNCHER" -H node0:2,node1:2 -n 2 "${flags[@]}" -- "$MPI_PROGRAM" "${@:2}"
}

# Open MPI 5.0's mpirun corrupts its heap in a spawn, and often crashes on its way out, with or without dlaunch.
# The message differs by whether the parents had exited by then.
assert_spawn_succeeded() {
  [[ $LAUNCHER_NAME == openmpi5 && $stderr =~ "the launcher "("was killed by "|"mpirun was killed by signal "[0-9]+" (")SIG(ABRT|SEGV) ]] ||
    assert_success
}

assert_children_ran() {
  assert_spawn_succeeded
  assert_sorted_output "child "{0..2} "$@"
  assert_equal "$(grep -c '^stderr of child' <<<"$stderr")" 3
}

@test "children run, and their output is shown" {
  for name in openmpi4 openmpi5 mpich5 intelmpi; do
    spawn $name
    assert_children_ran
  done
}

@test "children run beside ranks that hold every CPU of one host" {
  for name in openmpi4 openmpi5; do
    use_launcher $name
    use_mpi_program spawner
    on_hosts 1 dlaunch --launcher "$LAUNCHER" -n 1 --set placement.cpus_per_rank=auto -- "$MPI_PROGRAM"
    assert_children_ran
  done
}

@test "under Hydra, children have the caller's variables on every host" {
  TEXT=" inherits" spawn mpich5
  assert_success
  assert_sorted_output "child "{0..2}" inherits"
}

@test "children that outlive their parents are waited for, and their failure is the job's" {
  spawn openmpi4 'sleep 3; echo late'
  assert_children_ran late late late
  spawn openmpi4 'sleep 1; exit 7'
  assert_status 7
  assert_stderr_contains "MPI_Comm_spawn"
  flags=(--set timeout=6)
  spawn openmpi4 'exec sleep 100'
  assert_status 124
}

@test "a spawn that dlaunch could not foresee works under Open MPI 4, and says what to do under 5" {
  local job=(dlaunch -n 1 --set placement.cpus_per_rank=auto)
  use_launcher openmpi4
  use_mpi_program spawner
  on_hosts 1 env HIDDEN="$MPI_PROGRAM" "${job[@]}" --launcher "$LAUNCHER" -- sh -c '$HIDDEN'
  assert_success
  assert_sorted_output "child "{0..2}

  use_launcher openmpi5
  use_mpi_program spawner
  on_hosts 1 env HIDDEN="$MPI_PROGRAM" "${job[@]}" --launcher "$LAUNCHER" -- sh -c '$HIDDEN'
  assert_status 125
  assert_stderr_contains "placement.bind_to: none"
  on_hosts 1 env HIDDEN="$MPI_PROGRAM" dlaunch -n 1 --bind-to none --launcher "$LAUNCHER" -- sh -c '$HIDDEN'
  assert_spawn_succeeded
  assert_sorted_output "child "{0..2}
}

@test "Open MPI's notice of a lost host does not pass for a child's output" {
  use_launcher openmpi5
  # The ssh to node1 ends once the ranks run.
  printf '%s\n' '#!/bin/sh' 'ssh "$@" & until [ -e started ]; do sleep 0.05; done; exit 255' >short-ssh
  chmod +x short-ssh
  on_hosts 2 env PRTE_MCA_plm_ssh_agent="$PWD/short-ssh" PRTE_MCA_prte_leave_session_attached=1 \
    dlaunch --launcher "$LAUNCHER" -H node0:1,node1:1 --verbose -- sh -c 'touch started; sleep 20'
  assert_stderr_contains "A daemon failed to report back"
  assert_output
}

@test "where a spawn cannot work, the failure says why" {
  use_launcher srun
  use_mpi_program spawner
  on_hosts --with slurm 2 salloc -Q -N 2 dlaunch --launcher srun -- "$MPI_PROGRAM"
  refute test "$status" = 0
  assert_stderr_contains "cannot start processes for MPI_Comm_spawn"
}
