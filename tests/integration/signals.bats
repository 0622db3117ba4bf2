# Signals reach the ranks' programs, which get all of their grace.

load helpers

setup() {
  common_setup
  PATH=$ROOT/tests/integration/programs:$PATH
}

# One job has the command in all three forms. The compound one must not go on after the stop.
write_job() {
  cat >job.yaml <<YAML
hosts: [node0:1, node1:2]
roles:
  list: {ranks: 1, command: [saver, "$1"]}
  simple: {ranks: 1, command: saver $1}
  compound: {ranks: 1, command: "cd . && saver $1; echo went on"}
YAML
}

# Longer than any launcher's own wait between TERM and KILL.
check_grace() {
  use_launcher "$1"
  if [[ ${DLAUNCH_TEST_FULL:-} == 1 ]]; then write_job 5; else write_job 2.5; fi
  on_hosts 2 signal-when-up 3 TERM dlaunch job.yaml --launcher "$LAUNCHER" --set restarts=1
  assert_status 143
  assert_sorted_output "rank "{0,1,2}" saved"
  assert_matches "$stderr" "^dlaunch: interrupted by SIGTERM after [^;]*"$'\n  dlaunch stopped 3 ranks$'
}

@test "ranks finish saving on TERM under Open MPI 4" { check_grace openmpi4; }
@test "ranks finish saving on TERM under Open MPI 5" { check_grace openmpi5; }
@test "ranks finish saving on TERM under Hydra 4" { check_grace mpich4; }
@test "ranks finish saving on TERM under Hydra 5" { full_suite_only && check_grace mpich5; }
@test "ranks finish saving on TERM under MVAPICH" { full_suite_only && check_grace mvapich; }
@test "ranks finish saving on TERM under Intel MPI" { check_grace intelmpi; }

@test "USR1 and USR2 reach every form of command, and end nothing" {
  use_launcher openmpi5
  write_job 0
  on_hosts 2 signal-when-up 3 "USR1 $(echo await:usr1.{0,1,2}) USR2 $(echo await:usr2.{0,1,2}) INT" \
    dlaunch job.yaml --launcher "$LAUNCHER"
  assert_status 130
  assert_sorted_output "rank "{0,1,2}" "{"got USR1","got USR2",saved}
}

@test "a suspended rank gets to save, also under the shim alone" {
  cat >scene <<'SCRIPT'
rm -f pid
"$@" sh -c 'trap "echo saved; exit" TERM; echo $$ >pid; kill -STOP $$' &
until [ -s pid ] && grep -q stopped "/proc/$(cat pid)/status"; do sleep 0.02; done
kill $! && wait $!
SCRIPT
  on_this_host bash scene dlaunch --launcher local -n 1 --
  assert_output saved
  use_launcher mpich4
  on_this_host bash scene "$LAUNCHER" -n 1 dlaunch-shim
  assert_output_contains saved
}

@test "the others get their grace when a rank fails" {
  use_launcher openmpi4
  on_this_host dlaunch --launcher "$LAUNCHER" -n 2 --oversubscribe -- \
    sh -c '[ $RANK = 1 ] || exec saver 1.5; until [ -e up.0 ]; do sleep 0.02; done; exit 3'
  assert_status 3
  assert_output "rank 0 saved"
}

@test "a rank that ignores TERM is killed when the grace is over" {
  use_launcher mpich4
  on_this_host signal-when-up 1 TERM dlaunch --launcher "$LAUNCHER" -n 1 --set grace=0.3 -- \
    sh -c 'trap "" TERM; touch up.0; sleep 1000'
  assert_status 143
  assert_stderr_contains "had to kill 1 rank, which may not have saved"
  assert_stderr_contains "the grace of 0.3 s ran out; to give more time, raise grace"
}

@test "a second Ctrl-C kills at once" {
  use_launcher mpich4
  on_this_host signal-when-up 1 "INT await:slow INT" dlaunch --launcher "$LAUNCHER" -n 1 \
    --set grace=1h -- bash -c 'trap "sleep 0.3; touch slow" INT; touch up.0; while :; do sleep 0.05; done'
  assert_status 130
}

@test "a reader that takes nothing does not delay a signal" {
  use_launcher mpich4
  mkfifo stuck
  on_this_host signal-when-up 1 "await:full TERM" sh -c 'exec "$@" 1<>stuck' sh \
    dlaunch --launcher "$LAUNCHER" -n 1 --set grace=0.5 -- \
    sh -c 'trap "touch heard; exit" TERM; touch up.0; fill-pipe stuck
      echo more; timeout 0.5 yes; touch full; sleep 1000 & wait'
  assert_status 143
  assert test -e heard
  assert_stderr_contains "the program that reads dlaunch's output stopped reading"
}

