# Output arrives whole, in order and apart; input arrives whole; and logs keep it all.

load helpers

setup() {
  common_setup
  PATH=$ROOT/tests/integration/programs:$PATH
  use_launcher mpich4
}

# 12 ranks write 200 MB in the full suite, and a tenth of that otherwise.
check_flood() {
  local bytes=1800000
  if [[ ${DLAUNCH_TEST_FULL:-} == 1 ]]; then bytes=16800000; fi
  use_launcher "$1"
  on_hosts 3 bash -o pipefail -c '"$@" | lines check' bash \
    dlaunch --launcher "$LAUNCHER" -H 'node[0-2]:4' -- lines write $bytes
  assert_success
  assert_output {0..11}" $bytes"
}

@test "lines arrive whole through a slow pipe under Open MPI 4" { check_flood openmpi4; }
@test "lines arrive whole through a slow pipe under Open MPI 5" { check_flood openmpi5; }
@test "lines arrive whole through a slow pipe under Hydra 4" { check_flood mpich4; }
@test "lines arrive whole through a slow pipe under Hydra 5" { full_suite_only && check_flood mpich5; }
@test "lines arrive whole through a slow pipe under MVAPICH" { full_suite_only && check_flood mvapich; }
@test "lines arrive whole through a slow pipe under Intel MPI" { full_suite_only && check_flood intelmpi; }

@test "a reader that takes nothing stops the ranks, instead of filling memory" {
  mkfifo stuck
  on_this_host sh -c 'exec "$@" 1<>stuck' sh dlaunch --launcher "$LAUNCHER" -n 1 --set grace=0 \
    --timeout 1.5s -- sh -c 'head -c 100000000 /dev/zero; touch finished'
  assert_status 124
  refute test -e finished
}

@test "binary input and output pass through a remote rank unchanged, under launchers that would spoil them" {
  head -c 20000000 /dev/urandom >sent
  for name in openmpi5 mpich4; do
    use_launcher $name
    on_hosts 2 sh -c '"$@" <sent >received' sh dlaunch --launcher "$LAUNCHER" -H node1:1 -- cat
    assert_success
    assert cmp sent received
  done
}

@test "endless input that no rank reads does no harm" {
  on_hosts 2 sh -c 'yes | "$@"' sh dlaunch --launcher "$LAUNCHER" -H node1:1,node0:1 -- sleep 0.2
  assert_success
  assert_no_stderr
}

@test "a line written in slow pieces is not cut by another rank's" {
  on_this_host dlaunch --launcher "$LAUNCHER" -n 2 --oversubscribe -- sh -c '
    if [ $RANK = 1 ]; then printf first; sleep 0.8; touch half; until [ -e said ]; do sleep 0.02; done; echo " half"
    else until [ -e half ]; do sleep 0.02; done; echo other; touch said; fi'
  assert_sorted_output "first half" other
}

@test "a progress bar shows while its rank is still running" {
  on_this_host sh -c '"$@" | { head -c 4; touch seen; cat; }' sh dlaunch --launcher "$LAUNCHER" -n 2 \
    --oversubscribe -- sh -c '[ $RANK = 0 ] || printf "\r50%%"; until [ -e seen ]; do sleep 0.02; done'
  assert_output $'\r50%'
}

@test "stdout and stderr stay apart, with tags, and an unfinished last line is kept" {
  on_this_host dlaunch --launcher "$LAUNCHER" -n 2 --oversubscribe --tag -- \
    sh -c 'printf "a\nb$RANK"; echo e$RANK >&2'
  assert_sorted_output "[0] a" "[0] b0" "[1] a" "[1] b1"
  assert_equal "$(sort <<<"$stderr")" $'[0] e0\n[1] e1'
}

