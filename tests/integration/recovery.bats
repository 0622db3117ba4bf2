# A job outlives its hosts, and only the hosts at fault are retired.

load helpers

setup() {
  common_setup
  use_launcher mpich4
  # shellcheck disable=SC2016
  echo 'echo $DLAUNCH_RESTART_COUNT $(where-am-i) $NODE_RANK $WORLD_SIZE' >describe
  # shellcheck disable=SC2016
  echo 'at=at.$DLAUNCH_RESTART_COUNT; touch $at.$RANK; until [ -e $at.0 ] && [ -e $at.1 ]; do sleep 0.02; done' >meet
}

# job HOSTS KEY=VALUE... -- SHELL-TEXT
job() {
  local settings=() hosts=$1
  for (( ; ; )); do
    shift
    if [[ $1 == -- ]]; then break; fi
    settings+=(--set "$1")
  done
  on_hosts 4 dlaunch --launcher "$LAUNCHER" -H "$hosts" "${settings[@]}" --set output.dir=logs -- sh -c "$2"
}

summary() { python3 -c 'import json, sys; s = json.load(open(sys.argv[1])); print('"$1"')' logs/*/summary.json; }

# In the first try, once every rank has described itself, rank RANK breaks its own host.
breaks_host() {
  echo ". ./describe; touch up.\$RANK; [ \$DLAUNCH_RESTART_COUNT = 0 ] || exit 0
    if [ \$RANK = $1 ]; then
      until [ \$(ls logs/*/rank-*.out 2>/dev/null | wc -l) = \$WORLD_SIZE ]; do sleep 0.02; done; echo >break
    fi; exec sleep 1000"
}

# with_break HOST cut|crash JOB-ARGUMENTS...: the host breaks when a rank writes to the pipe "break".
with_break() {
  mkfifo break
  cat >scene <<'SCRIPT'
host=$1 how=$2
shift 2
"$@" &
read -r _ <break
break-host "$host" "$how"
wait $!
status=$?
break-host "$host" crash
exit $status
SCRIPT
  on_hosts 4 sh scene "$1" "$2" dlaunch --launcher "$LAUNCHER" --set output.dir=logs --set host_timeout=2 "${@:3}"
}

check_spare() {
  use_launcher "$1"
  pretend_hardware "package:1 core:4 pu:1"
  pretend_hardware "package:1 core:8 pu:1" node3
  with_break node1 "$2" -H node1:2,node0:2,node3:2 --set spares=1 --set restarts=1 -- sh -c "$(breaks_host 0)"
  assert_success
  assert_sorted_output "0 0 node1 0-1 0 4" "0 1 node1 2-3 0 4" "0 2 node0 0-1 1 4" "0 3 node0 2-3 1 4" \
    "1 0 node3 0-1 0 4" "1 1 node3 2-3 0 4" "1 2 node0 0-1 1 4" "1 3 node0 2-3 1 4"
  assert_stderr_contains "dlaunch: replaced node1 with the spare node3: "
  assert_equal "$(summary '[(h["host"], h["replaced_by"]) for h in s["retired_hosts"]]')" "[('node1', 'node3')]"
  assert_equal "$(summary '[(t["exit_code"] > 0, *t["hosts"]) for t in s["tries"]]')" \
    "[(True, 'node1', 'node0'), (False, 'node3', 'node0')]"
}

@test "a spare takes the ranks and cores of rank 0's host when that is cut off" { check_spare mpich4 cut; }
@test "a spare takes the place of a host that has crashed" { check_spare openmpi4 crash; }

@test "with no spare, the job goes on with fewer hosts" {
  with_break node1 cut -H 'node[0-2]:1' --bind-to none --set min_nodes=2 --set restarts=1 -- sh -c "$(breaks_host 1)"
  assert_success
  assert_equal "$(awk '$1 == 1 { print $2, $3, $5, $6 }' <<<"$output" | sort)" $'0 node0 0 2\n1 node2 1 2'
  assert_stderr_contains "continuing with 2 hosts, without node1: it stopped answering"
}

@test "with no way to go on, the job stops at once and names only the missing host" {
  with_break node1 cut -H 'node[0-2]:1' --set restarts=5 -- sh -c "$(breaks_host 1)"
  assert_status 125
  assert_stderr_contains "cannot continue without node1"
  refute_contains "$stderr" node2
  assert_equal "$(summary 'len(s["tries"])')" 1
}

