# Which job a command means, and the list of jobs from a job's start or submission on.

load helpers
load helpers/batch

setup() {
  common_setup
  use_launcher mpich4
  export LAUNCHER
  cat >job.yaml <<YAML
name: train
launcher: $LAUNCHER
ranks: 1
command: touch "up.\${TAG:-job}"; exec sleep 60
YAML
}

# scene HOSTS <SCRIPT: like `under`, with no scheduler.
scene() {
  { declare -f await states && echo 'set -euo pipefail' && cat; } >scene
  on_hosts "$1" bash scene </dev/null
}

@test "a job is listed during its setup, and stop refuses to choose between it and an older one" {
  scene 2 <<'SCRIPT'
TAG=old dlaunch job.yaml 2>/dev/null & old=$!
await test -e up.old
dlaunch job.yaml --set 'setup=touch in-setup; exec sleep 60' 2>err & new=$!
await test -e in-setup
states
dlaunch stop train 2>refusal || echo "refused $?"
dlaunch signal TERM || echo "refused $?"
id=$(dlaunch status train --format json | jq -r .id)
grep -c "$id  train, setting up\|train, running" refusal
dlaunch signal "$id" USR1 || echo "no ranks $?"
ssh -n node1 env "XDG_STATE_HOME=$XDG_STATE_HOME" "$(command -v dlaunch)" stop "$id"
states
wait $new || echo "new $?"
dlaunch stop train
wait $old || echo "old $?"
SCRIPT
  assert_output "setting up,running" "refused 2" "refused 2" 2 "no ranks 2" "failed,running" "new 143" "old 143"
}

@test "a job keeps its id from setup on, logs -f waits for it, and a failed setup is listed" {
  scene 1 <<'SCRIPT'
dlaunch --launcher "$LAUNCHER" -n 1 --set output.dir=logs -- echo previous >/dev/null
dlaunch --launcher "$LAUNCHER" -n 1 --set output.dir=logs \
  --set 'setup=touch in-setup; until [ -e go ]; do sleep 0.05; done' -- printenv DLAUNCH_JOB_ID >/dev/null &
await test -e in-setup
dlaunch status --format json | jq -r .id >id
dlaunch logs -f >followed &
touch go
wait
dlaunch job.yaml --set setup=false || true
dlaunch status
SCRIPT
  assert_equal "$(<followed)" "$(<id)"
  assert_output_contains "has ended with exit code 125: setup failed"
}

@test "stop spares an older job while a newer one could not be listed" {
  scene 1 <<'SCRIPT'
mkdir -p "$XDG_STATE_HOME"
mount -t tmpfs -o size=64k tmpfs "$XDG_STATE_HOME"
TAG=old dlaunch job.yaml 2>/dev/null & old=$!
await test -e up.old
id=$(dlaunch status --format json | jq -r .id)
cat /dev/zero >"$XDG_STATE_HOME/full" || true
dlaunch stop train || echo "full $?"
TAG=new dlaunch job.yaml 2>/dev/null & new=$!
await test -e up.new
rm "$XDG_STATE_HOME/full"
dlaunch stop train || echo "unlisted $?"
dlaunch stop || echo "unlisted $?"
kill -0 $old
dlaunch stop "$id"
kill $new
wait
SCRIPT
  assert_success
  assert_output "full 2" "unlisted 2" "unlisted 2"
}

@test "a job on a dead host can be forgotten, as the refusals say, and then its name is free" {
  scene 2 <<'SCRIPT'
TAG=dead on-host node1 dlaunch job.yaml 2>/dev/null &
await test -e up.dead
id=$(dlaunch status --format json | jq -r .id)
dlaunch stop --forget "$id" || echo "answers $?"
break-host node1 cut
break-host node1 crash
dlaunch job.yaml 2>/dev/null & job=$!
await test -e up.job
dlaunch stop train 2>refusals || echo "doubt $?"
dlaunch stop "$id" 2>>refusals || echo "silent $?"
grep -c "dlaunch stop --forget $id" refusals
dlaunch stop --forget "$id"
states
dlaunch stop
wait $job || echo "stopped $?"
SCRIPT
  assert_success
  assert_output "answers 2" "doubt 2" "silent 125" 2 running,killed "stopped 143"
}

@test "a number or a short word is not taken for a name or the start of an id" {
  scene 1 <<'SCRIPT'
dlaunch job.yaml --set name=24 2>/dev/null & job=$!
await test -e up.job
id=$(dlaunch status --format json | jq -r .id)
dlaunch stop "${id:0:2}" || echo "short $?"
# The release could give a job this id.
cd "$XDG_STATE_HOME/dlaunch/jobs"
sed "s/$id/24f0f5e7ddab/" "$id.live" >24f0f5e7ddab.live
rm "$id.live"
dlaunch stop 24 || echo "number $?"
dlaunch status 24 || echo "number $?"
kill -0 $job
dlaunch stop 24f0f5
wait $job || echo "ended $?"
SCRIPT
  assert_output "short 2" "number 2" "number 2" "ended 143"
}

@test "logs shows the launcher's messages after the ranks' own, unless ranks are selected" {
  cat >job.yaml <<YAML
launcher: $LAUNCHER
ranks: 1
output: {dir: logs}
command: echo rank >&2; touch up; until [ -e go ]; do sleep 0.05; done; echo last >&2
YAML
  scene 1 <<'SCRIPT'
dlaunch job.yaml 2>/dev/null &
await test -e up
echo library >"$(echo logs/job-*)/launcher.err"
dlaunch logs -f 2>followed &
await grep rank followed
touch go
wait
xargs <followed
dlaunch logs 2>&1 >/dev/null | xargs
dlaunch logs --rank 0 2>&1 | xargs
SCRIPT
  assert_success
  assert_output "rank last library" "rank last library" "rank last"
}

@test "the entries that the release wrote still open" {
  mkdir -p "$XDG_STATE_HOME/dlaunch"
  cp -r "$ROOT/tests/data/job-list-1" "$XDG_STATE_HOME/dlaunch/jobs"
  on_hosts 2 on-host node1 dlaunch ps --format json
  assert_equal "$(jq -c '.jobs[] | [.name, .state, .ranks, .exit_code, .scheduler_id]' <<<"$output")" \
    '["cut-off","killed",1,null,null]
["broken","failed",1,3,null]
["train","succeeded",2,0,"1"]'
  on_hosts 1 dlaunch status 1
  assert_matches "$output" '^train .* has ended with exit code 0$'
}
