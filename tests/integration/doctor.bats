# dlaunch doctor finds what would keep a job from running, and says how to mend it.

load helpers

setup() {
  common_setup
  use_launcher mpich4
  echo "{command: ./train, hosts: 'node[0-2]', launcher: $LAUNCHER}" >job.yaml
  printf '#!/bin/sh\ntouch started\n' >train
  chmod +x train
}

@test "with no job, it lists the launchers" {
  on_this_host dlaunch doctor
  assert_success
  assert_matches "$output" "ok +MPICH 4[.0-9]* +/"
  on_this_host env PATH=/nowhere "$DLAUNCH_BUILD/dlaunch" doctor
  assert_status 1
  assert_output_contains "install Open MPI or MPICH"
}

@test "srun is listed without being run, since it would search the network" {
  printf '#!/bin/sh\n: >asked\n' >srun
  chmod +x srun
  on_this_host env "PATH=$PWD" "$DLAUNCH_BUILD/dlaunch" doctor
  assert_matches "$output" "ok +Slurm's srun +$PWD/srun"
  refute test -e asked
}

@test "healthy hosts pass, and no program starts" {
  on_hosts --loopback-name 3 dlaunch doctor job.yaml
  assert_success
  assert_output_contains "node2 (10.77.0.3): has dlaunch-shim"
  assert_output_contains "node1: its own name resolves to loopback"
  assert_output_contains "each of the 3 hosts reaches every other"
  refute test -e started
}

@test "a pair of hosts that cannot talk shows in the matrix" {
  on_hosts 3 sh -c 'on-host node1 ip route add prohibit 10.77.0.3 && "$@"' sh dlaunch doctor job.yaml
  assert_status 1
  assert_output_contains "1 node1  .  .  x"
  assert_output_contains "2 node2  .  ?  ."
  assert_output_contains "node1 cannot connect to node2"
}

@test "an unreachable host and a missing command are both found, and the rest is still checked" {
  use_launcher openmpi4
  on_hosts 2 sh -c 'on-host node1 mount --bind /dev/null train && "$@"' sh \
    dlaunch doctor job.yaml --launcher "$LAUNCHER"
  assert_status 1
  assert_matches "$output" "FAIL  node2: .*Could not resolve hostname node2"
  assert_matches "$output" "FAIL  node1 \(10.77.0.2\): cannot run ./train"
  assert_output_contains "each of the 2 hosts reaches every other"
}

@test "a shim of another protocol is named" {
  version=$(dlaunch --version | cut -d' ' -f2)
  sed 's/with protocol [0-9]/with protocol X/g' "$DLAUNCH_BUILD/dlaunch" >other-dlaunch
  chmod +x other-dlaunch
  on_hosts 2 ./other-dlaunch doctor job.yaml -H node1 --set "launcher.shim=$DLAUNCH_BUILD/dlaunch-shim"
  assert_status 1
  assert_matches "$output" "dlaunch-shim is version $version with protocol [0-9]+, but dlaunch is $version with protocol X"
}
