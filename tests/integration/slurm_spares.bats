# Submitted jobs that lose a host of a real Slurm's allocation.

# bats file_tags=debian13

load helpers
load helpers/batch
load helpers/slurm

setup() {
  slurm_setup
  # Each try of each round notes where its ranks are, and waits to be told to end.
  cat >rank <<'SCRIPT'
#!/bin/bash
try=${SLURM_RESTART_COUNT:-0}.$DLAUNCH_RESTART_COUNT
trap exit USR1
echo "$(uname -n):$WORLD_SIZE:$SLURM_NTASKS" >"new.$RANK" && mv "new.$RANK" "place.$try.$RANK"
until [[ -e end.$try ]]; do sleep 0.1; done 2>/dev/null
SCRIPT
  chmod +x rank
  echo "{command: ./rank, nodes: 2, spares: 1, restarts: 1, host_timeout: 4s}" >job.yaml
}

# lose_node1 FAULT: Slurm marks it down, as after SlurmdTimeout: at once if it has crashed, and if it
# is cut off, only when the job runs again.
lose_node1() {
  rm -f place.* end.* job-1.out
  FAULT=$1 TIME_LIMIT=120 under slurm 3 <<'SCRIPT'
dlaunch submit --wait --launcher "$LAUNCHER" job.yaml &
await ls place.0.0.{0,1}
break-host node1 "$FAULT"
[[ $FAULT == crash ]] || await ls place.0.1.0
scontrol update NodeName=node1 State=down Reason=silent
await ls place.0.1.0
squeue --noheader --format='%T %N'
touch end.0.1
wait $!
break-host node1 crash
await queue_is_empty
SCRIPT
  assert_success
}

# replace_node1 FAULT LAUNCHER...
replace_node1() {
  use_launchers "${@:2}"
  for LAUNCHER in $LAUNCHERS; do
    export LAUNCHER
    lose_node1 "$1"
    assert_output_contains "RUNNING node[0,2]"
    assert_equal "$(cat place.0.1.* | xargs)" "node0:2:2 node2:2:2"
  done
}

@test "a spare takes the place of a host that has crashed, slurmd and all" {
  replace_node1 crash mpich5
}

@test "a spare takes the place of a host that is cut off" {
  replace_node1 cut openmpi4
}

@test "with no spare, the job shrinks to the hosts that are left" {
  use_launcher srun
  export LAUNCHER
  echo "{command: ./rank, nodes: 3, min_nodes: 2, restarts: 1, host_timeout: 4s}" >job.yaml
  lose_node1 crash
  assert_equal "$(cat place.0.1.* | xargs)" "node0:2:2 node2:2:2"
}

@test "a job that is queued again keeps off the host that it retired, and off those that it excluded" {
  cat >job.yaml <<'YAML'
command: ./rank
nodes: 2
spares: 1
health_check: test $(uname -n) != node1
batch: {warn: {before: 5m}, requeue: true, extra: [--exclude=node3]}
YAML
  under slurm 5 <<'SCRIPT'
dlaunch submit --wait --launcher srun job.yaml &
await ls place.0.0.{0,1}
scancel --batch --signal=USR1 1
await ls place.1.0.{0,1}
squeue --noheader --format='on %N'
touch end.1.0
wait $!
SCRIPT
  assert_success
  assert_output_contains "the next round of the job will not use node1"
  assert_output_contains "on node[0,2,4]"
}

@test "a spare's ranks get its GPUs, in a job that has a rank for each" {
  use_launcher srun
  export LAUNCHER
  pretend_four_gpus
  sed -i 's/:$SLURM_NTASKS/:$DLAUNCH_GPUS/' rank
  echo "{command: ./rank, nodes: 2, spares: 1, restarts: 1, placement: {gpus_per_rank: 1}}" >job.yaml
  lose_node1 crash
  assert_equal "$(cat place.0.1.* | xargs)" "$(echo node{0,2}:8:{0..3})"
}

# cancel_salloc LAUNCHER SHELL-TEXT CUE: cancels the allocation once the job has printed the cue. The
# shell in the allocation lives on, as an interactive one does.
cancel_salloc() {
  use_launcher "$1"
  rm -rf said logs
  echo "$2" >rank
  export LAUNCHER
  CUE=$3 TIME_LIMIT=120 under slurm 3 <<'SCRIPT'
salloc -Q -N3 sh -c 'dlaunch --launcher "$LAUNCHER" --set spares=1 --set restarts=20 --set output.dir=logs \
  -- sh rank >said 2>&1; echo "exit $?"' &
await grep -qs "$CUE" said
scancel 1
wait
await queue_is_empty
SCRIPT
  assert_output "exit 143"
  assert_contains "$(<said)" "the allocation (Slurm job 1) was cancelled"
  assert grep -q '"cause": "[^"]*was cancelled' logs/*/summary.json
  refute_contains "$(<said)" retired
  assert grep -q '"retired_hosts": \[\]' logs/*/summary.json
}

@test "a cancelled salloc is said to be cancelled, and no host is blamed" {
  for name in srun openmpi4; do cancel_salloc $name 'echo running; exec sleep 1000' running; done
}

@test "so is one that is cancelled between two tries" {
  for name in srun mpich4; do cancel_salloc $name 'exit 1' 'again in 1.6 s'; done
}

@test "the variables of an allocation that is long over do not explain a crash" {
  under slurm 1 <<'SCRIPT'
salloc -Q -N1 bash -c 'export -p | grep " SLURM_" >stale'
await queue_is_empty
sleep 4
source stale
for signal in SEGV KILL; do
  dlaunch --launcher local -n 1 -H localhost -- sh -c "kill -$signal \$\$" || echo $?
done
SCRIPT
  assert_output 139 137
}
