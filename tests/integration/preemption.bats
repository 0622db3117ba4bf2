# What a preempted job needs beyond its time to save: its data loaders, and its place in the queue.

# bats file_tags=debian13

load helpers
load helpers/batch
load helpers/slurm

setup() {
  slurm_setup
  PATH=$ROOT/tests/integration/programs:$PATH
}

@test "TERM spares the data loader of a program that handles it, and no other child" {
  printf '#!/bin/bash\ntrap : TERM\nsaver_with_loader.py fork\n' >script
  chmod +x script
  cat >job.yaml <<'YAML'
launcher: local
roles:
  forked: {ranks: 1, command: saver_with_loader.py fork}
  served: {ranks: 1, command: saver_with_loader.py forkserver}
  compound: {ranks: 1, command: saver_with_loader.py spawn | cat}
  script: {ranks: 1, command: ./script}
YAML
  on_this_host signal-when-up 4 TERM dlaunch job.yaml --oversubscribe
  assert_status 143
  assert_sorted_output "rank "{0,1,2,3}" saved with its loader and its other child"
}

@test "a job that saves and exits within its GraceTime is queued again, but not after a later failure" {
  cat >job.yaml <<'YAML'
command: '[ -z "$SLURM_RESTART_COUNT" ] || exit 7; exec slow-saver.py 0'
ranks: 1
batch: {requeue: true, max_rounds: 3}
YAML
  under slurm 1 <<'SCRIPT'
scontrol update PartitionName=main PreemptMode=REQUEUE GraceTime=40
scontrol create PartitionName=urgent Nodes=ALL PriorityTier=9
dlaunch submit --wait --launcher srun job.yaml &
await ls up.0
sbatch -Q -p urgent --exclusive -o /dev/null --wrap true
wait $!
SCRIPT
  assert_status 7
  assert_output_contains "rank 0 saved"
}

@test "a preempted job is not queued again if the user stops it meanwhile, or in its last round" {
  cat >job.yaml <<'YAML'
command: trap 'touch asked.$SLURM_JOB_ID' TERM; touch up.$SLURM_JOB_ID; until [ -e go ]; do sleep 0.1; done
ranks: 1
batch: {requeue: true, max_rounds: 3}
YAML
  under slurm 1 <<'SCRIPT'
scontrol update PartitionName=main PreemptMode=CANCEL GraceTime=40
scontrol create PartitionName=urgent Nodes=ALL PriorityTier=9
for rounds in 3 1 3; do dlaunch submit --launcher srun job.yaml --set batch.max_rounds=$rounds >/dev/null; done
await ls up.{1,2,3}
sbatch -Q -p urgent --exclusive -o /dev/null --wrap 'touch urgent'
await ls asked.{1,2,3}
dlaunch signal 1 TERM
touch go
await ls urgent
grep -c 'preempted; queueing' job-{1,2,3}.out
await queue_is_empty
SCRIPT
  assert_output job-1.out:0 job-2.out:0 job-3.out:1
}

@test "a job that is cancelled by preemption with no GraceTime saves, and is not queued again" {
  printf '%s\n' 'command: slow-saver.py 1' 'ranks: 1' 'batch: {requeue: true}' >job.yaml
  under slurm 1 <<'SCRIPT'
scontrol update PartitionName=main PreemptMode=CANCEL GraceTime=0
scontrol create PartitionName=urgent Nodes=ALL PriorityTier=9
dlaunch submit --launcher srun job.yaml >/dev/null
await ls up.0
sbatch -Q -p urgent --exclusive -o /dev/null --wrap true
await queue_is_empty
scontrol show job 1 | grep -oE 'JobState=[A-Z]+|Restarts=[0-9]+'
grep saved job-1.out
SCRIPT
  assert_output JobState=PREEMPTED Restarts=0 "rank 0 saved"
}
