# A job that is submitted to a real Slurm: in the list of jobs, over its rounds, and its input.

load helpers
load helpers/batch
load helpers/slurm

setup() { slurm_setup; }

# write_job COMMAND [BATCH_KEYS]: a job that is queued again after its warning.
write_job() {
  jq -n --arg command "$1" '{name: "train", command: $command, grace: "1s"}' |
    sed "\$s/}/, batch: {requeue: true, warn: {signal: USR1, before: 5m}, ${2:-}}}/" >job.yaml
}

@test "a job is listed from its submission, and status and logs -f mean it and not the one before" {
  echo '{name: train, command: echo new, batch: {extra: [--hold],
         setup: ["echo preparing; until [ -e go ]; do sleep 0.1; done"]}}' >job.yaml
  under slurm 1 <<'SCRIPT'
dlaunch submit --wait --set name=train --set output.dir=logs -- echo old >/dev/null
submit job.yaml >/dev/null
states
dlaunch status train | cut -d' ' -f3-
dlaunch logs -f >followed &
scontrol release 2
await is_in_state "setting up" 2
touch go
wait $!
states
SCRIPT
  assert_success
  assert_output pending,succeeded "is pending in the queue, as job 2" succeeded,succeeded
  assert_equal "$(<followed)" $'preparing\nnew'
}

@test "logs shows the batch output of an ended job that has no other logs, and else names it" {
  echo earlier >bo.log
  under slurm 1 <<'SCRIPT'
submit --set batch.output=bo.log -- echo named >/dev/null
submit --set output.dir=logs --set 'setup=echo no module; false' -- true >/dev/null
submit --set output.dir=logs --set 'batch.setup=echo no licence; false' -- true >/dev/null
submit --set output.dir=logs -- sh -c 'echo once; false' >/dev/null
await queue_is_empty
for job in 1 2 3 4; do dlaunch logs $job | grep -v '^dlaunch\|^ '; done
SCRIPT
  assert_success
  assert_output named "no module" "no licence" once
  assert_equal "$(sed -n 's|.*output is in /.*/||p' <<<"$stderr" | xargs)" "bo.log true-2.out true-3.out sh-4.out"
}

