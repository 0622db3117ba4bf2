# `dlaunch torchrun ...` beside the real torchrun.
# shellcheck disable=SC2016

# bats file_tags=slow

load helpers
load helpers/batch
setup() {
  common_setup
  use_python torch
  export TORCHRUN=${PYTHON%/*}/torchrun
  unset OMP_NUM_THREADS
  cat >show.py <<'PYTHON'
import os, sys
names = """RANK LOCAL_RANK WORLD_SIZE LOCAL_WORLD_SIZE GROUP_RANK GROUP_WORLD_SIZE ROLE_NAME ROLE_RANK
ROLE_WORLD_SIZE OMP_NUM_THREADS TORCHELASTIC_RESTART_COUNT TORCHELASTIC_MAX_RESTARTS
CUDA_VISIBLE_DEVICES""".split() + os.environ.get("ALSO", "").split()
facts = [os.environ.get(name) for name in names]
facts += [os.uname()[1], sorted(os.sched_getaffinity(0)), sys.executable, sys.argv[1:]]
os.write(1, (" ".join(map(str, facts)) + "\n").encode())
PYTHON
}

# same_as_bare WORKERS LINE...
same_as_bare() {
  on_this_host "${@:2}"
  assert_success
  assert_equal "${#lines[@]}" "$1"
  local expected=("${lines[@]}")
  on_this_host dlaunch "${@:2}"
  assert_success
  assert_sorted_output "${expected[@]}"
}

# refused MESSAGE ARGUMENT...
refused() {
  on_this_host dlaunch "${@:2}"
  assert_status 2
  assert_output
  assert_stderr_contains "$1"
}

@test "the workers get what torchrun gives them" {
  mkdir -p "$XDG_CONFIG_HOME/dlaunch"
  echo '{hosts: absent, placement: {bind_to: core, gpus_per_rank: 1}}' >"$XDG_CONFIG_HOME/dlaunch/defaults.yaml"
  ALSO="MASTER_PORT TORCHELASTIC_RUN_ID" PET_NPROC_PER_NODE=3 PET_MAX_RESTARTS=1 PET_STANDALONE=0 \
    same_as_bare 3 "$TORCHRUN" --max_restarts=2 --master-port $((20000 + $$ % 10000)) --rdzv-id 'a $b' \
    --role trainer show.py -- --help '' '${RANK}' : -- "it's"
}

@test "other forms of the line" {
  full_suite_only
  OMP_NUM_THREADS=3 same_as_bare 2 "$PYTHON" -m torch.distributed.run --standalone --nproc-per 2 -m show
  same_as_bare 1 "$TORCHRUN" --standalone show.py
  same_as_bare "$(getconf _NPROCESSORS_ONLN)" "$TORCHRUN" --standalone --nproc-per-node auto show.py
  PYTHON_EXEC=/usr/bin/python3 same_as_bare 1 "$TORCHRUN" --standalone show.py
  same_as_bare 2 "$TORCHRUN" --standalone --nproc-per-node=2 --no-python printenv RANK
  same_as_bare 2 "$PYTHON" -m torch.distributed.launch --standalone --nproc_per_node=2 show.py 'a b'
  same_as_bare 1 env "PATH=${PYTHON%/*}:$PATH" CUDA_VISIBLE_DEVICES=3,1 torchrun --standalone show.py
}

@test "a failed job restarts as often as --max-restarts says, and its rank is named" {
  on_this_host dlaunch "$TORCHRUN" --max-restarts 2 --no-python \
    sh -c 'echo try $TORCHELASTIC_RESTART_COUNT; exit 7'
  assert_status 7
  assert_output "try 0" "try 1" "try 2"
  assert_stderr_contains "rank 0"
}

@test "flags and a job file apply on top, but not those that place ranks" {
  echo 'env: {OMP_NUM_THREADS: 5}' >job.yaml
  local line=("$TORCHRUN" --nproc-per-node 2 --no-python printenv OMP_NUM_THREADS)
  on_this_host dlaunch --job job.yaml -x A=1 "${line[@]}" A
  assert_sorted_output 1 1 5 5
  refused "ranks cannot be used" -n 4 "${line[@]}"
  echo 'placement: {bind_to: core}' >job.yaml
  refused "placement.bind_to cannot be used" --job job.yaml "${line[@]}"
  echo 'setup: export OMP_NUM_THREADS=4' >job.yaml
  refused "python -m torch.distributed.run" --job job.yaml "${line[@]}"
  on_this_host dlaunch --job job.yaml "$PYTHON" -m torch.distributed.run "${line[@]:1}"
  assert_output 4 4
}

@test "what would differ, or start the job twice, is refused by name" {
  refused "with --nnodes 2" "$TORCHRUN" --nnodes 2 --node-rank 0 show.py
  refused "with --nnodes 1:4" "$TORCHRUN" --nnodes=1:4 show.py
  refused "with --node-rank 1" "$TORCHRUN" --node_rank=1 show.py
  PET_NNODES=2 refused "dlaunch srun torchrun" "$TORCHRUN" show.py
  PMI_RANK=1 refused "several copies" "$TORCHRUN" show.py
  refused "--redirects 3" "$TORCHRUN" --redirects 3 show.py
  refused "--run-path" "$TORCHRUN" --run-path show.py
  refused "option --novel" "$TORCHRUN" --novel show.py
  refused "replace the $" "$TORCHRUN" show.py '${local_rank}'
  refused "not UTF-8" "$TORCHRUN" show.py $'\xfe$(echo ran)\xff'
  refused "not UTF-8" "$TORCHRUN" --role $'\xfe$(echo ran)\xff' show.py
}

# Writes ./compare OUTER..., which prints who started the workers if both lines give the same.
write_compare() {
  cat >compare <<'SCRIPT'
#!/bin/bash
set -eo pipefail
line=("$@" "$TORCHRUN" --nnodes 2 --nproc-per-node 2 --rdzv-backend c10d --rdzv-endpoint node0:29400
  show.py)
"${line[@]}" </dev/null 2>errors | sort >bare || { tail errors >&2 && exit 1; }
dlaunch --record layout.json "${line[@]}" </dev/null | sort | diff bare - >&2
echo "$(wc -l <bare) workers, $(jq '.ranks | length' layout.json) ranks"
SCRIPT
  chmod +x compare
}

@test "under srun each worker is a rank, unless srun gives torchrun only a part of the host" {
  need_command slurmctld slurmd munged salloc
  pretend_hardware "package:2 core:4 pu:1"
  export SLURM_TEST_BINDING=yes
  write_compare
  TIME_LIMIT=180 under slurm 2 <<'SCRIPT'
salloc -Q -N2 --exclusive --gpus-per-node=4 ./compare srun -N2 -n2
salloc -Q -N2 --ntasks-per-node=1 -c 4 dlaunch --verbose --dry-run srun "$TORCHRUN" --nnodes 2 show.py >/dev/null
if [[ ${DLAUNCH_TEST_FULL:-} == 1 ]]; then
  salloc -Q -N2 --exclusive ./compare srun -n 2 -c 4
  salloc -Q -N2 --ntasks-per-node=1 -c 4 --gpus-per-node=2 ./compare srun -c 4 --cpu-bind=none
fi
SCRIPT
  assert_success
  assert_stderr_contains "each torchrun is one rank: it may give torchrun only a part"
  local expected=("4 workers, 4 ranks")
  if [[ ${DLAUNCH_TEST_FULL:-} == 1 ]]; then expected+=("4 workers, "{2,4}" ranks"); fi
  assert_output "${expected[@]}"
}

@test "a task of srun keeps its host and CPUs, and other tasks start no second job" {
  need_command slurmctld slurmd munged salloc
  pretend_hardware "package:2 core:4 pu:1"
  export SLURM_TEST_BINDING=yes
  under slurm 2 <<'SCRIPT'
line=(dlaunch "$TORCHRUN" --nproc-per-node 3 --no-python where-am-i)
salloc -Q -N2 -c 2 srun -N1 -n1 -c 2 -w node1 "${line[@]}" | sort
salloc -Q -N2 srun "${line[@]}" | wc -l
SCRIPT
  assert_output {0,1,2}" node1 0-1" 3
  assert_stderr_contains "several copies of dlaunch"
}

@test "under mpirun each worker is a rank, unless mpirun binds torchrun" {
  full_suite_only
  write_compare
  use_launcher mpich4
  on_hosts 2 ./compare "$LAUNCHER" -hosts node0,node1 -ppn 1
  assert_output "4 workers, 4 ranks"
  use_launcher openmpi4
  local line=("$LAUNCHER" --allow-run-as-root -H "node0,node1" -n 2)
  on_hosts 2 ./compare "${line[@]}" --bind-to none -x OMP_NUM_THREADS=3
  assert_output "4 workers, 4 ranks"
  on_hosts 2 ./compare "${line[@]}" --bind-to core
  assert_output "4 workers, 2 ranks"
}
