# The GPUs of a real Slurm's jobs. Slurm hands out device files, and hwloc shows a saved machine.

# bats file_tags=debian13

load helpers
load helpers/batch
load helpers/slurm

setup() {
  slurm_setup
  pretend_four_gpus
  # Slurm's list for the step, and the entry of it that is this rank's.
  cat >job.yaml <<'YAML'
command: echo $(uname -n):$(echo $CUDA_VISIBLE_DEVICES | cut -d, -f$((LOCAL_RANK + 1)))
placement: {gpus_per_rank: 1}
YAML
}

ALL_GPUS="node0:0 node0:1 node0:2 node0:3 node1:0 node1:1 node1:2 node1:3"

# grid EXPECTED REQUEST...: every request gives ranks on just these GPUs. The regular suite tries
# each under srun and the next of the mpiruns, by salloc and sbatch in turn; the full one, all ways.
grid() {
  local expected=$1 request turn=0 name names way ways
  shift
  for request; do
    names=(srun "${MPIRUNS[turn % ${#MPIRUNS[@]}]}") ways=(salloc sbatch)
    ways=("${ways[turn++ % 2]}")
    if [[ ${DLAUNCH_TEST_FULL:-} == 1 ]]; then names=(srun "${MPIRUNS[@]}") ways=(salloc sbatch); fi
    for name in "${names[@]}"; do
      use_launcher "$name"
      for way in "${ways[@]}"; do echo "$way $name $LAUNCHER $request"; done
    done
  done >cases
  TIME_LIMIT=900 under slurm 2 <<'SCRIPT'
while read -r way name launcher request; do
  job="dlaunch --launcher $launcher job.yaml"
  if [[ $way == salloc ]]; then
    salloc -Q -N2 $request $job >out || true
  else
    sbatch -Q -N2 $request -o out -e errors --open-mode=truncate --wrap "$job"
    await queue_is_empty
    cat errors >&2
  fi </dev/null
  echo "$way $name $request: $(sort out | xargs)"
done <cases
SCRIPT
  assert_success
  assert_equal "$output" "$(sed -E "s/ [^ ]*\/[^ ]*//; s/$/: $expected/" cases)"
}

@test "every usual request for 8 GPUs gives 8 ranks on them, under every launcher" {
  grid "$ALL_GPUS" "--ntasks-per-node=4 --gpus-per-task=1" "--exclusive --gres=gpu:1" --gres=gpu:4 \
    --gpus=8 "--gpus=8 --ntasks-per-gpu=1" --exclusive "--gpus-per-node=4 --cpus-per-gpu=2 --mem-per-gpu=1G"
  assert_stderr_contains "the ranks on node0 share 1 CPU, since the job was granted no more there"
}

@test "a job that holds only some of a host's GPUs keeps to them" {
  cat >job.yaml <<'YAML'
command: echo $(uname -n):$(echo $CUDA_VISIBLE_DEVICES | tr , '\n' | wc -l)
placement: {gpus_per_rank: 1}
YAML
  grid "node0:2 node0:2 node1:2 node1:2" "--gres=gpu:2 -c2"
  grid "node0:4 node0:4 node0:4 node0:4 node1:2 node1:2" "-n6 --gpus-per-task=1" --gpus=6
}

@test "submit gives a rank to each GPU of its nodes" {
  use_launchers srun openmpi5 mpich4
  TIME_LIMIT=300 under slurm 2 <<'SCRIPT'
for launcher in $LAUNCHERS; do
  dlaunch submit --wait --launcher "$launcher" --set nodes=2 job.yaml | sort | xargs
done | uniq
SCRIPT
  assert_success
  assert_output "$ALL_GPUS"
}

@test "submit asks for the GPUs that a job lists" {
  echo '{command: echo $RANK $(uname -n) $DLAUNCH_GPUS, nodes: 2, placement: {gpus: [3, 0]}}' >job.yaml
  on_hosts --with slurm 2 dlaunch submit --wait --launcher srun job.yaml
  assert_success
  assert_sorted_output "0 node0 3" "1 node0 0" "2 node1 3" "3 node1 0"
}

@test "ranks that pick their own GPU see all of the host's under every launcher" {
  use_launchers srun mpich5
  echo 'command: echo $CUDA_VISIBLE_DEVICES $SLURM_GPUS_PER_SOCKET' >job.yaml
  same_everywhere -N2 --ntasks-per-node=2 --gpus-per-task=2
  assert_output 0,1,2,3 0,1,2,3 0,1,2,3 0,1,2,3
  # With its one core on the first socket, a bare `srun --overlap` gets only that socket's GPUs.
  same_everywhere -N2 --gres=gpu:4
  assert_output 0,1,2,3 0,1,2,3
}

@test "where Slurm sets only AMD's list, no rank gets the first host's list beside it" {
  use_launchers srun mpich4 openmpi4
  # A copy of the test bed's Slurm, whose GPUs are AMD's.
  sed 's/Name=gpu /&Flags=amd_gpu_env /g' "$ROOT/tests/testbed/with-slurm" >with-amd
  chmod +x with-amd
  echo 'command: echo $(uname -n) ${ROCR_VISIBLE_DEVICES-}${CUDA_VISIBLE_DEVICES-}' >job.yaml
  PATH=$PWD:$PATH TIME_LIMIT=120 on_hosts --with amd 2 salloc -Q -N2 --gres=gpu:2 ./each-launcher
  assert_success
  assert_output "node0 0,1" "node1 0,1"
}

@test "submit asks for GPUs in one way only, and loses none to another --gres" {
  under slurm 1 <<'SCRIPT'
show() { scontrol show job "$(submit "$@" --set nodes=1 -n 2 job.yaml)" | grep -o 'TresPerNode=.*' | grep -o 'gpu:[0-9]' | xargs; }
SBATCH_GPUS_PER_NODE=4 show --set batch.extra=[--hold]
SBATCH_GRES=gpu:4 show --set 'batch.extra=[--hold, --gpus-per-node=3]'
show --set 'batch.extra=[--hold, --gres, none]'
SCRIPT
  assert_success
  assert_output gpu:2 gpu:3 gpu:2
}

@test "a host that shows fewer GPUs or CPUs than were granted stops the job with both numbers" {
  use_launcher openmpi4
  export LAUNCHER
  under slurm 2 <<'SCRIPT'
inside() { salloc -Q -N2 --exclusive --gres=gpu:4 "$@" || echo "code $?"; }
inside srun -N1 -n2 --gres=gpu:1 sh -c '[ $SLURM_PROCID != 0 ] || "$@"' sh dlaunch --launcher "$LAUNCHER" job.yaml
inside taskset -c 0 dlaunch --launcher "$LAUNCHER" job.yaml
inside dlaunch --set placement.cpus_per_rank=3 job.yaml
SCRIPT
  assert_output "code 125" "code 125" "code 2"
  assert_stderr_contains "Slurm granted 4 GPUs on node0, but the ranks there see 1"
  assert_stderr_contains "Slurm granted 8 CPUs on node0, but the ranks there can use only 1"
  assert_stderr_contains "asks for 4 ranks of 3 CPUs on node0, but the Slurm allocation has 8 CPUs"
}
