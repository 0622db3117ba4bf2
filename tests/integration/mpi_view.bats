# What the MPI library itself is told of the job: each role's MPI_APPNUM, and the ranks' CPUs.

load helpers
setup() { common_setup; }

# write_roles LAUNCHER
write_roles() {
  use_launcher "$1"
  use_mpi_program appnum
  echo "{command: $MPI_PROGRAM, roles: {ocean: {ranks: 3}, air: {ranks: 1}, ice: {ranks: 1}}}" >job.yaml
}

check_appnum() {
  write_roles "$1"
  local job=(dlaunch job.yaml --launcher "$LAUNCHER" -H "node1:3,node0:3" --oversubscribe)
  on_hosts 2 "${job[@]}" --map-by node "${@:2}"
  assert_success
  assert_sorted_output "0 0 node1" "1 0 node0" "2 0 node1" "3 1 node0" "4 2 node1"
}

@test "each role has its own MPI_APPNUM under every mpirun" {
  for name in "${MPIRUNS[@]}"; do check_appnum "$name"; done
}

@test "so it has where Open MPI binds the ranks, or a launcher places them" {
  pretend_hardware "package:2 core:2 pu:2"
  check_appnum openmpi4 --bind-to core
  check_appnum openmpi5 --bind-to core
  check_appnum openmpi5 --bind-to none
  check_appnum mpich5 --native
  write_roles openmpi4
  on_hosts 2 dlaunch job.yaml --launcher "$LAUNCHER" -H node0:3,node1:3 --native --map-by slot
  assert_sorted_output "0 0 node0" "1 0 node0" "2 0 node0" "3 1 node1" "4 2 node1"
}

@test "srun, which has no MPI_APPNUM, is refused to roles that may read it" {
  write_roles srun
  local job=(on_hosts --with slurm 2 salloc -Q -N 2 -n 5 --overcommit dlaunch job.yaml --oversubscribe)
  "${job[@]}" --launcher srun
  assert_status 2
  assert_stderr_contains "gives all 3 roles the same MPI_APPNUM"
  "${job[@]}" --launcher openmpi
  assert_success
  assert_equal "$(sort <<<"$output" | cut -d' ' -f2 | xargs)" "0 0 0 1 2"
  write_roles openmpi5
  "${job[@]}" --launcher "$LAUNCHER" --bind-to none --map-by node
  assert_sorted_output "0 0 node0" "1 0 node1" "2 0 node0" "3 1 node1" "4 2 node0"
}

# split_by_package LAUNCHER FLAG...: three ranks a host, of which two share a package.
split_by_package() {
  use_launcher "$1"
  use_mpi_program neighbours
  on_hosts 2 dlaunch --launcher "$LAUNCHER" -H node0:3,node1:3 -n 6 --verbose "${@:2}" -- "$MPI_PROGRAM"
  assert_success
  launches=$(grep -c -- --allow-run-as-root <<<"$stderr")
}

@test "Open MPI splits ranks on several hosts by package, after one launch" {
  # The system numbers these CPUs across the packages, as real machines do.
  pretend_hardware "package:2 core:2 pu:2(indexes=0,4,2,6,1,5,3,7)"
  for name in openmpi4 openmpi5; do
    split_by_package $name --map-by core --bind-to core
    assert_sorted_output 0:2 1:2 2:1 3:2 4:2 5:1
    assert_equal "$launches" 1
    split_by_package $name --map-by hwthread --bind-to hwthread
    assert_sorted_output {0..5}:3
  done
}

@test "it does so too where a host is not like this one" {
  pretend_hardware "package:2 core:2 pu:1"
  pretend_hardware "package:1 core:3 pu:1" node1
  for name in openmpi4 openmpi5; do
    split_by_package $name --map-by core --bind-to core
    assert_sorted_output 0:2 1:2 2:1 3:3 4:3 5:3
  done
}

@test "under Slurm, a launcher that cannot be told the CPUs says so" {
  pretend_hardware "package:2 core:2 pu:1"
  for name in srun openmpi5; do
    use_launcher $name
    use_mpi_program neighbours
    on_hosts --with slurm 2 salloc --quiet -N2 -n2 --exclusive dlaunch --launcher "$LAUNCHER" \
      --set ranks_per_node=3 --oversubscribe --map-by core --bind-to core -- "$MPI_PROGRAM"
    assert_success
    assert_stderr_contains "gives groups of one"
  done
}
