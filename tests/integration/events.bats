# What dlaunch saw decides how a run ends, and the run can be told afterwards.

load helpers

setup() {
  common_setup
  PATH=$ROOT/tests/integration/programs:$PATH
  use_launcher mpich4
}

# wrap_launcher SHELL-TEXT: ./launcher runs that, and then the real one.
wrap_launcher() {
  # shellcheck disable=SC2016
  printf '#!/bin/sh\n[ "$1" = --version ] || { %s; }\nexec %s "$@"\n' "$1" "$LAUNCHER" >launcher
  chmod +x launcher
}

@test "a line that looks like MPI_Abort's does not overrule the exit code" {
  on_this_host dlaunch --launcher "$LAUNCHER" -n 1 -- \
    sh -c 'echo "application called MPI_Abort(MPI_COMM_WORLD, 7) - process 0" >&2; exit 98'
  assert_status 98
}

@test "a launcher's harmless complaint fails nothing" {
  wrap_launcher 'echo "open of /dev/infiniband failed: Permission denied (13)"'
  on_this_host dlaunch --launcher ./launcher -n 1 -- true
  assert_success
}

@test "stdin that cannot be read is a failure, but nohup's is an empty one" {
  on_this_host sh -c '"$@" <.' sh dlaunch --launcher "$LAUNCHER" -n 1 -- cat
  assert_status 125
  assert_stderr_contains "cannot read stdin: Is a directory"
  on_this_host sh -c '"$@" 0>/dev/null' sh dlaunch --launcher "$LAUNCHER" -n 1 -- cat
  assert_success
}

@test "a log that blocks holds up neither the timeout nor TERM, and what is lost is said" {
  local rank='mkfifo "$(echo logs/*)/rank-0.err"; echo lost >&2; touch up.0; exec sleep 1000'
  on_this_host dlaunch --launcher "$LAUNCHER" -n 1 --set output.dir=logs --set grace=0 --timeout 2s -- sh -c "$rank"
  assert_status 124
  assert_stderr_contains "rank-0.err"
  rm -r logs
  on_this_host signal-when-up 1 TERM dlaunch --launcher "$LAUNCHER" -n 1 --set output.dir=logs --set grace=0 -- \
    sh -c "$rank"
  assert_status 143
}

@test "a summary that blocks does not hold up the end either" {
  on_this_host dlaunch --launcher "$LAUNCHER" -n 1 --set output.dir=logs --timeout 3s -- \
    sh -c 'mkfifo "$(echo logs/*)/summary.json"'
  assert_status 125
  assert_stderr_contains "the summary is lost"
}

@test "an event log that blocks holds up neither the job nor TERM" {
  cat >rank <<'SCRIPT'
mkfifo pipe && mv pipe "$(echo logs/*)/events.jsonl"
[ $DLAUNCH_RESTART_COUNT = 1 ] && touch up.0 && exec sleep 1000
SCRIPT
  on_this_host signal-when-up 1 TERM dlaunch --launcher "$LAUNCHER" -n 1 --set output.dir=logs --set restarts=1 \
    -- sh rank
  assert_status 143
  assert_stderr_contains "the last events are lost"
  assert grep -q '"exit_code": 143' logs/*/summary.json
}

@test "the events and the job are on disk when dlaunch is killed" {
  on_this_host sh -c '"$@" & until grep -qs \"started\" logs/*/events.jsonl; do sleep 0.02; done; kill -KILL $!' sh \
    dlaunch --launcher "$LAUNCHER" -n 1 --set output.dir=logs -- sleep 1000
  assert_success
  assert python3 -c 'import json, sys; [json.loads(line) for line in open(sys.argv[1])]' logs/*/events.jsonl
  assert grep -q sleep logs/*/job.yaml
}

@test "the timeout is one clock for setup and the command, and host_cleanup is outside of it" {
  on_this_host dlaunch --launcher "$LAUNCHER" -n 1 --timeout 2s --set 'setup=sleep 1.5' -- sleep 1.5
  assert_status 124
  on_this_host dlaunch --launcher "$LAUNCHER" -n 1 --timeout 3s --set grace=0 \
    --set 'host_cleanup=sleep 6; touch cleaned' -- echo ran
  assert_success
  assert_output ran
  assert test -e cleaned
}

@test "a host_cleanup that outlasts the grace loses no output" {
  on_this_host signal-when-up 1 TERM dlaunch --launcher "$LAUNCHER" -n 1 --set grace=0.1 \
    --set 'host_cleanup=sleep 3; touch cleaned' -- sh -c 'echo said; touch up.0; exec sleep 1000'
  assert_status 143
  assert_output said
  assert test -e cleaned
  refute_contains "$stderr" lost
}

@test "a limit on the size of files is an error, not a death by signal" {
  on_this_host sh -c 'ulimit -f 2000; exec "$@" >shown' sh dlaunch --launcher "$LAUNCHER" -n 1 -- seq 3000000
  assert_status 125
  assert_stderr_contains "File too large"
}

@test "USR1 before the start is reported; as the warning, it ends the run" {
  wrap_launcher 'kill -USR1 $PPID'
  on_this_host dlaunch --launcher ./launcher -n 1 -- echo ran
  assert_success
  assert_output ran
  assert_stderr_contains "no rank got SIGUSR1, since no program was running"
  on_this_host dlaunch --launcher ./launcher -n 1 --set batch.warn.signal=USR1 -- echo ran
  assert_status 138
  assert_output
}