@test "stop cancels a pending job, unless in doubt, and one that was scancelled is not pending" {
  under slurm 1 <<'SCRIPT'
for name in train train other; do submit --set name=$name --set 'batch.extra=[--hold]' -- true >/dev/null; done
dlaunch stop train || echo "refused $?"
dlaunch signal other USR1 || echo "no ranks $?"
scancel 1
states
dlaunch stop train
states
# Another cluster that shares the home folder has a job 3 of its own.
sed -i 's/"cluster": "test"/"cluster": "other"/' "$XDG_STATE_HOME"/dlaunch/jobs/*.live
dlaunch stop 3 || echo "elsewhere $?"
dlaunch stop --forget 3
states
squeue --noheader --format=%i
SCRIPT
  assert_success
  assert_output "refused 2" "no ranks 2" pending,pending,cancelled pending,cancelled,cancelled "elsewhere 125" \
    "left queue,cancelled,cancelled" 3
  assert_matches "$stderr" 'train, pending, job 2 of the scheduler.*train, pending, job 1 of the scheduler'
}

@test "stop spares the jobs that a rebuilt cluster has given the numbers of listed ones" {
  under slurm 1 <<'SCRIPT'
for name in train other; do submit --set name=$name --set 'batch.extra=[--hold]' -- true >/dev/null; done
submit --set name=sweep --set 'batch.extra=[--hold, --array=0-1]' -- true >/dev/null
await_next_second
SCRIPT
  assert_success
  under slurm 1 <<'SCRIPT'
sbatch -Q -J train --wrap 'sleep 100'
salloc -Q -n 1 --no-shell
sbatch -Q --hold --array=0-1 --wrap true
for job in train 2 3_1; do dlaunch stop $job || echo "ended $?"; done
states
squeue --noheader --array --format=%i | sort | xargs
scancel --me
await queue_is_empty
SCRIPT
  assert_success
  assert_output "ended 2" "ended 2" "ended 2" "left queue,left queue,left queue" "1 2 3_0 3_1"
}

@test "stop knows its job under another name and comment, and after a requeue" {
  under slurm 1 <<'SCRIPT'
submit --set name=train --set 'batch.extra=[--job-name=mine, --comment=mine]' \
  --set 'batch.setup=touch up; sleep 60 & wait' -- true >/dev/null
await ls up
await_next_second
scontrol requeuehold 1
await is_in_state pending
dlaunch stop train
squeue --noheader --states=all --format='%j %T'
SCRIPT
  assert_success
  assert_output "mine CANCELLED"
}

@test "a cancelled job that is slow to end is not called pending" {
  echo '{command: touch up; exec sleep 60, batch: {setup: ["trap \"sleep 60\" EXIT"]}}' >job.yaml
  under slurm 1 <<'SCRIPT'
submit job.yaml >/dev/null
await ls up
scancel 1
await eval '[[ $(states) != running ]]'
states
await queue_is_empty
states
SCRIPT
  assert_success
  assert_output ending failed
}

@test "an array is one job, whose tasks can be named alone" {
  cat >job.yaml <<'YAML'
name: sweep
command: trap 'echo saved $SLURM_ARRAY_TASK_ID; exit' TERM; touch up.$SLURM_ARRAY_TASK_ID; while :; do sleep 0.1; done 2>/dev/null
batch: {extra: [--array=0-4%2]}
YAML
  under slurm 1 <<'SCRIPT'
submit job.yaml >/dev/null
await ls up.0 up.1
dlaunch ps --format json | jq -r '[.jobs[].scheduler_id] | sort | join(" ")'
dlaunch status 1_4 --format json | jq -r .state
dlaunch stop 1_2
dlaunch stop 1_0
await ls up.3
dlaunch stop sweep
squeue --noheader
dlaunch logs 1_1 | grep saved
dlaunch logs sweep | grep saved | sort | xargs
echo up.*
SCRIPT
  assert_success
  assert_output "1 1_0 1_1" pending "saved 1" "saved 0 saved 1 saved 3" "up.0 up.1 up.3"
}

@test "a job has one row and one history over its rounds, and max_rounds ends them" {
  write_job 'trap "exit 0" USR1; echo "round ${SLURM_RESTART_COUNT:-0}"; touch up.${SLURM_RESTART_COUNT:-0}.$SLURM_JOB_ID
             while :; do sleep 0.1; done 2>/dev/null' 'max_rounds: 2'
  under slurm 1 <<'SCRIPT'
submit job.yaml >/dev/null
submit job.yaml --set output.dir=logs >/dev/null
dlaunch logs -f 1 >followed.1 &
dlaunch logs -f 2 >followed.2 &
for round in 0 1; do
  await ls up.$round.{1,2}
  scancel --batch --signal=USR1 1 2
done
wait
states
dlaunch logs 2
squeue --noheader --states=all --format=%T
# As an operator or the ranks may do.
scontrol requeue 1
await grep 'not started again' train-1.out
await queue_is_empty
SCRIPT
  assert_success
  assert_output failed,failed "round 0" "round 1" FAILED FAILED
  assert_equal "$(grep ^round followed.1 | xargs), $(xargs <followed.2)" "round 0 round 1, round 0 round 1"
  assert grep -q "not queued again: this was the last round, since batch.max_rounds is 2" followed.1
  refute test -e up.2.1
}

@test "a job is not queued again if it saved nothing, or was told to stop" {
  write_job 'touch up.$SLURM_JOB_ID; sleep 60'
  cat >wait-for <<'SCRIPT'
#!/bin/bash
trap 'touch warned.$SLURM_JOB_ID' USR1
trap "$1" TERM
touch "up.$SLURM_JOB_ID"
while :; do sleep 0.1; done 2>/dev/null
SCRIPT
  chmod +x wait-for
  under slurm 1 <<'SCRIPT'
submit job.yaml >/dev/null
submit job.yaml --set 'command=[./wait-for, exit]' >/dev/null
submit job.yaml --set 'command=[./wait-for, exit]' >/dev/null
submit job.yaml --set 'command=[./wait-for, ""]' --set batch.warn.before=2s >/dev/null
submit job.yaml --set batch.warn.signal=INT >/dev/null
await ls up.{1..5}
scancel --batch --signal=USR1 1 2 3 4 5
await ls warned.{2,3}
dlaunch stop 2
dlaunch signal 3 TERM
await eval '(($(cat train-?.out | grep -c "out of time") == 5))'
squeue --noheader --states=all -O RestartCnt | xargs
scancel --me
await queue_is_empty
sed -n 's/.*not queued again: //p' train-?.out
SCRIPT
  assert_success
  assert_output "0 0 0 0 0" "rank 0 was killed by the warning signal SIGUSR1, so nothing was saved" \
    "it was told to stop" "it was told to stop" "rank 0 was killed, so it may have saved nothing" \
    "rank 0 was killed by the warning signal SIGINT, so nothing was saved"
}

# Writes ./saver, a rank that needs longer than its grace to save after TERM. A later round resumes.
write_term_job() {
  cat >saver <<'SCRIPT'
#!/bin/bash
if [[ -e saved.$SLURM_JOB_ID.$RANK ]]; then echo "rank $RANK resumed" && exit; fi
trap 'touch "warned.$SLURM_JOB_ID"; sleep "$1"; touch "saved.$SLURM_JOB_ID.$RANK"; exit "${2:-0}"' TERM
touch "up.$SLURM_JOB_ID.$RANK"
while :; do sleep 0.1; done 2>/dev/null
SCRIPT
  chmod +x saver
  echo '{name: train, command: ./saver, grace: 1s,
         batch: {requeue: true, warn: {signal: TERM, before: 5m}}}' >job.yaml
}

@test "with TERM as the warning, a job saves for longer than its grace, and resumes" {
  write_term_job
  under slurm 2 <<'SCRIPT'
submit job.yaml -N 2 -- 3 143 >/dev/null
submit job.yaml --set 'command=echo begun && ./saver 3 && echo finished' --set output.file=out >/dev/null
await ls up.1.{0,1} up.2.0
scancel --batch --signal=USR1 1 2
dlaunch logs -f 1 | grep resumed | sort
await queue_is_empty
xargs <out
states
SCRIPT
  assert_success
  assert_output "rank 0 resumed" "rank 1 resumed" "begun begun rank 0 resumed finished" succeeded,succeeded
}

@test "after TERM as the warning, stop, scancel and a failure to save each end the job for good" {
  write_term_job
  under slurm 1 <<'SCRIPT'
submit job.yaml -- 1000 >/dev/null
submit job.yaml --set batch.warn.before=2s -- 1000 >/dev/null
submit job.yaml --set 'command=touch up.3.0 warned.3; sleep 60 && true' >/dev/null
submit job.yaml -- 1000 >/dev/null
await ls up.{1..4}.0
scancel --batch --signal=USR1 1 2 3 4
await ls warned.{1..4}
dlaunch stop 1
scancel 4
await queue_is_empty
squeue --noheader --states=all -O RestartCnt | xargs
sed -n 's/.*not queued again: //p' train-?.out
SCRIPT
  assert_success
  assert_output "0 0 0 0" "it was told to stop" "rank 0 was killed, so it may have saved nothing" \
    "rank 0 was killed by the warning signal SIGTERM, so nothing was saved"
}

@test "the TERM of scancel is not taken for the warning, and reaches a rank once" {
  write_term_job
  PATH=$ROOT/tests/integration/programs:$PATH under slurm 1 <<'SCRIPT'
submit job.yaml --set 'command=[slow-saver.py, "1"]' >/dev/null
await ls up.0
scancel 1
await queue_is_empty
grep -oE '^rank.*|^dlaunch: \w+' train-1.out
SCRIPT
  assert_success
  assert_output "rank 0 got SIGTERM" "rank 0 saved" "dlaunch: interrupted"
}

@test "stop ends a job between two rounds, and one whose ranks have queued it again" {
  write_job 'trap "exit 0" USR1; touch up.$SLURM_JOB_ID; while :; do sleep 0.1; done 2>/dev/null'
  under slurm 1 <<'SCRIPT'
submit job.yaml >/dev/null
await ls up.1
scontrol requeuehold 1
await is_in_state pending
dlaunch stop train
squeue --noheader --states=all --format=%T
submit job.yaml --set 'command=trap "scontrol requeuehold $SLURM_JOB_ID; exit" TERM; touch up.2; sleep 60 & wait' >/dev/null
await ls up.2
dlaunch stop train
squeue --noheader --states=all --format=%T --jobs 2
SCRIPT
  assert_success
  assert_output CANCELLED CANCELLED
}

@test "the rounds of a user's own batch script are one job too" {
  under slurm 1 <<'SCRIPT'
sbatch -Q -o out --wrap 'dlaunch --set name=own --set output.dir=logs -- sh -c "echo round \${SLURM_RESTART_COUNT:-0}"
  [ "$SLURM_RESTART_COUNT" ] || scontrol requeue $SLURM_JOB_ID'
await grep 'round 1' out
await queue_is_empty
states
dlaunch logs own
SCRIPT
  assert_success
  assert_output succeeded "round 0" "round 1"
}

@test "the scheduler's id means the outer job, where a rank has started a dlaunch of its own" {
  local nest='--launcher local -n 1 --set name=outer -- dlaunch --launcher local -n 1 --set name=inner --'
  NEST=$nest under slurm 1 <<'SCRIPT'
printf '%s\n' '#!/bin/sh' 'touch up.$SLURM_JOB_ID' 'exec sleep 60' >wait && chmod +x wait
submit $NEST ./wait >/dev/null
sbatch -Q --wrap "dlaunch $NEST ./wait"
await ls up.{1,2}
for job in 1 2; do dlaunch stop $job 2>&1 | cut -d' ' -f2-5; done
await queue_is_empty
states
SCRIPT
  assert_success
  assert_output "sent SIGTERM to outer" "sent SIGTERM to outer" failed,failed,failed,failed
}

@test "of the copies that srun starts, only the one that runs the job is listed" {
  under slurm 1 <<'SCRIPT'
srun -n 3 dlaunch --launcher local -n 1 -- true || true
states
SCRIPT
  assert_output succeeded
}

@test "a file on stdin becomes the job's input, and a loop keeps its list" {
  echo data >'the input'
  printf '%s\n' a b >list
  under slurm 1 <<'SCRIPT'
dlaunch submit --wait -- cat <'the input' 2>/dev/null
while read -r word; do submit --set batch.output=out -- echo "$word" >/dev/null; done <list
await queue_is_empty
sort out
SCRIPT
  assert_success
  assert_output data a b
  assert_no_stderr
}
