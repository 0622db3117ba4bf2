# Looking into a running job, and catching a hang.

load helpers

setup() {
  common_setup
  PATH=$ROOT/tests/integration/programs:$PATH
  use_launcher mpich4
  export LAUNCHER
}

# start RANKS ARGUMENT...: runs dlaunch as $job, and waits until that many ranks have printed "up".
start() {
  : >out
  dlaunch --launcher "$LAUNCHER" --oversubscribe "${@:2}" >out 2>err &
  job=$!
  until (($(grep -c '^up' out) == $1)); do
    kill -0 $job || { cat err >&2 && exit 1; }
    sleep 0.02
  done
}

# on HOST ARGUMENT...: runs dlaunch there, with the same home folder.
on() {
  ssh -n "$1" env "XDG_STATE_HOME=$XDG_STATE_HOME" "$(command -v dlaunch)" "${@:2}"
}

# scene [OPTION...] HOSTS <SCRIPT: runs the script on node0. It can call those two.
scene() {
  { declare -f start on && echo 'set -e' && cat; } >scene
  on_hosts "$@" bash scene </dev/null
}

use_py_spy() {
  local path
  path=$(tool_path py-spy) || missing "needs py-spy: see scripts/install-needs"
  PATH=$PATH:${path%/*}
}

@test "status, ps and stop work from a host that only shares the home folder" {
  scene 3 <<'SCRIPT'
start 4 -H node0:2,node1:2 --set name=train -- sh -c 'trap "echo saved; exit" TERM
  echo up; while :; do sleep 1 & wait; done'
on node2 status train --format json >status.json
on node2 ps >running
on node2 stop
dlaunch ps --format json >ended.json
wait $job || echo $?
SCRIPT
  assert_output 143
  assert_equal "$(jq -r '.ranks[] | "\(.rank) \(.host) \(.pid > 0)"' status.json | xargs)" \
    "0 node0 true 1 node0 true 2 node1 true 3 node1 true"
  assert_matches "$(<running)" 'train +running +4 +2 '
  assert_equal "$(jq -c '.jobs[] | [.name, .state, .exit_code]' ended.json)" '["train","failed",143]'
  assert_equal "$(grep -c saved out)" 4
}

@test "status names the program under a shell, and puts a stopped rank first" {
  scene 1 <<'SCRIPT'
start 4 -n 4 -- bash -c 'sleep 60 & echo $! >pid$RANK; until grep -q sleep /proc/$!/comm; do :; done; echo up; wait'
kill -STOP "$(<pid2)"
until grep -q "^State:.T" "/proc/$(<pid2)/status"; do sleep 0.01; done
dlaunch status
dlaunch stacks >stacks
dlaunch status --format json >status.json
dlaunch signal KILL
SCRIPT
  assert_matches "${lines[2]}" "^2 +node0 +$(<pid2) +stopped"
  assert_matches "${lines[3]}" '^0-1,3 +node0 +- +sleeping'
  assert_equal "$(head -n 1 stacks)" "rank 2 (node0): stopped by a signal"
  assert_equal "$(jq -r '.ranks[].pid' status.json)" "$(cat pid?)"
  assert_equal "$(jq -r '.ranks[].state' status.json | xargs)" "sleeping sleeping stopped sleeping"
}

check_wrong_collective() {
  use_launcher "$1"
  use_mpi_program wrong_collective
  cp "$MPI_PROGRAM" program
  scene --user 2 <<'SCRIPT'
start 4 -H node0:2,node1:2 -- ./program 2
until dlaunch stacks --format json >stacks.json && [[ $(jq '.groups | length' stacks.json) == 2 ]]; do :; done
dlaunch signal QUIT
until grep -q 'ranks 0-1,3' err; do sleep 0.05; done
dlaunch status --format json | jq -r .phase
dlaunch stop
SCRIPT
  assert_output running
  assert_equal "$(jq -r '.groups[].ranks' stacks.json | xargs)" "2 0-1,3"
  assert_matches "$(<err)" 'the job keeps running
  rank 2 \(node1\) is at a different place in the program than the other ranks
  rank 2: +MPI_Barrier .*< save_checkpoint .*
  ranks 0-1,3: MPI_Allreduce .*< sum_gradients '
}

@test "an ordinary user finds the rank in the wrong collective under MPICH" { check_wrong_collective mpich4; }
@test "an ordinary user finds the rank in the wrong collective under Open MPI" { check_wrong_collective openmpi4; }

@test "stall_timeout names the PyTorch rank that is stuck in its data loader" {
  use_python torch
  use_py_spy
  # The file shows progress for as long as PyTorch takes to start.
  TIME_LIMIT=120 scene 2 <<SCRIPT
touch out
until [[ \$(grep -c up out) == 3 ]]; do touch beat; sleep 0.1; done &
dlaunch --launcher "$LAUNCHER" -H node0:2,node1:1 --set stall_timeout=2s --set progress_files=[beat] \
  -- sh -c '$PYTHON $ROOT/tests/integration/programs/stuck_loader.py; exit' >out
SCRIPT
  assert_status 124
  assert_matches "$stderr" 'no rank has .* for 2.* s \(stall_timeout\)
  rank 1 \(node0\) is at a different place in the program than the other ranks.*
  rank 1: +fetch_next_shard \(stuck_loader.py:10\) < __getitem__ .* < train \(stuck_loader.py:23\).*
  ranks 0,2: all_reduce \(distributed_c10d.py:[0-9]+\) .*< train \(stuck_loader.py:24\)'
}

@test "a stall restarts the job, and says so when no rank stands out" {
  on_this_host dlaunch --launcher "$LAUNCHER" -n 2 --oversubscribe --set stall_timeout=1s --set restarts=1 \
    -- sh -c '[ $DLAUNCH_RESTART_COUNT = 1 ] || exec sleep 60'
  assert_success
  assert_stderr_contains "all ranks are at the same place"
  assert_stderr_contains "restart 1 of 1"
}

@test "dots with no line end, a file that grows and a slow reader are no stall" {
  local job=(dlaunch --launcher "$LAUNCHER" -n 2 --oversubscribe --set stall_timeout=1s)
  on_this_host "${job[@]}" -- sh -c 'for i in $(seq 20); do [ $RANK = 0 ] || printf .; sleep 0.1; done'
  assert_success
  on_this_host "${job[@]}" --set 'progress_files=[step*]' -- sh -c 'for i in $(seq 20); do echo >>steps; sleep 0.1; done'
  assert_success
  on_this_host bash -o pipefail -c '"$@" | { sleep 2.5; wc -c; }' bash "${job[@]}" -- head -c 20000000 /dev/zero
  assert_success
  assert_output 40000000
}

@test "a timeout reports the stacks, by gdb where there is no eu-stack, and the states with neither" {
  mkdir tools
  ln -s "$(command -v sleep)" "$(command -v "$LAUNCHER")" "$(command -v hydra_pmi_proxy)" tools
  cp "$(command -v sleep)" nap
  local job=(env "PATH=$PWD/tools" "$DLAUNCH_BUILD/dlaunch" --launcher "$LAUNCHER" -n 1 --timeout 1.5s -- ./nap 60)
  on_this_host "${job[@]}"
  assert_status 124
  assert_matches "$stderr" 'could not read the stack of any rank.*rank 0: sleeping.*install elfutils'
  need_command gdb
  ln -s "$(command -v gdb)" tools
  on_this_host "${job[@]}"
  assert_matches "$stderr" 'rank 0: clock_nanosleep \(libc'
}

@test "a debugger that hangs neither hangs dlaunch nor leaves the rank stopped" {
  mkdir tools
  printf '#!/bin/sh\nkill -STOP $4; exec sleep 60\n' >tools/eu-stack
  chmod +x tools/eu-stack
  PATH=$PWD/tools:$PATH on_this_host dlaunch --launcher "$LAUNCHER" -n 1 --timeout 1.5s -- \
    perl -e '$SIG{TERM} = sub { print "saved\n"; exit }; sleep 1 while 1'
  assert_status 124
  assert_stderr_contains "eu-stack gave no answer in time"
  assert_output saved
}

@test "logs shows a running job's recent output and follows it, and an ended job's files" {
  scene 2 <<'SCRIPT'
start 2 -H node0:1,node1:1 -- sh -c 'trap "echo bye $RANK; exit" USR1; echo up $RANK; while :; do sleep 0.05; done'
dlaunch logs
dlaunch logs --rank 1 -f >followed &
until [[ -s followed ]]; do sleep 0.02; done
dlaunch signal usr1
wait
cat followed
dlaunch logs || echo $?
dlaunch --launcher "$LAUNCHER" -n 2 --oversubscribe --set output.dir=logs -- printenv RANK >/dev/null
dlaunch logs -f
SCRIPT
  assert_output "[0] up 0" "[1] up 1" "up 1" "bye 1" 2 "[0] 0" "[1] 1"
  assert_stderr_contains "set output.dir"
}

@test "attach drives pdb on a remote rank: Ctrl-C reaches it, and detaching leaves it running" {
  cat >job.py <<'SCRIPT'
import os, pdb, time
rank = int(os.environ["RANK"])
if rank == 1:
    print("up")
    pdb.Pdb(nosigint=True).set_trace()
    try:
        print("napping")
        time.sleep(60)
    except KeyboardInterrupt:
        print("woken")
    print("got", input())
SCRIPT
  scene 2 <<'SCRIPT'
start 1 -H node0:1,node1:1 --set attach=true -- python3 job.py
at-terminal $'dlaunch attach --rank 1\n' '(Pdb) ' $'p rank + 41\r' 42 $'\x1d' $'keeps running\r\n$ ' \
  $'dlaunch attach --rank 1\n' detaches $'c\r' napping $'\x03' woken $'bye\r' $'has ended\r\n$ '
wait $job
SCRIPT
  assert_success
  assert_contains "$(<out)" "got bye"
}

@test "a job is chosen by name, id or as the latest, and a killed dlaunch is not running" {
  scene 2 <<'SCRIPT'
dlaunch --launcher "$LAUNCHER" -n 1 --set name=old -- false 2>/dev/null || true
start 1 -n 1 --set name=new -- sh -c 'echo up; exec sleep 60'
id=$(dlaunch status old --format json | jq -r .id)
for word in "" "${id:0:8}"; do dlaunch status $word --format json | jq -r .name; done
dlaunch attach --rank 0 || echo $?
dlaunch status nobody || echo $?
dlaunch signal SEGV || echo $?
kill -KILL $job
wait $job || true
on node1 ps --format json | jq -r '.jobs[].state'
dlaunch status new --format json | jq -r .state
SCRIPT
  assert_output new old 2 2 2 killed failed killed
  assert_stderr_contains "start it with --set attach=true"
}

@test "only the owner can read a job's file, and a wrong secret gets nothing" {
  scene 2 <<'SCRIPT'
start 1 -n 1 -- sh -c 'echo up; exec sleep 60'
stat -c %a "$XDG_STATE_HOME"/dlaunch/jobs{,/*}
cp -a "$XDG_STATE_HOME" guessed
sed -i -E 's/"secret": "[0-9a-f]+/"secret": "0/' guessed/dlaunch/jobs/*
XDG_STATE_HOME=$PWD/guessed on node1 stop || echo refused
dlaunch status --format json | jq -r .phase
dlaunch stop
SCRIPT
  assert_output 700 600 refused running
}

@test "old records are pruned, and a home that is full or read-only stops no job" {
  scene 1 <<'SCRIPT'
job=(dlaunch --launcher "$LAUNCHER" -n 1 -- echo ran)
"${job[@]}"
touch -d yesterday "$XDG_STATE_HOME"/dlaunch/jobs/{1..150}.ended
"${job[@]}"
find "$XDG_STATE_HOME" -name '*.ended' | wc -l
dlaunch ps --format json | jq '.jobs | length'
mount -t tmpfs -o size=4k tmpfs "$XDG_STATE_HOME"
head -c 4096 /dev/zero >"$XDG_STATE_HOME/full"
"${job[@]}"
mount -o remount,ro "$XDG_STATE_HOME"
"${job[@]}"
SCRIPT
  assert_output ran ran 100 2 ran ran
  assert_no_stderr
}

@test "stop finds a job by Slurm's id, and gives its ranks the whole grace under srun" {
  scene --with slurm 2 <<'SCRIPT'
touch out
sbatch -Q -N2 -o out --wrap "exec dlaunch --launcher srun -n 2 --ranks-per-node 1 -- \
  sh -c 'trap \"sleep 1.5; echo saved; exit\" TERM; echo up; while :; do sleep 0.1; done'"
until [[ $(grep -c up out) == 2 ]]; do sleep 0.05; done
on node1 stop "$(squeue -h -o %i)"
grep -c saved out
SCRIPT
  assert_output 2
}

@test "a job with report: false that nobody looks at wakes no process of dlaunch's" {
  scene 1 <<'SCRIPT'
start 2 -n 2 --set report=false -- sh -c 'echo up; exec sleep 60'
dlaunch status >/dev/null
switches() { for pid in $(pgrep dlaunch); do cat /proc/"$pid"/task/*/status; done | grep ctxt_switches; }
until before=$(switches) && sleep 0.2 && [[ $before == "$(switches)" ]]; do :; done
sleep 2
[[ $before == "$(switches)" ]] && echo asleep
dlaunch stop
SCRIPT
  assert_output asleep
}