@test "output.ranks hides the others, but not the last words of one that fails" {
  on_this_host dlaunch --launcher "$LAUNCHER" -n 3 --oversubscribe --set output.ranks=0,2 -- printenv RANK
  assert_sorted_output 0 2
  on_this_host dlaunch --launcher "$LAUNCHER" -n 2 --oversubscribe --set output.ranks=0 -- \
    sh -c '[ $RANK = 0 ] || { echo the reason >&2; exit 3; }'
  assert_status 3
  assert_matches "$stderr" $'^dlaunch: rank 1 .*the last output of rank 1:\n    the reason$'
}

@test "output.dir keeps each rank's output and a summary, in a new folder for each run" {
  for code in 0 3; do
    on_this_host dlaunch --launcher "$LAUNCHER" -n 2 --oversubscribe --set output.dir=logs \
      --set "name=run\"$code" -- sh -c "echo out\$RANK; echo err\$RANK >&2; [ \$RANK = 1 ] || exit $code"
    assert_status $code
  done
  assert_equal "$(cat logs/run\"0-*/rank-{0,1}.{out,err})" $'out0\nerr0\nout1\nerr1'
  assert_equal "$(jq -c '[.name, .exit_code, .failed_rank, .ranks[0].exit_code, .ranks[0].peak_memory_bytes > 0]' \
    logs/*/summary.json)" '["run\"0",0,null,0,true]'$'\n''["run\"3",3,0,3,true]'
}

@test "| head ends the job, quietly" {
  on_hosts 2 bash -o pipefail -c '"$@" | head -n 1' bash dlaunch --launcher "$LAUNCHER" -H node0:1,node1:1 -- yes
  assert_status 141
  assert_output y
  assert_no_stderr
}

@test "a full disk under stdout is a failure" {
  on_this_host sh -c '"$@" >/dev/full' sh dlaunch --launcher "$LAUNCHER" -n 1 -- echo hello
  assert_status 125
  assert_stderr_contains "No space left on device"
}

@test "a full disk under the logs is reported, and the job runs to its end" {
  mkdir logs
  on_hosts 1 sh -c 'mount -t tmpfs -o size=64k tmpfs logs && "$@" >shown' sh \
    dlaunch --launcher "$LAUNCHER" -n 1 --set output.dir=logs -- seq 100000
  assert_status 125
  assert_stderr_contains "incomplete: No space left on device"
  assert_equal "$(tail -n 1 shown)" 100000
}

# on_small_disk MOUNT_OPTIONS DLAUNCH_ARGUMENT...: runs a job whose logs go to a tmpfs, of which the
# file disk/ballast takes 48 KiB. It leaves the job's exit code in "status", its stdout in "shown",
# its stderr in "said" and a copy of the tmpfs in "kept". $output and $stderr are those of dlaunch logs.
# In the job, `sh await LINE` returns once dlaunch has shown LINE, and so has tried to log it.
on_small_disk() {
  mkdir disk
  cat >await <<'SCRIPT'
until grep -qx "$1" shown said; do sleep 0.02; done
SCRIPT
  cat >scene <<'SCRIPT'
mount -t tmpfs -o "$1" tmpfs disk && shift
head -c 48k /dev/zero >disk/ballast
"$@" >shown 2>said
echo $? >status
cp -r disk kept
dlaunch logs --rank 1 >logs-of-1 2>&1
exec dlaunch logs
SCRIPT
  on_hosts 1 sh scene "$1" dlaunch --launcher "$LAUNCHER" --set output.dir=disk "${@:2}"
  assert_success
  assert_equal "$(<status)" 125
}

# lost_from LOG: how many of the 48,894 bytes of `seq 10000` the log's gap has. How many fit depends on
# the room that the run's other files have taken by then.
lost_from() { sed -n 's/^==== dlaunch: lost at least \([0-9]*\) bytes.*/\1/p' "$1"; }

