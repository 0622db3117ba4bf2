# dlaunch inside a rank of dlaunch.

load helpers
setup() { common_setup; }

# check_nesting OUTER INNER: a rank on each host starts an MPI job of its own on both.
check_nesting() {
  use_launcher "$2"
  use_mpi_program identity
  printf '%s\n' "command: [$MPI_PROGRAM]" "launcher: $LAUNCHER" "hosts: [node1:1, node0:1]" >inner.yaml
  use_launcher "$1"
  local command=(dlaunch --launcher "$LAUNCHER" -H "node0:1,node1:1" -- dlaunch inner.yaml)
  if [[ $1 == srun ]]; then
    on_hosts --with slurm 2 salloc -Q -N2 "${command[@]}"
  else
    on_hosts 2 "${command[@]}"
  fi
  assert_success
  assert_equal "$(cut -d' ' -f1,2 <<<"$output" | sort | xargs)" "0 node1 0 node1 1 node0 1 node0"
}

@test "MPICH inside MPICH" {
  check_nesting mpich4 mpich5
  check_nesting mpich5 mvapich
}

@test "Open MPI inside MPICH" { check_nesting mpich5 openmpi4; }
@test "MPICH inside srun" { check_nesting srun mpich5; }

@test "each other mpirun inside itself" {
  local name
  for name in openmpi4 openmpi5 intelmpi; do check_nesting $name $name; done
}

@test "the outer launcher need not suit the inner job's program" {
  use_launcher openmpi4
  use_mpi_program identity
  use_launcher mpich5
  on_hosts 2 dlaunch --launcher "$LAUNCHER" -H node0:1 -- dlaunch -H node1:1,node0:1 -- "$MPI_PROGRAM"
  assert_success
  assert_equal "$(cut -d' ' -f1,2 <<<"$output" | sort | xargs)" "0 node1 1 node0"
}

@test "the inner ranks share the outer rank's cores, unless the user chose the threads" {
  pretend_hardware "package:1 core:4 pu:1"
  unset OMP_NUM_THREADS
  local outer=(dlaunch --launcher local -n 1) inner=(dlaunch --launcher local -n 2 -- printenv OMP_NUM_THREADS)
  on_this_host "${outer[@]}" -- "${inner[@]}"
  assert_output 2 2
  on_this_host "${outer[@]}" -- env OMP_NUM_THREADS=3 "${inner[@]}"
  assert_output 3 3
  on_this_host "${outer[@]}" --set env.OMP_NUM_THREADS=4 -- "${inner[@]}"
  assert_output 4 4
}
