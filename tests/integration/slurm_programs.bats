# Real MPI and PyTorch programs inside the allocations of a real Slurm.

# bats file_tags=slow,debian13

load helpers
load helpers/batch
load helpers/examples
load helpers/slurm

setup() { slurm_setup; }

@test "MPI programs agree with their variables under their own mpirun and under srun" {
  local name warning names=(openmpi4 mpich5)
  if [[ ${DLAUNCH_TEST_FULL:-} == 1 ]]; then names=("${MPIRUNS[@]}"); fi
  for name in "${names[@]}"; do
    use_launcher "$name"
    use_mpi_program identity
    echo "{command: $MPI_PROGRAM, hosts: [node0, node2], ranks: 3}" >job.yaml
    warning=
    if [[ $name == openmpi* ]]; then
      warning="dlaunch: warning: srun cannot tell Open MPI the ranks' CPUs, so MPI_Comm_split_type by package or NUMA domain gives groups of one rank
  if the program needs such groups, use --launcher openmpi"
    fi
    LAUNCHERS="auto srun" WARNING=$warning same_everywhere -N3 --ntasks-per-node=2
    assert_equal "$(ranks_on_each_host)" "2 node0 1 node2"
  done
}

@test "srun tells MPICH which ranks share a host, and dlaunch warns where it cannot" {
  use_launcher mpich5
  use_mpi_program identity
  export MPI_PROGRAM
  under slurm 3 <<'SCRIPT'
hosts() { salloc -Q "$1" dlaunch --launcher srun "${@:2}" -- "$MPI_PROGRAM" | sort -n | cut -d' ' -f2 | xargs; }
hosts -n24 -n 4
hosts -n24 -n 4 --map-by node
hosts -n9 -n 4
if [[ $(srun --version) == *" 22."* ]]; then
  salloc -Q -n16 dlaunch --dry-run --launcher srun -H node1,node0 -n 4 -- "$MPI_PROGRAM" >/dev/null 2>said
  grep -q 'srun cannot describe this order of ranks to MPICH' said
else
  [[ $(hosts -n24 -H node2:1,node0:3) == "node2 node0 node0 node0" ]]
fi
SCRIPT
  assert_success
  assert_output "node0 node0 node1 node2" "node0 node1 node2 node0" "node0 node0 node0 node1"
  assert_no_stderr
}

@test "PyTorch sums over the hosts of an allocation" {
  use_launchers srun
  use_python torch
  cat >sum.py <<'PYTHON'
import torch
import torch.distributed as dist
dist.init_process_group("gloo")
total = torch.tensor(dist.get_rank() + 1)
dist.all_reduce(total)
print(dist.get_rank(), f"sum={total}")
dist.destroy_process_group()
PYTHON
  echo "{command: $PYTHON sum.py 2>&1 | grep sum=, hosts: [node2, node1]}" >job.yaml
  same_everywhere -N3
  assert_output "0 sum=3" "1 sum=3"
}

@test "a submitted GPU job runs PyTorch with a rank on each of 8 GPUs" {
  use_launchers srun
  use_framework torch
  pretend_four_gpus
  cat >job.yaml <<YAML
command: echo gpu \$(uname -n):\$DLAUNCH_GPUS; python $EXAMPLES/train_pytorch.py
nodes: 2
placement: {gpus_per_rank: 1}
YAML
  local launcher
  for launcher in $LAUNCHERS; do
    rm -f job-1.out
    on_hosts --with slurm 2 dlaunch submit --wait --launcher "$launcher" job.yaml
    assert_all_reduced 8
    assert_equal "$(sed -n 's/^gpu //p' <<<"$output" | sort | xargs)" "$(echo node{0,1}:{0..3})"
  done
}

# resume_lightning ARG...: the job is warned once, and must go on from where it was.
resume_lightning() {
  rm -rf training.* hpc_ckpt_* bash-1.out
  printf '%q ' "$@" >flags
  TIME_LIMIT=400 under slurm 2 <<'SCRIPT'
eval "dlaunch submit --wait $(<flags) job.yaml &"
await ls training.{0,1}
scancel --batch --signal=USR1 1
wait $!
squeue --noheader --states=all --Format=RestartCnt | xargs echo requeued
SCRIPT
  assert_success
  assert_equal "${lines[-1]}" "requeued 1"
  assert_matches "$(sed -n 's/.*rank 0 starts at step //p' <<<"$output" | xargs)" '^0 ([3-9]|[1-9][0-9]+)$'
}

@test "Lightning's stock Trainer saves when it is warned, is queued again once, and resumes" {
  use_launchers mpich5
  use_framework torch
  echo "python $ROOT/tests/integration/programs/stock_trainer.py" >train.sh
  cat >job.yaml <<'YAML'
name: bash
command: bash train.sh
nodes: 2
restarts: 2
batch: {time: 1h, warn: {signal: USR1, before: 5m}, requeue: true}
YAML
  local launcher
  for launcher in $LAUNCHERS; do WORKERS=fork resume_lightning --launcher "$launcher"; done
  if [[ ${DLAUNCH_TEST_FULL:-} == 1 ]]; then WORKERS=spawn resume_lightning --launcher srun; fi
}