@test "logging resumes when a full disk has room again, and a line counts what was lost" {
  on_small_disk size=64k -n 1 -- sh -c 'seq 10000; sh await 10000; rm disk/ballast; echo resumed'
  lost=$(lost_from kept/*/rank-0.out)
  assert_output "$(seq 10000 | head -c "-$lost")" \
    "==== dlaunch: lost at least $lost bytes here: No space left on device ====" resumed
  assert_stderr_contains "the output of rank 0 is incomplete"
  assert_equal "$(grep -c 'cannot write the logs' said)" 1
}

@test "a gap at the end of a log is marked, and the other ranks' logs count as whole" {
  # shellcheck disable=SC2016
  on_small_disk size=64k -n 2 --oversubscribe -- \
    sh -c 'if [ $RANK = 0 ]; then seq 10000 >&2; else sh await 10000; rm disk/ballast; echo whole; fi'
  assert_contains "$(tail -n 1 kept/*/rank-0.err)" "lost at least $(lost_from kept/*/rank-0.err) bytes here"
  assert_stderr_contains "the output of rank 0 is incomplete"
  assert_equal "$(<logs-of-1)" whole
}

@test "logs that a disk has cut until the run's end are not shown as whole" {
  on_small_disk size=64k -n 1 -- seq 10000
  assert_output "$(seq 10000 | head -c "$(stat -c %s kept/*/rank-0.out)")"
  refute_contains "$output" 10000
  assert_stderr_contains "the output of rank 0 is incomplete"
}

@test "logs on a disk that takes no more files are not shown as whole" {
  # The root, the ballast and the run's folder take all three inodes.
  on_small_disk nr_inodes=3 -n 1 -- echo lost
  assert_stderr_contains "the output may be incomplete"
}

@test "a log that could not be made is made later, with its gap" {
  # shellcheck disable=SC2016
  on_small_disk nr_inodes=3 -n 1 -- \
    sh -c 'echo early; sh await early; mount -o remount,nr_inodes=99 disk; echo late'
  assert_output "==== dlaunch: lost at least 6 bytes here: No space left on device ====" late
  assert_stderr_contains "the output of rank 0 is incomplete"
}

@test "a relay that dies with output undelivered fails a job whose ranks succeeded" {
  mkfifo slow
  cat >scene <<'SCRIPT'
"$@" >slow &
exec <slow
until [ -s rank ] && ! kill -0 "$(cat rank)" 2>/dev/null; do sleep 0.02; done
kill -KILL "$(pgrep -x dlaunch-relay)"
wc -c
wait $!
SCRIPT
  # The way to the reader is full when nothing more fits, though all who could make room are asleep.
  cat >flood <<'SCRIPT'
push() { yes | dd bs=4k iflag=fullblock oflag=nonblock "$@" 2>/dev/null; }
push of=slow
while push; ps -L -o stat= -C dlaunch,dlaunch-relay | grep -qv ^S || push count=1; do :; done
echo $$ >rank
SCRIPT
  on_hosts 1 sh scene dlaunch --launcher "$LAUNCHER" -n 1 -- sh flood
  assert_status 125
  assert_stderr_contains "helper process on node0, ended unexpectedly"
}

@test "a reader that takes nothing costs the logs no line" {
  mkfifo stuck
  on_this_host sh -c 'exec "$@" 1<>stuck' sh dlaunch --launcher "$LAUNCHER" -n 2 --oversubscribe \
    --set timeout=2 --set grace=0.5 --set output.dir=logs -- \
    bash -c 'for ((line = 1; ; line++)); do printf "%0999d\n" $line; echo $line >>"written.$RANK"; done'
  assert_status 124
  assert_stderr_contains "the end of the output is only in the logs"
  local rank
  for rank in 0 1; do
    assert test "$(cat logs/*/rank-$rank.out | wc -l)" -ge "$(wc -l <written.$rank)"
  done
}

# sed buffers as any C program does. The rank ends only when the first line has reached the file.
@test "a C program's lines arrive at once though stdout is a file, and count as progress" {
  on_this_host sh -c 'exec "$@" >out' sh dlaunch --launcher "$LAUNCHER" -n 1 --set stall_timeout=2s -- \
    sh -c '{ echo first; until [ -s out ]; do sleep 0.02; done; for i in $(seq 15); do echo $i; sleep 0.2; done; } | sed -n p'
  assert_success
  assert_equal "$(xargs <out)" "first $(seq 15 | xargs)"
}

