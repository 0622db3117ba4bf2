# The control connection keeps strangers out and secrets in, and jobs find a network that works.

load helpers

setup() {
  common_setup
  PATH=$ROOT/tests/integration/programs:$PATH
}

@test "strangers on the control port neither join the job nor disturb it" {
  use_launcher mpich4
  mkfifo go
  printf '#!/bin/sh\n[ "$1" = --version ] || read -r word <go\nexec %s "$@"\n' "$LAUNCHER" >held
  chmod +x held
  on_hosts 3 sh -c 'stranger 21000 & ulimit -n 1024; "$@" && wait $!' sh dlaunch --launcher ./held \
    -H node1:1,node2:1 --set network.port_range=21000-21000 --set 'frameworks=[torch]' -- printenv RANK
  assert_success
  assert_sorted_output 0 1 "turned away"
}

# Every process of the test hosts is in sight of every rank.
check_secrecy() {
  use_launcher "$1"
  cat >look <<'SCRIPT'
[ "$TOKEN" = hunter2 ] && [ "$INHERITED" = hunter3 ] || exit 1
grep -l 'hunter[0-9]\|BRIEFING_0[=]' /proc/[0-9]*/cmdline
grep -l 'BRIEFING_0[=].' /proc/self/environ /proc/$PPID/environ
exit 0
SCRIPT
  echo '{command: [sh, look], hosts: [node0:1, node1:1], env: {TOKEN: hunter2}}' >job.yaml
  INHERITED=hunter3 on_hosts 2 dlaunch job.yaml --launcher "$LAUNCHER"
  assert_success
  assert_output
}

@test "no secret or env value shows in a command line, or reaches a program" {
  for name in "${MPIRUNS[@]}"; do check_secrecy "$name"; done
}

@test "a job on this host alone opens no control port" {
  use_launcher mpich4
  printf '#!/bin/sh\n[ "$1" = --version ] || ss -Hltnp >>listening\nexec %s "$@"\n' "$LAUNCHER" >watching
  chmod +x watching
  on_hosts 2 dlaunch --launcher ./watching -n 1 -- true
  refute_contains "$(<listening)" dlaunch
  on_hosts 2 dlaunch --launcher ./watching -H node1:1 -- true
  assert_contains "$(<listening)" dlaunch
}

# check_mpi LAUNCHER CLUSTER_OPTION...
check_mpi() {
  use_launcher "$1"
  use_mpi_program identity
  on_hosts "${@:2}" 2 dlaunch --launcher "$LAUNCHER" -H node0:1,node1:1 -- "$MPI_PROGRAM"
  assert_success
  assert_equal "${#lines[@]}" 2
}

@test "MPI works beside a container bridge, and with names that resolve to loopback" {
  for name in "${MPIRUNS[@]}"; do check_mpi "$name" --docker-bridge --loopback-name; done
}

@test "PyTorch works beside a container bridge, and with names that resolve to loopback" {
  use_launcher mpich4
  use_python torch
  on_hosts --docker-bridge --loopback-name 2 dlaunch --launcher "$LAUNCHER" -H node0:1,node1:1 -- \
    "$PYTHON" -c 'import torch, torch.distributed as d
d.init_process_group("gloo"); t = torch.ones(1); d.all_reduce(t); print("sum", int(t)); d.destroy_process_group()'
  assert_success
  assert_equal "$(grep ^sum <<<"$output")" $'sum 2\nsum 2'
}

@test "IPv6-only hosts work where the launcher does" {
  use_launcher openmpi5
  on_hosts --ipv6 2 dlaunch --launcher "$LAUNCHER" -H node1:1,node0:1 -- printenv MASTER_ADDR
  assert_success
  assert_output fd77::2 fd77::2
}

# Gives the hosts a second network, 10.88.0.0/24 on "fast", and runs a command.
write_second_network() {
  cat >with-second-network <<'SCRIPT'
#!/bin/sh -e
for i in 0 1; do
  on-host node$i sh -ec "ip link add fast link eth0 type macvlan
    ip addr add 10.88.0.$((i + 1))/24 dev fast; ip link set fast up; mount -t sysfs sysfs /sys"
done
exec "$@"
SCRIPT
  chmod +x with-second-network
}

