# A job that cannot run as asked gets one clear message and its own exit code, and nothing starts.

load helpers

setup() {
  common_setup
  use_launcher openmpi4
}

# assert_refused STATUS PART...: there is one message, and it has every PART.
assert_refused() {
  local part
  assert_status "$1"
  for part in "${@:2}"; do assert_stderr_contains "$part"; done
  assert_equal "$(grep -cE '^(dlaunch|job.yaml:[0-9:]+):' <<<"$stderr")" 1
  assert_output
  refute test -e started
}

@test "a bad job file" {
  printf '%s\n' 'command: touch started' 'placement:' '  mapby: socket' >job.yaml
  on_this_host dlaunch job.yaml
  assert_refused 2 job.yaml:3:3 map_by
}

@test "a missing command" {
  on_hosts 2 dlaunch --launcher "$LAUNCHER" -H node0:2,node1:2 -- no-such-program
  assert_refused 127 no-such-program
}

@test "a command that is missing on one host alone" {
  printf '#!/bin/sh\ntouch started\n' >program
  chmod +x program
  on_hosts 2 sh -c 'cp program /dev/shm && exec "$@"' - \
    dlaunch --launcher "$LAUNCHER" -H node0:1,node1:1 -- /dev/shm/program
  assert_refused 127 /dev/shm/program node1
}

@test "a command that cannot be run" {
  echo 'touch started' >program
  on_this_host dlaunch --launcher "$LAUNCHER" -n 2 -- ./program
  assert_refused 126 ./program
}

@test "a missing launcher" {
  on_this_host dlaunch --launcher /no/such/mpirun -n 2 -- touch started
  assert_refused 125 /no/such/mpirun
}

@test "other hosts, but no launcher on PATH" {
  on_hosts 2 env PATH="$DLAUNCH_BUILD" dlaunch -H node0:1,node1:1 -- /bin/touch started
  assert_refused 125 launcher
}

@test "a host that cannot be reached" {
  for name in openmpi4 openmpi5 mpich5; do
    use_launcher "$name"
    on_hosts 2 dlaunch --launcher "$LAUNCHER" -H node0:1,node1:1,node7:1 -- touch started
    assert_refused 125 node7
  done
}

@test "a host that cannot be reached is named even if the launcher does not" {
  printf '#!/bin/sh\nexec ssh "$@" 2>/dev/null\n' >quiet-ssh
  chmod +x quiet-ssh
  use_launcher mpich5
  HYDRA_LAUNCHER_EXEC=$PWD/quiet-ssh on_hosts 2 dlaunch --launcher "$LAUNCHER" -H node0:1,node1:1,node7:1 -- touch started
  assert_refused 125 "the job cannot continue without node7:"
}

@test "a launcher that puts ranks on the wrong hosts" {
  # The real launcher, with an ssh that mixes up two hosts.
  cat >crossed-ssh <<'SCRIPT'
#!/bin/sh
[ "$1" = node1 ] && host=node2 || host=node1
shift
exec ssh "$host" "$@"
SCRIPT
  chmod +x crossed-ssh
  export OMPI_MCA_plm_rsh_agent=$PWD/crossed-ssh
  on_hosts 3 dlaunch --launcher "$LAUNCHER" -H node0:1,node1:1,node2:1 -- touch started
  assert_refused 125 node1 node2
}

@test "a launcher that ignores the map" {
  use_launcher mpich5
  cat >mpiexec <<SCRIPT
#!/bin/sh
[ "\$1" = --version ] && exec $LAUNCHER --version
for shim; do :; done
exec $LAUNCHER -hosts node0,node1 -ppn 1 -n 4 "\$shim"
SCRIPT
  chmod +x mpiexec
  on_hosts 2 dlaunch --launcher ./mpiexec -H node0:2,node1:2 -- touch started
  assert_refused 125 rank node0 node1
}

@test "a launcher of another flavour than the program's MPI library" {
  use_mpi_program identity
  use_launcher mpich5
  on_this_host dlaunch --launcher "$LAUNCHER" -n 2 -- "$MPI_PROGRAM"
  assert_refused 2 "Open MPI" MPICH

  use_mpi_program identity
  use_launcher openmpi4
  on_this_host dlaunch --launcher "$LAUNCHER" -n 2 -- "$MPI_PROGRAM"
  assert_refused 2 "Open MPI" MPICH
}

@test "a damaged layout file" {
  dlaunch plan --format json -n 2 -- true | head -c 90 >layout.json
  on_this_host dlaunch --launcher "$LAUNCHER" --layout layout.json -- touch started
  assert_status 2
  assert_stderr_contains layout.json
  refute test -e started
}

@test "a layout that another host's hardware cannot hold" {
  dlaunch plan --format json --topology "package:2 core:4 pu:1" -H node0:2,node1:2 -- true >layout.json
  pretend_hardware "package:2 core:4 pu:1"
  pretend_hardware "package:1 core:4 pu:1" node1
  on_hosts 2 dlaunch --launcher "$LAUNCHER" --layout layout.json -H node0:2,node1:2 -- touch started
  assert_refused 2 node1
}