@test "a progress bar on stdout reaches a file" {
  use_python torch
  on_this_host dlaunch --launcher "$LAUNCHER" -n 1 -- "$PYTHON" -c \
    'import sys, tqdm; list(tqdm.trange(3, desc="epoch", file=sys.stdout))'
  assert_success
  assert_contains "$output" "epoch: 100%"
}

@test "a program that would page or colour its output writes it plainly to a file" {
  need_command git
  seq 300 >long
  local diff=(git diff --no-index /dev/null long)
  TERM=xterm GIT_PAGER="head -n 3" on_this_host dlaunch --launcher "$LAUNCHER" -n 1 -- "${diff[@]}"
  assert_equal "$output" "$("${diff[@]}")"
  on_this_host dlaunch --launcher "$LAUNCHER" -n 1 -x TERM=xterm -- printenv TERM
  assert_output xterm
}

@test "with output.buffering: block, a rank's stdout is a pipe" {
  on_this_host dlaunch --launcher "$LAUNCHER" -n 1 --set output.buffering=block -- sh -c 'test -p /dev/stdout'
  assert_success
}

@test "a timeout ends a job even if stderr is stuck as well" {
  mkfifo stuck
  on_this_host sh -c 'exec "$@" 1<>stuck 2>&1' sh dlaunch --launcher "$LAUNCHER" -n 1 --set grace=0 --timeout 1s -- yes
  assert_status 124
}

@test "with stderr and stdout in one place, a message starts on a line of its own" {
  on_this_host sh -c '"$@" 2>&1' sh dlaunch --launcher "$LAUNCHER" -n 1 -- sh -c 'printf unfinished; exit 3'
  assert_matches "$output" $'^unfinished\ndlaunch: rank 0'
}

# last_output_of SCRIPT: leaves in $shown what the failure message quotes.
last_output_of() {
  on_this_host dlaunch --launcher "$LAUNCHER" -n 1 -- sh -c "$1; exit 1"
  assert_status 1
  shown=$(sed -n '/last output/,$s/^    //p' <<<"$stderr")
}

@test "the last output is taken from the stream that holds the error" {
  last_output_of 'seq 50; echo "ERROR: Unknown command"; echo "Last command: frob"'
  assert_equal "$shown" $'ERROR: Unknown command\nLast command: frob'
  last_output_of 'echo "a note" >&2; seq 50; echo "ERROR: Lost atoms"'
  assert_matches "$shown" 'ERROR: Lost atoms$'
  last_output_of 'echo Traceback >&2; echo "KeyError: 3" >&2; sleep 0.2; seq 5000'
  assert_equal "$shown" $'Traceback\nKeyError: 3'
  last_output_of 'echo "no such molecule"'
  assert_equal "$shown" "no such molecule"
}

@test "a low limit on open files loses no logs" {
  on_hosts 5 sh -c 'ulimit -n 128; exec "$@"' sh dlaunch --launcher "$LAUNCHER" -H 'node[1-4]:25' \
    --oversubscribe --set output.dir=logs -- sh -c 'echo out; echo err >&2'
  assert_success
  assert_equal "$(cat logs/*/rank-* | sort | uniq -c | xargs)" "100 err 100 out"
}

@test "Open MPI is not waited for once it has run out of pipes" {
  use_launcher openmpi4
  TIME_LIMIT=30 on_hosts 1 sh -c 'ulimit -n 128; exec "$@"' sh dlaunch --launcher "$LAUNCHER" -n 100 --oversubscribe -- true
  assert_status 125
  assert_stderr_contains "limit on number of pipes"
}