@test "network.interface, as a name or a subnet, holds for everything" {
  write_second_network
  for choice in openmpi4:fast openmpi5:10.88.0.0/24 mpich4:10.88.0.0/24 intelmpi:fast; do
    use_launcher "${choice%%:*}"
    use_mpi_program identity
    on_hosts 2 ./with-second-network dlaunch --launcher "$LAUNCHER" -H node1:1,node0:1 \
      --set "network.interface=${choice#*:}" -- sh -c "$MPI_PROGRAM"' >/dev/null &&
        echo $MASTER_ADDR $GLOO_SOCKET_IFNAME $NCCL_SOCKET_IFNAME $OMPI_MCA_btl_tcp_if_include $FI_TCP_IFACE
        ss -Htn state established src 10.77.0.0/24 "( sport != 22 and dport != 22 )"'
    assert_success
    assert_output "10.88.0.2 fast =fast fast fast"{,}
  done
}

@test "an interface that a host lacks is refused, with those it has" {
  use_launcher mpich4
  on_hosts 2 dlaunch --launcher "$LAUNCHER" -H node0:1,node1:1 --set network.interface=ib0 -- true
  assert_status 125
  assert_matches "$stderr" "no address is on the interface ib0.*eth0 \(10.77.0.1\)"
}

@test "a host may be named by its address or by an ssh alias, but not twice" {
  use_launcher mpich4
  on_hosts 3 sh -c 'printf "Host far\n HostName node2\n" >>/etc/ssh/ssh_config && "$@"' sh \
    dlaunch --launcher "$LAUNCHER" -H 10.77.0.2:1,far:1,localhost:1 -- sh -c 'echo $RANK $(hostname)'
  assert_success
  assert_sorted_output "0 node1" "1 node2" "2 node0"
  on_hosts 2 dlaunch --launcher "$LAUNCHER" -H node1:1,10.77.0.2:1 -- true
  assert_status 2
  assert_stderr_contains "node1 and 10.77.0.2 are the same host"
}

@test "ports come from network.port_range, and a taken master_port is refused" {
  use_launcher mpich4
  on_hosts 2 dlaunch --launcher "$LAUNCHER" -H node0:1,node1:1 --set network.port_range=21000-21009 -- \
    sh -c 'echo $MASTER_PORT; echo $TF_CONFIG | grep -o ":[0-9][0-9][0-9]*" | tr -d :'
  assert_success
  assert_equal "$(cut -c1-4 <<<"$output" | uniq -c | xargs)" "6 2100"
  on_hosts 1 dlaunch --launcher "$LAUNCHER" -n 1 --set network.master_port=22 -- true
  assert_status 125
  assert_stderr_contains "cannot use port 22: Address already in use"
}

# with-cut SECONDS COMMAND...: once the ranks are up, node1's packets vanish for that long, while
# both ends have something to say.
write_cut() {
  cat >with-cut <<'SCRIPT'
#!/bin/bash
"${@:2}" &
until [[ -e up.0 && -e up.1 ]]; do sleep 0.02; done
nsenter --target 1 --net ip link set port1 nomaster
touch cut
kill -USR1 $!
sleep "$1"
nsenter --target 1 --net ip link set port1 master switch
touch healed
wait $!
SCRIPT
  chmod +x with-cut
}

@test "a cut just shorter than host_timeout is survived, with all output" {
  local limit=5
  if [[ ${DLAUNCH_TEST_FULL:-} == 1 ]]; then limit=30; fi
  use_launcher mpich4
  write_cut
  cat >rank <<'SCRIPT'
trap '' USR1
touch up.$RANK
until [ -e cut ]; do sleep 0.02; done
seq 1000
SCRIPT
  TIME_LIMIT=120 on_hosts 2 ./with-cut $((limit - 1)).5 dlaunch --launcher "$LAUNCHER" -H node0:1,node1:1 \
    --set host_timeout=$limit -- sh rank
  assert_success
  assert_equal "${#lines[@]}" 2000
}

@test "a host that is cut off has killed its ranks, with no grace, before the next try starts" {
  use_launcher mpich4
  write_cut
  cat >rank <<'SCRIPT'
if [ $DLAUNCH_RESTART_COUNT = 1 ]; then exec sh -c '! grep -s "^State:.[RSD]" /proc/$(cat up.1)/status'; fi
trap '' USR1
trap 'touch saved.$RANK; exit' TERM
echo $$ >up.$RANK
while :; do sleep 0.02; done
SCRIPT
  on_hosts 3 ./with-cut 6 dlaunch --launcher "$LAUNCHER" -H node0:1,node1:1,node2:1 \
    --set host_timeout=1 --set restarts=1 --set spares=1 -- sh rank
  assert_success
  assert_equal "$(echo saved.*)" saved.0
}