# check_own_link LAUNCHER HOSTS: dlaunch's own link is down until dlaunch says that it waits for it.
check_own_link() {
  use_launcher "$1"
  mkfifo break
  cat >scene <<'SCRIPT'
"$@" 2>said &
read -r _ <break
break-host node0 cut
until grep -q 'waiting for it' said || ! kill -0 $!; do sleep 0.1; done
break-host node0 mend
wait $!
status=$?
cat said >&2
exit $status
SCRIPT
  TIME_LIMIT=180 on_hosts 4 sh scene dlaunch --launcher "$LAUNCHER" --set output.dir=logs --set host_timeout=2 \
    -H "$2" --set spares=1 --set restarts=4 -- sh -c "$(breaks_host 0)"
  assert_success
  assert_stderr_contains "the network link went down on the host where dlaunch runs"
  assert_equal "$(summary 's["retired_hosts"], s["restarts"]')" "[] 1"
}

@test "no host is retired while dlaunch's own link is down" { check_own_link mpich4 'node[0-3]:1'; }
@test "nor is the only other host" { check_own_link openmpi4 'node[0-2]:1'; }

# cut_own_link_during KEY: the link goes down while the hosts run that key's lines for the first time.
cut_own_link_during() {
  cat >scene <<'SCRIPT'
"$@" 2>said &
until [ -e up.node1 ] && [ -e up.node2 ]; do sleep 0.02; done
break-host node0 cut
until grep -q 'waiting for it' said || ! kill -0 $!; do sleep 0.1; done
touch mended
break-host node0 mend
wait $!
SCRIPT
  TIME_LIMIT=180 on_hosts 4 sh scene dlaunch --launcher "$LAUNCHER" --set output.dir=logs --set host_timeout=2 \
    -H 'node[0-3]:1' --set spares=1 --set "$1"'=touch up.$(hostname); [ -e mended ] || [ $(hostname) = node0 ] || sleep 50' \
    -- hostname
  assert_success
  assert_sorted_output node0 node1 node2
  assert_equal "$(summary 's["retired_hosts"], s["restarts"]')" "[] 0"
}

@test "a link that goes down during a check costs no host" { cut_own_link_during health_check; }
@test "a link that goes down during the start costs no restart" { cut_own_link_during host_setup; }

@test "two hosts that crash at once are not mistaken for the network" {
  on_hosts 3 sh -c '"$@" & until [ -e up.1 ] && [ -e up.2 ]; do sleep 0.02; done
    kill -STOP $!; break-host node1 crash; break-host node2 crash; kill -CONT $!; wait $!' sh \
    dlaunch --launcher "$LAUNCHER" -H 'node[0-2]:1' --bind-to none --set min_nodes=1 --set restarts=1 -- \
    sh -c '[ $DLAUNCH_RESTART_COUNT = 1 ] && exec hostname; touch up.$RANK; exec sleep 1000'
  assert_success
  assert_output node0
  refute_contains "$stderr" network
}

@test "a host that fails its check before the first try costs no restart" {
  job 'node[0-2]:1' spares=1 'health_check=test $(hostname) != node1 || { echo ECC errors; exit 3; }' -- '. ./describe'
  assert_success
  assert_equal "$(cut -d' ' -f1-3 <<<"$output" | sort)" $'0 0 node0\n0 1 node2'
  assert_matches "$stderr" "replaced node1 with the spare node2: health_check exited with code 3.*ECC errors"
}

@test "a host that cannot be reached at the start is replaced, and a dead spare passed over" {
  on_hosts 4 sh -c 'break-host node1 crash; break-host node2 crash; exec "$@"' sh \
    dlaunch --launcher "$LAUNCHER" -H 'node[0-3]:1' --set spares=2 -- hostname
  assert_success
  assert_sorted_output node0 node3
  assert_stderr_contains "retired the spare node2"
}

@test "a check that fails everywhere retires nobody" {
  job 'node[0-2]:1' spares=1 restarts=3 'health_check=echo disk full; false' -- 'touch ran'
  assert_status 125
  assert_matches "$stderr" "^dlaunch: no host passes its check, so .* retires no host.*disk full"
  refute test -e ran
  assert_equal "$(summary 's["exit_code"], len(s["tries"]), s["ranks"]')" "125 1 []"
  assert_equal "$(grep -c '"host_faulty".*disk full' logs/*/events.jsonl)" 3
}

@test "a command that is missing everywhere retires nobody" {
  on_hosts 3 dlaunch --launcher "$LAUNCHER" -H 'node[0-2]:1' --set spares=1 -- no-such-program
  assert_status 127
  refute_contains "$stderr" spare
}

