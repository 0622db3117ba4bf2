# Nothing of an old try writes once a new one runs, though its host is out of dlaunch's reach.

load helpers

setup() {
  common_setup
  use_launcher mpich4
  # Notes its argument and its try in "writes", again and again.
  echo 'while :; do echo $1 $DLAUNCH_RESTART_COUNT $(hostname) >>writes; sleep 0.05; done' >keep-writing
  cat >job.yaml <<JOB
launcher: $LAUNCHER
hosts: node0:1,node1:1,node2:1
spares: 1
restarts: 1
host_timeout: 1
grace: 1
JOB
  cat >>job.yaml <<'JOB'
command: '[ $DLAUNCH_RESTART_COUNT = 1 ] || { echo $$ >up.$RANK; exec sleep 1000; }'
host_setup: |
  echo setup $DLAUNCH_RESTART_COUNT $(hostname) >>writes
  if [[ ! -e broken && $NODE_RANK == 1 ]]; then
    echo $DLAUNCH_SCRATCH >scratch
    setsid sh keep-writing service &
    eval "$DURING_SETUP"
  fi
host_cleanup: |
  if [[ $DLAUNCH_SCRATCH == $(<scratch) ]]; then sh keep-writing cleanup; fi
JOB
  # scene BREAK AFTERWARDS COMMAND...: BREAK once both ranks are up; AFTERWARDS once dlaunch has
  # ended. It then waits until the old try's scratch folder is gone.
  cat >scene <<'SCRIPT'
signal_node1() { for pid in $(pgrep --ns $(cat /run/cluster/node1.pid) --nslist uts "$2"); do kill -$1 $pid; done; }
"${@:3}" &
until [[ -e up.0 && -e up.1 ]]; do sleep 0.02; done
touch broken
eval "$1"
wait $!
status=$?
echo ended >>writes
eval "$2"
while on-host node1 test -e "$(<scratch)"; do sleep 0.02; done
break-host node1 crash
exit $status
SCRIPT
}

# refute_writes_after REGEX: the old try wrote nothing after the first line that matches.
refute_writes_after() {
  assert grep -Eq "$1" writes
  assert_equal "$(sed -En "/$1/,\$p" writes | grep -Ev '^(setup|ended)' | sort -u)" ""
}

@test "a cut-off host gets the grace for host_cleanup, and the next try waits for that" {
  on_hosts 3 bash scene 'break-host node1 cut' '' dlaunch job.yaml
  assert_success
  assert grep -q "cleanup 0 node1" writes
  refute_writes_after '^setup 1'
  assert_stderr_contains "a lost host may still be running host_cleanup"
}

@test "so does a host whose relay was killed" {
  on_hosts 3 bash scene 'signal_node1 KILL dlaunch-relay' '' dlaunch job.yaml
  assert_success
  assert grep -q "cleanup 0 node1" writes
  refute_writes_after '^setup 1'
}

@test "and one whose relay was killed during host_cleanup" {
  on_hosts 3 bash scene 'kill -KILL $(<up.1)
    until grep -q cleanup writes; do sleep 0.02; done; signal_node1 KILL dlaunch-relay' '' dlaunch job.yaml
  assert_success
  refute_writes_after '^setup 1'
}

@test "a host that is cut off during host_setup is quiet before its spare is set up" {
  DURING_SETUP='touch up.0 up.1; sh keep-writing staging' on_hosts 3 bash scene 'break-host node1 cut' '' \
    dlaunch job.yaml --set restarts=0 --set command=true
  assert_success
  refute_writes_after '^setup 0 node2'
}

@test "a host that wakes after it was given up does not begin its host_cleanup" {
  on_hosts 3 bash scene 'break-host node1 cut; signal_node1 STOP dlaunch-' \
    'signal_node1 CONT dlaunch-' dlaunch job.yaml
  assert_success
  refute grep -q cleanup writes
}

@test "a round that may be requeued does not end before its lost host is quiet" {
  sed -i 's/^hosts: .*/nodes: 2/; /^spares/d; /^restarts/d' job.yaml
  dlaunch submit --dry-run job.yaml --set 'batch={system: lsf, requeue: true}' >script
  LSB_JOBID=34 LSB_MCPU_HOSTS="node0 1 node1 1" on_hosts 3 bash scene 'break-host node1 cut' '' bash script
  assert_status 125
  assert grep -q "cleanup 0 node1" writes
  refute_writes_after '^ended'
}

@test "with no try to follow, host_cleanup keeps all its time when dlaunch is killed" {
  on_hosts 3 bash scene 'kill -KILL $!' '' dlaunch job.yaml --set restarts=0 --set grace=0 \
    --set 'host_cleanup=sleep 0.3; touch cleaned.$NODE_RANK'
  assert test -e cleaned.1
}

@test "a restart does not wait for hosts that have said that they are clean" {
  on_hosts 3 dlaunch job.yaml --set grace=1h --set host_cleanup=true --set 'command=test $DLAUNCH_RESTART_COUNT = 1'
  assert_success
  refute_contains "$stderr" waiting
}
