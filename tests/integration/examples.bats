# Every job in config/examples. The frameworks run as a covering subset of launchers and layouts;
# the full suite runs each of them with each.

# bats file_tags=slow

load helpers
load helpers/examples
setup() { common_setup; }

# run_example NAME LAUNCHER slot|node [slurm]: four ranks on two hosts, in blocks or dealt in turn.
run_example() {
  local command=(dlaunch "$EXAMPLES/$1.yaml" --map-by "$3" --bind-to none)
  case $1 in
    tensorflow | parameter-server) use_framework tensorflow ;;
    *) use_framework torch ;;
  esac
  use_launcher "$2"
  command+=(--launcher "$LAUNCHER")
  if [[ $1 != parameter-server && $1 != lightning ]]; then command+=(-n 4); fi
  # The tests' PyTorch could not use this machine's GPU. accelerate.bats tests the default.
  if [[ $1 == accelerate ]]; then command+=(--set "frameworks=[accelerate-cpu]"); fi
  if [[ $2 == srun || ${4:-} == slurm ]]; then
    on_hosts --with slurm 2 salloc -Q -N 2 --ntasks-per-node 2 "${command[@]}"
  else
    on_hosts 2 "${command[@]}" -H node0:2,node1:2
  fi
}

check_example() {
  run_example "$@"
  if [[ $1 == parameter-server ]]; then
    assert_success
    assert_output "total 55"
  else
    assert_all_reduced 4
  fi
}

@test "PyTorch, dealt in turn under Open MPI 4" { check_example pytorch openmpi4 node; }
@test "Lightning, dealt in turn under Hydra in a Slurm job" { check_example lightning mpich5 node slurm; }
@test "Accelerate, in blocks under srun" { check_example accelerate srun slot; }
@test "JAX, dealt in turn under Open MPI 5" { check_example jax openmpi5 node; }
@test "TensorFlow, in blocks under Open MPI 5" { check_example tensorflow openmpi5 slot; }
@test "a parameter-server job ends by itself, under Hydra" { check_example parameter-server mpich4 node; }

@test "a parameter-server job ends though each task has one CPU" {
  use_framework tensorflow
  TIME_LIMIT=120
  on_this_host dlaunch "$EXAMPLES/parameter-server.yaml" --oversubscribe --bind-to hwthread:overload-allowed
  assert_success
  assert_output "total 55"
}

check_everywhere() {
  full_suite_only
  for layout in slot node; do
    for launcher in openmpi4 openmpi5 mpich5 srun; do check_example "$1" $launcher $layout; done
  done
  check_example "$1" openmpi4 node slurm
}

@test "PyTorch everywhere" { check_everywhere pytorch; }
@test "Lightning everywhere" { check_everywhere lightning; }
@test "Accelerate everywhere" { check_everywhere accelerate; }
@test "JAX everywhere" { check_everywhere jax; }
@test "TensorFlow everywhere" { check_everywhere tensorflow; }
@test "a parameter server everywhere" { check_everywhere parameter-server; }

@test "PyTorch and TensorFlow on three hosts, under each Open MPI and both engines" {
  full_suite_only
  for example in pytorch tensorflow; do
    use_framework "${example#py}"
    for launcher in openmpi4 openmpi5; do
      use_launcher $launcher
      for engine in dlaunch launcher; do
        on_hosts 3 dlaunch "$EXAMPLES/$example.yaml" --launcher "$LAUNCHER" \
          --set placement.engine=$engine -H node0:1,node1:1,node2:1 -n 3
        assert_all_reduced 3
      done
    done
  done
}

@test "hello runs on one core" {
  pretend_hardware "package:1 core:1 pu:1"
  on_this_host dlaunch "$EXAMPLES/hello.yaml"
  assert_success
  assert_sorted_output "hello from rank "{0..3}" of 4 on $(uname -n)"
}

@test "one rank a node has all of its cores" {
  pretend_hardware "package:2 core:3 pu:2"
  on_hosts 2 dlaunch "$EXAMPLES/one-per-node.yaml" -H node0,node1
  assert_success
  assert_sorted_output "node 0 of 2: node0, 6 cores" "node 1 of 2: node1, 6 cores"
}

@test "a hybrid program gets a thread for each core of its NUMA domain" {
  use_launcher mpich5
  mpi_compile mpich5 -fopenmp -o hybrid "$EXAMPLES/hybrid.c"
  cp "$EXAMPLES/hybrid.yaml" .
  pretend_hardware "package:2 numa:1 core:3 pu:1"
  on_this_host dlaunch hybrid.yaml --launcher "$LAUNCHER"
  assert_success
  assert_sorted_output "rank "{0,1}" has 3 of the 6 threads"
}

@test "the leaders time a message between every two nodes" {
  use_launcher openmpi4
  compile_with_libdlaunch ping_leaders "$EXAMPLES/ping_leaders.c"
  cp "$EXAMPLES/ping-leaders.yaml" .
  on_hosts 3 dlaunch ping-leaders.yaml --launcher "$LAUNCHER" -H "node[0-2]"
  assert_success
  assert_equal "$(sed -E 's/ and back: [0-9]+\.[0-9] us$//' <<<"$output" | sort)" \
    "$(printf '%s\n' "node0 to node1" "node0 to node2" "node1 to node2")"
}