@test "Ctrl-\\ at a terminal reports, and ends nothing" {
  on_this_host at-terminal "dlaunch --launcher $LAUNCHER -n 2 --oversubscribe -- sh -c 'echo up\$RANK; [ \$RANK = 1 ] || head -n 1'; echo code \$?"$'\n' \
    up0 $'\x1c' "the job keeps running" $'more\n' "code 0"
  assert_success
}

@test "a rank that waits in the kernel is pointed out, and no debugger is set on it" {
  compile_once "$DLAUNCH_BUILD/test-programs/in_kernel" "$ROOT/tests/integration/programs/in_kernel.c" cc
  on_this_host dlaunch --launcher "$LAUNCHER" -n 3 --oversubscribe --set stall_timeout=1s -- \
    sh -c '[ $RANK = 1 ] && exec "$0"; exec sleep 60' "$DLAUNCH_BUILD/test-programs/in_kernel"
  assert_status 124
  assert_matches "$stderr" 'rank 1 \(.*\) is waiting in the kernel'
  refute_contains "$stderr" "no answer"
}

@test "a rank runs under gdb, and Ctrl-C stops it there" {
  need_command gdb
  scene 1 <<'SCRIPT'
start 1 -n 2 --set attach=true --set wrap.ranks=1 --set 'wrap.with=[gdb, -q, -nx, -ex, run, --args]' \
  -- sh -c '[ $RANK = 0 ] || { printf "\nup\n"; read line; }'
at-terminal $'dlaunch attach --rank 1\n' detaches $'\x03' SIGINT $'kill\ry\rquit\r' $'has ended\r\n$ '
wait $job
SCRIPT
  assert_success
}