@test "stdin goes to the rank that is named, to all of them, or to none" {
  seq 300000 >numbers
  for case in "2:0 0 300000" "all:300000 300000 300000" "none:0 0 0"; do
    on_hosts 2 sh -c 'cat numbers | "$@"' sh dlaunch --launcher "$LAUNCHER" -H node0:1,node1:2 --oversubscribe \
      --stdin "${case%:*}" -- sh -c 'wc -l >count$RANK'
    assert_success
    assert_equal "$(cat count? | xargs)" "${case#*:}"
  done
  on_this_host dlaunch --launcher "$LAUNCHER" -n 1 --stdin 1 -- cat
  assert_status 2
  assert_stderr_contains "stdin names rank 1, but the job has 1 rank"
}

@test "with stdin: all, a rank that leaves early takes nothing from the others" {
  on_this_host sh -c 'seq 900000 | "$@"' sh dlaunch --launcher "$LAUNCHER" -n 2 --oversubscribe --stdin all \
    -- sh -c '[ $RANK = 0 ] || wc -l'
  assert_output 900000
}

@test "output.merge shows a common line once and keeps each rank's order, while the logs keep all" {
  on_this_host dlaunch --launcher "$LAUNCHER" -n 3 --oversubscribe --set output.merge=true --set output.dir=logs \
    -- sh -c 'touch up$RANK; until [ -e up0 -a -e up1 -a -e up2 ]; do :; done
      echo same; echo same; [ $RANK = 1 ] || echo even; printf "end $RANK"'
  assert_sorted_output "[0-2] same" "[0-2] same" "[0,2] even" "[0] end 0" "[1] end 1" "[2] end 2"
  assert_equal "$(grep '^.0' <<<"$output" | cut -d ' ' -f 2 | xargs)" "same same even end"
  assert_equal "$(cat logs/*/rank-2.out)" $'same\nsame\neven\nend 2'
}

@test "output.merge joins the common lines that follow a rank's own, and loses or reorders none" {
  on_this_host dlaunch --launcher "$LAUNCHER" -n 3 --oversubscribe --set output.merge=true \
    -- sh -c 'touch up$RANK; until [ -e up0 -a -e up1 -a -e up2 ]; do :; done
      printf "I am $RANK\nsame\nsame\nbye $RANK\nend\n"'
  assert_equal "$(grep -v '^...  *[Ib]' <<<"$output")" $'[0-2] same\n[0-2] same\n[0-2] end'
  on_this_host dlaunch --launcher "$LAUNCHER" -n 3 --oversubscribe --set output.merge=true --set output.dir=logs \
    -- awk 'BEGIN { srand(ENVIRON["RANK"] + 1); while (i++ < 20000) { print int(rand() * 3000); fflush() } }'
  local tags=('0[^]]*' '(1|0-[12]|1-2)' '[^]]*2')
  for rank in 0 1 2; do
    grep -E "^\[${tags[rank]}\]" <<<"$output" | cut -d ' ' -f 2 | cmp - logs/*/rank-$rank.out
  done
}

@test "output.timestamps starts each line with the time" {
  on_this_host dlaunch --launcher "$LAUNCHER" -n 1 --tag --set output.timestamps=true -- printf 'a\nb\n'
  local time='[0-9-]{10} [0-9:]{8}\.[0-9]{3}'
  assert_matches "$output" "^$time \[0] a"$'\n'"$time \[0] b\$"
}

@test "wrap runs the chosen ranks under another program, and says if that is missing" {
  on_this_host dlaunch --launcher "$LAUNCHER" -n 1 --set 'wrap.with=[env, "A=${UNSET}"]' -- true
  assert_stderr_contains 'dlaunch: wrap.with uses ${UNSET}, which is not set'
  local job=(dlaunch --launcher "$LAUNCHER" -n 3 --oversubscribe --set wrap.ranks=1-2)
  on_this_host "${job[@]}" --set 'wrap.with=[env, "PROFILE=perf.${RANK} ;"]' -- sh -c 'echo "$RANK:$PROFILE"'
  assert_sorted_output 0: "1:perf.1 ;" "2:perf.2 ;"
  on_this_host "${job[@]}" --set 'wrap.with=[no-such-profiler]' -- true
  assert_status 127
  assert_stderr_contains no-such-profiler
}