@test "after a warning there is no restart, and ranks that it kills have saved nothing" {
  on_this_host signal-when-up 1 USR1 dlaunch --launcher "$LAUNCHER" -n 1 --set batch.warn.signal=USR1 \
    --set restarts=3 -- sh -c 'touch up.0; exec sleep 1000'
  assert_status 138
  assert_stderr_contains "nothing was saved"
  refute_contains "$stderr" restart
}

@test "a job that does well while dlaunch is suspended past its time limits succeeds" {
  # shellcheck disable=SC2016
  wrap_launcher 'kill -STOP $PPID; (sleep 4; kill -CONT $PPID) & true'
  on_this_host dlaunch --launcher ./launcher -n 1 --set start_timeout=3 -- true
  assert_success
  on_this_host sh -c 'sh -c "echo \$\$ >pid; exec \"\$@\"" sh "$@" &
    until [ -e done ]; do sleep 0.02; done; sleep 4; kill -CONT $!; wait $!' sh \
    dlaunch --launcher "$LAUNCHER" -n 1 --timeout 3s -- sh -c 'kill -STOP $(cat pid); echo well; touch done'
  assert_success
  assert_output well
}

@test "the rank that fails first and exits last is quoted first" {
  on_hosts 2 dlaunch --launcher "$LAUNCHER" -H node0:1,node1:2 -- sh -c '
    trap "" TERM
    if [ $RANK = 1 ]; then echo "KeyError: lr" >&2; sleep 0.3; touch said; until [ -e gone ]; do sleep 0.02; done; sleep 0.3
    else until [ -e said ]; do sleep 0.02; done; echo "connection closed by peer $RANK" >&2; touch gone; fi
    exit 1'
  assert_status 1
  assert_matches "$stderr" $'last output of rank 1:\n    KeyError: lr\n  the last output of ranks 0,2:\n    connection closed'
}

@test "too few descriptors for the hosts' connections is a clear failure" {
  wrap_launcher 'prlimit --pid $PPID --nofile=$(ls /proc/$PPID/fd | wc -l)'
  on_hosts 4 dlaunch --launcher ./launcher -H 'node[0-3]:1' -- true
  assert_status 125
  assert_stderr_contains "Too many open files"
}

@test "so is a start that fails after a connection had to make way for another" {
  cat >crowd <<'SCRIPT'
exec 3<>/dev/tcp/node0/21000
for _ in {1..100}; do exec {another}<>/dev/tcp/node0/21000; done
read -ru 3
SCRIPT
  wrap_launcher 'prlimit --pid $PPID --nofile=60; bash crowd; exit 1'
  on_hosts 2 dlaunch --launcher ./launcher -H 'node[0-1]:1' --set network.port_range=21000-21000 -- true
  assert_status 125
  assert_stderr_contains "had to refuse connections: Too many open files"
}

@test "a run leaves what is needed to identify and repeat it" {
  cat >job.yaml <<'JOB'
command: echo $DLAUNCH_RESTART_COUNT $WIDTH $API_KEY --eos_token X --sort_key=loss; printf '\377\n'; test $DLAUNCH_RESTART_COUNT = 1
env: {API_KEY: stated, WIDTH: 3}
ranks: 1
restarts: 1
output: {dir: logs}
JOB
  on_this_host dlaunch job.yaml --launcher "$LAUNCHER"
  assert_success
  mv logs/* first
  # The log's mark has the number that the rank sees.
  assert_equal "$(grep -aoE '^(==== dlaunch: try )?[0-9]+' first/rank-0.out)" $'0\n==== dlaunch: try 1\n1'
  assert python3 -c '
import json, os
s = json.load(open("first/summary.json"))
assert s["job_file"] == os.path.realpath("job.yaml") and s["workdir"] == os.getcwd(), s
assert s["command"].startswith("echo $DLAUNCH_RESTART_COUNT") and s["scheduler_job_id"] is None, s
assert [(t["exit_code"], t["failed_rank"], len(t["hosts"])) for t in s["tries"]] == [(1, 0, 1), (0, None, 1)], s
events = [json.loads(line) for line in open("first/events.jsonl")]
assert [e["try"] for e in events if e["event"] == "started"] == [0, 1], events
assert [e["seconds"] for e in events] == sorted(e["seconds"] for e in events), events'
  on_this_host dlaunch first/job.yaml --layout first/layout.json
  assert_success
  assert_output_contains "1 3 stated --eos_token X --sort_key=loss"
}

@test "the hosts are guessed to be like this one, then like the last time, and always checked" {
  wrap_launcher 'echo >>launches'
  launch() { rm -f launches; on_hosts 2 dlaunch --launcher ./launcher -H node0,node1 --map-by ppr:1:package -- where-am-i; }
  pretend_hardware "package:2 core:1 pu:1"
  launch
  assert_sorted_output "0 node0 0" "1 node0 1" "2 node1 0" "3 node1 1"
  assert_equal "$(wc -l <launches)" 1
  pretend_hardware "package:1 core:4 pu:1" node1
  for count in 2 1; do
    launch
    assert_sorted_output "0 node0 0" "1 node0 1" "2 node1 0-3"
    assert_equal "$(wc -l <launches)" $count
  done
}
