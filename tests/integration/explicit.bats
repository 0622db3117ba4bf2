# Explicit placement under real launchers. The rules themselves are tested in tests/unit.

load helpers

setup() {
  common_setup
  MACHINE="package:2 core:4 pu:1"
  cat >ranks <<'RANKFILE'
# Cores are counted in a package, or in the host.
rank 0=node1 slot=1:0-2
rank 1=node0 slot=6
rank 2=node1 slot=0:1;0:3
rank 3=node0 slot=0:*
RANKFILE
  RANKFILE_GIVES=("0 node1 4-6" "1 node0 6" "2 node1 1,3" "3 node0 0-3")
}

@test "a rankfile gives what it gives under Open MPI, whatever the launcher" {
  pretend_hardware "$MACHINE"
  use_launcher openmpi4
  on_hosts 2 "$LAUNCHER" --allow-run-as-root -H node0:2,node1:2 --rankfile ranks -x PATH where-am-i
  assert_sorted_output "${RANKFILE_GIVES[@]}"
  tac ranks >reversed
  for name in openmpi4 openmpi5 mpich5 intelmpi; do
    use_launcher $name
    on_hosts 2 dlaunch --launcher "$LAUNCHER" --layout reversed -- where-am-i
    assert_sorted_output "${RANKFILE_GIVES[@]}"
  done
}

@test "pe-list and seq place as Open MPI 5 does" {
  local flags bare
  pretend_hardware "$MACHINE"
  use_launcher openmpi5
  printf '%s\n' node1 node0 node0 node1 >sequence
  for flags in "-H node0:8,node1:8 -n 5 --map-by pe-list=3,1,2:ordered" \
    "-H node0:8,node1:8 -n 3 --map-by pe-list=1,3" "--hostfile sequence --map-by seq --bind-to core"; do
    # shellcheck disable=SC2086
    on_hosts 2 "$LAUNCHER" --allow-run-as-root $flags -x PATH where-am-i
    assert_success
    bare=("${lines[@]}")
    # shellcheck disable=SC2086
    on_hosts 2 dlaunch --launcher "$LAUNCHER" $flags -- where-am-i
    assert_sorted_output "${bare[@]}"
  done
}

@test "nolocal leaves out dlaunch's host, and unbound ranks keep off reserved CPUs" {
  pretend_hardware "$MACHINE"
  use_launcher mpich5
  on_hosts 3 dlaunch --launcher "$LAUNCHER" -H "node[0-2]" -n 5 --map-by plane=2:nolocal \
    --bind-to none --set placement.reserved_cpus=0,4 -- where-am-i
  assert_sorted_output {0,1,4}" node1 1-3,5-7" {2,3}" node2 1-3,5-7"
  on_this_host dlaunch --launcher "$LAUNCHER" --map-by :nolocal -- true
  assert_status 2
  assert_stderr_contains "the job has no other host"
}

@test "a submitted job is granted what its explicit placement needs" {
  pretend_hardware "$MACHINE"
  need_command sbatch
  printf '%s\n' "rank 0=+n1 slot=7" "rank 1=+n0 slot=1:*" "rank 2=+n1 slot=0" "rank 3=+n1 slot=1" >ranks
  cat >roles.yaml <<'YAML'
command: echo $ROLE_NAME $(uname -n)
nodes: 2
placement: {map_by: ":nolocal"}
roles:
  server: {hosts: +n1, ranks: 2}
  worker: {ranks_per_node: 1}
YAML
  TIME_LIMIT=120 on_hosts --with slurm 3 bash -ec \
    'dlaunch submit --wait --layout ranks -- where-am-i; dlaunch submit --wait roles.yaml'
  assert_success
  assert_equal "$(grep ' node' <<<"$output" | sort | xargs)" \
    "0 node1 7 1 node0 4-7 2 node1 0 3 node1 1 server node2 server node2 worker node1 worker node2"
}

@test "a wrong rankfile is refused at its line" {
  local case
  for case in "rank 1=node1 slot=0|ranks:6:1: rank 1 is already on line 3" \
    "rank 5=node1 slot=0|there is a rank 5, but no rank 4" \
    "rank 4=node1 slot=p0:1|is not a list of cores" "rank 4 node1 0|a rankfile's line is" \
    "rank 4=node1 slot=1:4|rank 4 is listed with core 1:4, but on node1"; do
    sed -i 6d ranks
    echo "${case%|*}" >>ranks
    on_this_host dlaunch plan --topology "$MACHINE" --layout ranks
    assert_status 2
    assert_stderr_contains "${case#*|}"
  done
}

@test "a replayed layout is read once, so it may be a pipe" {
  pretend_hardware "$MACHINE"
  use_launcher mpich5
  dlaunch plan --topology "$MACHINE" --layout ranks --format json >layout.json
  on_hosts 2 bash -c "dlaunch --launcher $LAUNCHER -H node0,node1 --layout <(cat layout.json) -- where-am-i"
  assert_sorted_output "${RANKFILE_GIVES[@]}"
}
