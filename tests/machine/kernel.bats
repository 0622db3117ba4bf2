# What only a kernel can show: binding, memory, cgroups, Yama and devices.

load helpers
setup() { machine_setup; }

CGROUPS=/sys/fs/cgroup
setup_file() { echo +cpu +cpuset +memory >$CGROUPS/cgroup.subtree_control; }

@test "ranks are bound to their packages, and so is their memory" {
  use_launcher mpich4
  on_this_host dlaunch --launcher "$LAUNCHER" -n 2 --set placement.bind_memory=true -- \
    sh -c 'echo $(./describe) $(head -n 1 /proc/self/numa_maps | cut -d" " -f2)'
  assert_success
  assert_sorted_output "0 0-3 2 bind:0" "1 4-7 2 bind:1"
}

@test "the report finds memory in another NUMA domain, and none under bind_memory" {
  use_launcher mpich4
  use_mpi_program planted
  cat >scene <<SCRIPT
dlaunch --launcher $LAUNCHER -n 2 --map-by package --bind-to core "\$@" -- $MPI_PROGRAM 6 1 remote 0 2>/dev/null
dlaunch report --format json | jq -r '.findings[] | select(.kind == "remote_memory") | .ranks'
SCRIPT
  on_this_host bash -eo pipefail scene
  assert_success
  assert_output 1
  on_this_host bash -eo pipefail scene --set placement.bind_memory=true
  assert_success
  assert_output
}

@test "a rank that the out-of-memory killer ends is named, with that cause" {
  switch_off_huge_pages
  new_cgroup $CGROUPS/small memory.max=100M
  on_this_host "${IN_CGROUP[@]}" dlaunch --launcher local -n 2 -- \
    sh -c '[ $RANK = 0 ] && exec sleep 1000; exec dd if=/dev/zero of=/dev/null bs=200M count=1'
  assert_status 137
  assert_matches "$stderr" 'rank 1 \(machine, .*KILL.*the out-of-memory killer was active on that host'
}

# check_quota: two CPUs' time applies to IN_CGROUP.
check_quota() {
  on_this_host "${IN_CGROUP[@]}" dlaunch --launcher local ./describe
  assert_success
  assert_sorted_output "0 0-7 1" "1 0-7 1"
  on_this_host "${IN_CGROUP[@]}" dlaunch --launcher local -n 1 ./describe
  assert_output "0 0-7 2"
}

@test "counts and threads follow a CPU quota, and nothing is bound" {
  new_cgroup $CGROUPS/pod "cpu.max=125000 50000"
  new_cgroup $CGROUPS/pod/container
  check_quota
  use_launcher mpich4
  on_this_host "${IN_CGROUP[@]}" "$LAUNCHER" -n 2 dlaunch-shim ./describe
  assert_sorted_output "0 0-7 1" "1 0-7 1"
}

@test "under a CPU quota, only the variants that ask for binding get it, and no candidate of a tuning" {
  new_cgroup $CGROUPS/sweep "cpu.max=200000 100000"
  local job=(--launcher local --set mpi=false)
  on_this_host "${IN_CGROUP[@]}" dlaunch "${job[@]}" -n 2 --set 'sweep.placement.bind_to=[auto, core]' -- \
    sh -c './describe >seen.$DLAUNCH_VARIANT.$RANK'
  assert_success
  assert_equal "$(cat seen.* | paste -sd,)" "0 0-7 1,1 0-7 1,0 0-1 1,1 2-3 1"
  on_this_host "${IN_CGROUP[@]}" dlaunch plan --tune "${job[@]}" -- true
  assert_success
  assert_output_contains unbound
  assert_equal "$(grep '^[0-9]* ' <<<"$output" | grep -v unbound | grep -v candidates)" ""
}

# The controller cannot return to version 2 afterwards.
@test "counts and threads follow a CPU quota under cgroup v1" {
  echo -cpu >$CGROUPS/cgroup.subtree_control
  cat >version-1 <<SCRIPT
mount -t tmpfs tmpfs $CGROUPS
mount --mkdir -t cgroup -o cpu,cpuacct cgroup $CGROUPS/cpu,cpuacct
ln -s cpu,cpuacct $CGROUPS/cpu
mkdir -p $CGROUPS/cpu/pod/container
echo 250000 >$CGROUPS/cpu/pod/cpu.cfs_quota_us
echo \$\$ >$CGROUPS/cpu/pod/container/cgroup.procs
exec "\$@"
SCRIPT
  IN_CGROUP=(unshare --mount sh -e version-1)
  check_quota
}

@test "Open MPI 5 splits ranks by package on hosts whose cgroups have different CPUs" {
  use_launcher openmpi5
  use_mpi_program neighbours
  new_cgroup $CGROUPS/node0 cpuset.cpus=2-7
  new_cgroup $CGROUPS/node1 cpuset.cpus=0-5
  cat >scene <<SCRIPT
for sshd in \$(pgrep -x sshd); do echo \$sshd >$CGROUPS/node1/cgroup.procs; done
echo \$\$ >$CGROUPS/node0/cgroup.procs
exec dlaunch --launcher $LAUNCHER -H node0:3,node1:3 -- sh -c 'echo \$($MPI_PROGRAM) \${HWLOC_ALLOW-unset}'
SCRIPT
  on_hosts 2 bash -e scene
  assert_success
  assert_sorted_output "0:1 unset" "1:2 unset" "2:2 unset" "3:2 unset" "4:2 unset" "5:1 unset"
}

@test "an ordinary user reads native stacks under Yama" {
  assert_equal "$(</proc/sys/kernel/yama/ptrace_scope)" 1
  use_launcher mpich4
  use_mpi_program wrong_collective
  cp "$MPI_PROGRAM" program
  scenario --user 1 <<SCRIPT
dlaunch --launcher $LAUNCHER -n 3 -- ./program 2 >out 2>&1 &
await sh -c '[ \$(grep -c ^up out) = 3 ]'
until dlaunch stacks >stacks && grep -q save_checkpoint stacks; do :; done
dlaunch stop
wait
SCRIPT
  assert_success
  assert_matches "$(<stacks)" 'rank 2 .*MPI_Barrier.*save_checkpoint'
}

# The interface of the network card on a package.
interface_on() { grep -lx "$1" /sys/class/net/*/device/../numa_node | cut -d/ -f5; }

@test "DLAUNCH_NIC is the card on the rank's package, and its soft RoCE device once it has one" {
  local job=(on_this_host dlaunch --launcher local -n 2 -- sh -c 'echo $RANK $DLAUNCH_NIC')
  "${job[@]}"
  assert_sorted_output "0 $(interface_on 0)" "1 $(interface_on 1)"
  modprobe rdma_rxe
  rdma link add roce1 type rxe netdev "$(interface_on 1)"
  "${job[@]}"
  assert_sorted_output "0 roce1" "1 roce1"
  rdma link add roce0 type rxe netdev "$(interface_on 0)"
  "${job[@]}"
  assert_sorted_output "0 roce0" "1 roce1"
}