@test "stacks reads Python and native programs in containers" {
  use_python torch
  use_py_spy
  need_command ch-run gdb
  [[ -d $DLAUNCH_TEST_CACHE/debian13 ]] || missing "needs Debian 13: see scripts/install-needs"
  APPTAINER=$(tool_path apptainer) || missing "needs apptainer: see scripts/install-needs"
  PATH=$PATH:${APPTAINER%/*}
  cat >job.py <<'SCRIPT'
import threading, time
def rest(): print("up"); time.sleep(60)
threading.Thread(target=time.sleep, args=(60,), daemon=True).start()
rest()
SCRIPT
  scene --user 1 <<SCRIPT
for runtime in "apptainer, args: [--pid]" charliecloud; do
  start 2 -n 2 --set "container={image: $DLAUNCH_TEST_CACHE/debian13, mounts: ['${PYTHON%/bin/*}:/opt'], runtime: \$runtime}" \
    -- sh -c '[ \$RANK = 1 ] || exec /opt/bin/python job.py; exec perl -e "\\\$| = 1; print qq(up\\n); sleep 60"'
  dlaunch stacks | grep -o 'rest (job.py:2)\|perl_run'
  dlaunch stop
done
SCRIPT
  assert_output "rest (job.py:2)" perl_run "rest (job.py:2)" perl_run
}

@test "the report of a large job with many odd ranks stays short" {
  scene 1 <<SCRIPT
dlaunch --launcher "$DLAUNCH_BUILD/tests/bench/simulated_hosts" -H 'sim[0-99]:128' --timeout 3s -- sleep 60
SCRIPT
  assert_status 124
  assert_matches "$stderr" 'rank 7 \(sim0\) is at a different place.*ranks 0-6,8-1006,.*\(12787\): step.*at 6 more places'
  assert test "$(wc -l <<<"$stderr")" -lt 15
}

@test "status --watch refreshes until the job ends, and names a host that does not answer" {
  scene 2 <<'SCRIPT'
start 2 -H node0:1,node1:1 -- sh -c 'echo up; exec sleep 60'
relay=$(pgrep -n -x dlaunch-relay)
kill -STOP "$relay"
dlaunch status --watch >watched &
until grep -qs 'no answer' watched; do sleep 0.05; done
kill -CONT "$relay"
until grep -q '^0-1 .*sleeping' watched; do sleep 0.05; done
dlaunch stop
wait $!
tail -n 1 watched
SCRIPT
  assert_matches "$output" 'has ended with exit code 143'
}

@test "several requests for stacks at once each get the stacks" {
  scene 1 <<'SCRIPT'
start 4 -n 4 -- perl -e '$| = 1; print "up\n"; sleep 60'
for i in 1 2 3; do dlaunch stacks --format json >stacks$i & asking+=($!); done
wait "${asking[@]}"
jq -c '.groups[] | select(.notes != [] or .state == "in debugger")' stacks?
dlaunch stop
SCRIPT
  assert_success
  assert_output ""
  assert_equal "$(grep -l perl_run stacks? | wc -l)" 3
}

@test "the program is the one that a Python script starts, but not one of its workers" {
  cat >train.py <<'SCRIPT'
import multiprocessing, os, time
def work(size):
    data = b"1" * size
    print("up")
    time.sleep(60)
if __name__ == "__main__":
    rank = os.environ["RANK"]
    open("pid" + rank, "w").write(f"{os.getpid()}\n")
    multiprocessing.get_context("fork" if rank == "0" else "spawn").Process(target=work, args=[1 << 26]).start()
SCRIPT
  scene 1 <<'SCRIPT'
start 2 -n 2 -- python3 -c 'import subprocess, sys; subprocess.run([sys.executable, "train.py"])'
dlaunch status --format json | jq '.ranks[].pid'
dlaunch stop
SCRIPT
  assert_output "$(<pid0)" "$(<pid1)"
}

@test "a tool that hangs ends with the job" {
  mkdir tools
  printf '#!/bin/sh\necho $$ >%q/tool; exec sleep 600\n' "$PWD" >tools/eu-stack
  chmod +x tools/eu-stack
  scene 1 <<'SCRIPT'
PATH=$PWD/tools:$PATH start 1 -n 1 -- sh -c 'echo up; exec sleep 60'
dlaunch signal QUIT
until [[ -s tool ]]; do sleep 0.02; done
dlaunch stop
timeout 5 tail -s 0.02 --pid "$(<tool)" -f /dev/null
SCRIPT
  assert_success
}

@test "a rank whose stack cannot be read hides no other's" {
  mkdir tools
  # For rank 1 it freezes its caller too, as reading a process that is stuck in a driver can.
  printf '#!/bin/sh\ngrep -qzx RANK=1 /proc/$4/environ || exec %s "$@"\nkill -STOP $PPID; sleep 60\n' \
    "$(command -v eu-stack)" >tools/eu-stack
  chmod +x tools/eu-stack
  PATH=$PWD/tools:$PATH on_this_host dlaunch --launcher "$LAUNCHER" -n 2 --oversubscribe --timeout 2s -- sleep 60
  assert_status 124
  assert_matches "$stderr" 'rank 0: clock_nanosleep.*took too long'
}

@test "a stall says so if progress_files fits no file, and a named pipe among them is left alone" {
  local job=(dlaunch --launcher "$LAUNCHER" -n 1 --set stall_timeout=1s --set 'progress_files=[step*]')
  on_this_host "${job[@]}" -- sleep 60
  assert_stderr_contains "no host has a file that matches progress_files: $PWD/step*"
  mkfifo steps
  on_this_host "${job[@]}" -- sh -c ': >steps'
  assert_status 124
  refute_contains "$stderr" progress_files
}

@test "checks of progress_files on a hung file system leave no workers behind" {
  on_this_host hang-file steps dlaunch --launcher "$LAUNCHER" -n 1 --set stall_timeout=10s \
    --set progress_files=steps -- sh -c 'until [ -e done ]; do echo working; sleep 0.1; done'
  assert_success
  assert_output "3 workers; the first has gone"
}

@test "a host that answers only sometimes does not hide a stall" {
  # Each pause is longer than dlaunch waits for an answer. A stall_timeout never fits between two.
  TIME_LIMIT=120 scene 2 <<'SCRIPT'
touch steps
start 2 -H node0:1,node1:1 --set stall_timeout=10s --set progress_files=steps -- \
  sh -c 'echo $PPID >shim.$RANK; echo up; exec sleep 1000'
for relay in $(pgrep -x dlaunch-relay); do
  if [[ /proc/$relay/ns/uts -ef /proc/$(<shim.1)/ns/uts ]]; then break; fi
done
for _ in 1 2 3 4 5; do
  sleep 2
  kill -STOP $relay 2>/dev/null || break
  sleep 6.5
  kill -CONT $relay
done
cat err
kill $job 2>/dev/null || true
wait $job
SCRIPT
  assert_status 124
  assert_output_contains "no rank has written anything for 10 s"
}

@test "status names a replaced host, and tells of a job between tries" {
  scene 3 <<'SCRIPT'
start 1 -H node1:1,node2:1 --set spares=1 --set restarts=1 -- sh -c 'echo up $DLAUNCH_RESTART_COUNT; exec sleep 60'
break-host node1 crash
until (($(grep -c up out) == 2)); do sleep 0.05; done
dlaunch status >replaced
dlaunch stop
dlaunch --launcher "$LAUNCHER" -n 1 --set restarts=20 -- false 2>err &
until grep -q 'again in' err && dlaunch status >between && grep -q 'waiting to restart' between; do sleep 0.05; done
dlaunch stop
SCRIPT
  # Tries are numbered as the ranks see them.
  assert_equal "$(<out)" $'up 0\nup 1'
  assert_matches "$(<replaced)" 'running, .* into try 1.*try 0 ended: .*node1 was replaced by node2.*0 +node2 '
  assert_matches "$(<between)" 'waiting to restart, .* after try [0-9]+.*exited with code 1'
}

@test "stop does not take an older job for one that is suspended, nor ps a job out of reach for killed" {
  scene 1 <<'SCRIPT'
start 1 -n 1 --set name=older -- sh -c 'echo up; exec sleep 60'
unshare --net dlaunch ps --format json | jq -r '.jobs[].state'
start 1 -n 1 --set name=newer -- sh -c 'echo up; exec sleep 60'
kill -STOP $job
dlaunch stop || echo $?
dlaunch stop newer || echo $?
kill -CONT $job
dlaunch stop newer
dlaunch status --format json | jq -r '.name, .phase'
dlaunch stop
SCRIPT
  assert_output "no answer" 2 125 older running
}

@test "logs -f has every rank though it began before they were counted, and stops if it cannot write" {
  scene 2 <<'SCRIPT'
dlaunch --launcher "$LAUNCHER" -H node0:2,node1:2 --oversubscribe --set 'health_check=until [ -e go ]; do sleep 0.05; done' \
  -- sh -c 'echo up; exec sleep 60' >out &
until dlaunch status >/dev/null 2>&1; do sleep 0.02; done
dlaunch logs -f >followed &
dlaunch status >/dev/null
touch go
until (($(wc -l <followed) == 4)); do sleep 0.05; done
dlaunch logs -f >/dev/full || echo $?
dlaunch stop
wait
SCRIPT
  assert_output 125
}

@test "ps gives a job one line, whatever its name, and passes over a damaged record" {
  printf '%s\n' 'name: "a\nb\e[31m"' 'command: "true"' >job.yaml
  on_this_host dlaunch --launcher "$LAUNCHER" -n 1 job.yaml
  echo junk >"$XDG_STATE_HOME/dlaunch/jobs/0.live"
  on_this_host dlaunch ps
  assert_equal "${#lines[@]}" 2
  assert_contains "$output" "a?b?[31m  succeeded"
}

@test "a stall_timeout of 0 is refused, and so is progress_files without one" {
  on_this_host dlaunch -n 1 --set stall_timeout=0 -- true
  assert_matches "$stderr" '^dlaunch: --set: stall_timeout must be more than zero'
  on_this_host dlaunch -n 1 --set progress_files=log -- true
  assert_status 2
  assert_stderr_contains "progress_files does nothing without stall_timeout"
}