@test "nor does it when dlaunch has something of its own to say on that stream" {
  use_launcher mpich4
  mkfifo stuck
  on_this_host signal-when-up 1 "await:again TERM" sh -c 'exec "$@" 1<>stuck 2>&1' sh \
    dlaunch --launcher "$LAUNCHER" -n 1 --set grace=0.5 --set restarts=1 -- sh -c '
      [ -e up.0 ] || { touch up.0; fill-pipe stuck; exit 3; }
      trap "touch heard; exit" TERM; echo more; touch again; sleep 1000 & wait'
  assert_status 143
  assert test -e heard
}

@test "nor does a full stderr keep an interrupted dlaunch from ending" {
  use_launcher mpich4
  mkfifo stuck
  on_this_host signal-when-up 1 TERM sh -c 'exec "$@" 2<>stuck' sh \
    dlaunch --launcher "$LAUNCHER" -n 1 -- \
    sh -c 'fill-pipe stuck; touch up.0; exec sleep 1000'
  assert_status 143
}

@test "what dlaunch says while its stream is full arrives once there is room" {
  use_launcher mpich4
  mkfifo slow
  on_this_host sh -c '"$@" >slow 2>&1 & exec <slow; until [ -e again ]; do sleep 0.02; done
      cat >seen; wait $!' sh \
    dlaunch --launcher "$LAUNCHER" -n 1 --set restarts=1 -- sh -c '
      [ -e first ] || { touch first; fill-pipe slow; exit 3; }
      touch again; until grep -qs "restart 1 of 1" seen; do sleep 0.02; done'
  assert_success
  assert grep -q "exited with code 3" seen
}

@test "a job that succeeded exits 0 though its last warning finds no reader" {
  use_launcher mpich4
  mkfifo slow
  on_this_host sh -c '"$@" 2>slow & exec <slow
      until [ -e logs/*/summary.json ]; do sleep 0.02; done; sleep 0.5; exec <&-; wait $!' sh \
    dlaunch --launcher "$LAUNCHER" -n 1 --set output.dir=logs -- \
    sh -c 'fill-pipe slow; sleep 1000 & exit 0'
  assert_success
}

@test "at a terminal: a prompt shows, Ctrl-Z and fg do no harm, and the answer arrives" {
  use_launcher openmpi4
  cat >ask <<'SCRIPT'
[ -t 1 ] && printf 'Your name? '
read -r name
echo "Hello, $name."
SCRIPT
  on_this_host at-terminal "dlaunch --launcher $LAUNCHER -n 1 -- sh ask"$'\n' "Your name? " \
    $'\x1a' Stopped $'bg\n' '$ ' $'fg; echo status=$?\n' "sh ask" $'Ada\n' "status=0"
  assert_success
  assert_output_contains "Hello, Ada."
}

@test "at a terminal, Ctrl-C gives the rank its grace" {
  use_launcher openmpi4
  echo 'trap "sleep 1.5; echo saved; exit" INT; echo ready; while :; do sleep 0.05; done' >rank
  on_this_host at-terminal "dlaunch --launcher $LAUNCHER -n 1 -- sh rank"$'\n' ready \
    $'\x03' "interrupted by SIGINT"
  assert_success
  assert_output_contains saved
}

@test "a shell's helpers do not die of a signal that its program handles" {
  use_launcher mpich4
  cat >job.yaml <<'YAML'
roles:
  pipeline: {ranks: 1, command: "saver 0.2 2>&1 | tee log"}
  background: {ranks: 1, command: "saver 0.2 & wait; echo went on"}
  subshell: {ranks: 1, command: "(cd . && saver 0.2; true); echo went on"}
YAML
  on_this_host signal-when-up 3 "USR1 $(echo await:usr1.{0,1,2}) TERM" dlaunch job.yaml --launcher "$LAUNCHER"
  assert_status 143
  assert_sorted_output "rank "{0,1,2}" "{"got USR1",saved}
}

@test "a warning spares a program's own helpers, and kills a rank in which nothing handles it" {
  use_launcher mpich4
  cat >train <<'SCRIPT'
sleep 1000 &
trap 'sleep 0.1; grep -q "^State:.S" /proc/$!/status && echo saved; kill $!; exit 0' USR1
touch up.0
wait
SCRIPT
  on_this_host signal-when-up 1 USR1 dlaunch --launcher "$LAUNCHER" -n 1 -- sh train
  assert_output saved
  on_this_host signal-when-up 1 USR1 dlaunch --launcher "$LAUNCHER" -n 1 -- sh -c 'touch up.0; sleep 1000'
  assert_status 138
}

@test "a compound command whose shell gets TERM from outside has not succeeded" {
  use_launcher mpich4
  echo 'command: sh -c "kill $$"; echo evaluated' >job.yaml
  on_this_host dlaunch job.yaml --launcher "$LAUNCHER" -n 1
  assert_status 143
  assert_output
}

@test "a command may source a file that is written for bash" {
  use_launcher mpich4
  echo 'words=(a b); export WORD=${words[1]}' >env.rc
  for command in 'source env.rc && printenv WORD' 'if true; then source env.rc; fi; printenv WORD'; do
    echo "command: $command" >job.yaml
    on_this_host dlaunch job.yaml --launcher "$LAUNCHER" -n 1
    assert_success
    assert_output b
  done
}
