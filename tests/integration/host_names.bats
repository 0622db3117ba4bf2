# Hosts whose names a launcher would cut short or refuse.

load helpers
setup() { common_setup; }

# check_names NAMES HOSTS EXPECTED LAUNCHER...: on a cluster with those --names, an MPI program's two
# ranks are on the hosts that call themselves EXPECTED, in order.
check_names() {
  local name
  for name in "${@:4}"; do
    use_launcher "$name"
    use_mpi_program identity
    on_hosts "--names=$1" 3 dlaunch --launcher "$LAUNCHER" -H "$2" --set ranks_per_node=1 -- "$MPI_PROGRAM"
    assert_success
    assert_equal "$(sort <<<"$output" | cut -d' ' -f2 | xargs)" "$3"
  done
}

@test "pods whose names differ only after the first dot are told apart" {
  local first=job.1-worker-0.job.ns.svc second=job.1-worker-1.job.ns.svc
  local pods=$first:job.1-worker-0,$second:job.1-worker-1
  check_names "job.1-launcher,$pods" "$second,$first" "job.1-worker-1 job.1-worker-0" \
    openmpi4 openmpi5 mpich5 intelmpi
  check_names "$pods" "$second,$first" "job.1-worker-1 job.1-worker-0" openmpi4 openmpi5
}

@test "pods that only their full names reach" {
  check_names w-0.job.svc:w-0,w-1.job.svc:w-1 w-1.job.svc,w-0.job.svc "w-1 w-0" openmpi4 openmpi5
}

@test "pods that are named after their addresses" {
  check_names login,10-0-0-1.ns.pod,10-0-0-2.ns.pod 10-0-0-2.ns.pod,10-0-0-1.ns.pod \
    "10-0-0-2.ns.pod 10-0-0-1.ns.pod" openmpi4 openmpi5 mpich5
}

@test "names with underscores, and long names" {
  check_names gpu_a_1,gpu_a_2 gpu_a_2,gpu_a_1 "gpu_a_2 gpu_a_1" openmpi4 openmpi5 mpich5 intelmpi
  local long=a-training-job-with-a-name-as-long-as-pods-often-have-worker
  check_names "login,$long-0,$long-1" "$long-0,$long-1" "$long-0 $long-1" openmpi4
}

@test "Open MPI still cuts a name whose short form leads to the host" {
  use_launcher openmpi4
  on_hosts 2 dlaunch --launcher "$LAUNCHER" -H node0.example:1,node1.example:1 -- uname -n
  assert_success
  assert_sorted_output node0 node1
}