@test "a host that has lost a GPU is retired" {
  pretend_hardware "package:2 core:6 pu:2"
  export HWLOC_COMPONENTS=xml,stop HWLOC_XMLFILE=$ROOT/config/examples/machines/four-gpus.xml
  # shellcheck disable=SC2016
  printf '#!/bin/sh\n[ ! -e "%s/lost.$(hostname)" ] || export HWLOC_XMLFILE=%s\nexec "%s"\n' \
    "$PWD" "$PWD/three-gpus.xml" "$DLAUNCH_BUILD/dlaunch-shim" >shim
  chmod +x shim
  sed '0,/pci_type="030[02] \[10de:[0-9a-f]*\]/s//pci_type="0200 [8086:1521]/' "$HWLOC_XMLFILE" >three-gpus.xml
  job 'node[0-2]' spares=1 restarts=1 placement.gpus_per_rank=1 launcher.shim=./shim -- \
    'touch lost.node1; [ $DLAUNCH_RESTART_COUNT = 1 ] && hostname'
  assert_success
  assert_equal "$(sort <<<"$output" | uniq -c | xargs)" "4 node0 4 node2"
  assert_stderr_contains "replaced node1 with the spare node2: it shows only 3 of the 4 GPUs that it had"
}

@test "a host on which the job keeps failing first is retired" {
  job 'node[0-2]:1' spares=1 restarts=5 -- '
    [ $(hostname) != node1 ] || { echo bad memory; exit 5; }
    [ $DLAUNCH_RESTART_COUNT = 3 ] || exec sleep 1000'
  assert_success
  assert_stderr_contains "replaced node1 with the spare node2: the first rank to fail was on this host in 3 tries"
}

@test "if the failure follows the rank, the host is given back, and not blamed again" {
  job 'node[0-2]:1' spares=1 restarts=5 -- '[ $RANK = 1 ] || exec sleep 1000; hostname; exit 5'
  assert_status 5
  assert_output node1 node1 node1 node2 node1 node1
  assert_stderr_contains "so the program is at fault; node1 is back in use"
  assert_equal "$(summary 's["retired_hosts"]')" "[]"
}

@test "a failure elsewhere does not clear a bad host, and with no spare none is suspected" {
  job 'node[0-2]:1' spares=1 restarts=5 -- '
    [ $(hostname) != node1 ] && [ $DLAUNCH_RESTART_COUNT$RANK != 30 ] || exit 1
    [ $DLAUNCH_RESTART_COUNT = 4 ] || exec sleep 1000'
  assert_success
  refute_contains "$stderr" "back in use"
  job 'node[0-2]:1' min_nodes=2 restarts=3 -- '[ $RANK != 2 ]'
  assert_status 1
}

@test "a spare that steps in before the first try takes the slots and the roles of its host" {
  echo '{hosts: "node0:1,node1:2,node2:1,node3:4", spares: 2, health_check: test $(hostname) != node1,
    roles: {a: {ranks: 1, hosts: node0, command: "true"}, b: {ranks: 2, hosts: node1, command: /tmp/b}}}' >job.yaml
  on_hosts 4 sh -c 'on-host node3 ln -s /bin/hostname /tmp/b; exec "$@"' sh dlaunch job.yaml --launcher "$LAUNCHER"
  assert_success
  assert_output node3 node3
  job node0:2,node1:2,node2:4 spares=1 'health_check=test $(hostname) != node1' -- 'echo $WORLD_SIZE'
  assert_output 4 4 4 4
}

@test "a check that the job makes its own hosts fail does not use up the spares" {
  job 'node[0-3]:1' spares=2 restarts=3 'health_check=test ! -e /tmp/litter' -- 'touch /tmp/litter; . ./meet; exit 1'
  assert_status 125
  assert_stderr_contains "no host in use passes its check"
}

@test "a timeout between tries leaves the record of the last one" {
  job node0:1 restarts=100 timeout=4 -- 'exit 3'
  assert_status 124
  assert_equal "$(summary 's["tries"][0]["exit_code"]')" 3
}

@test "a bug that every host shows retires nobody" {
  job 'node[0-2]:1' spares=1 restarts=3 -- '
    trap "" TERM; . ./meet; [ $RANK = 1 ] || sleep 0.3; echo "rank $RANK: No space left on device" >&2; exit 1'
  assert_status 1
  refute_contains "$stderr" node2
}

@test "restart_on picks the exit codes that restart, and quick failures back off" {
  job node0:1 restarts=9 'restart_on=[75]' -- '[ $DLAUNCH_RESTART_COUNT = 3 ] && exit 1; exit 75'
  assert_status 1
  assert_equal "$(grep -o 'again.*' <<<"$stderr")" \
    $'again: restart 1 of 9\nagain in 0.2 s: restart 2 of 9\nagain in 0.4 s: restart 3 of 9'
}

@test "a try that ran for long renews the budget" {
  job node0:1 restarts=1 restart_renewal=0.2 -- 'sleep 0.3; [ $DLAUNCH_RESTART_COUNT = 3 ]'
  assert_success
}
