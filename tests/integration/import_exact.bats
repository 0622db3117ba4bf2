# An imported job against the real launcher whose line it came from. tests/differential/compare does
# the same for generated lines.

load helpers
setup() { common_setup; }

# same_layouts [OPTION...] LINE...: each job, run by Hydra 5, does as its line, and with no warning.
same_layouts() {
  local options=() within=()
  if [[ $1 == --in-slurm ]]; then
    options=(--with slurm) within=(salloc --quiet -N2 --exclusive)
    shift
  fi
  use_launcher mpich5
  export REPLAYING_LAUNCHER=$LAUNCHER OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
  TIME_LIMIT=240 on_hosts "${options[@]}" 2 "${within[@]}" "$ROOT/tests/integration/programs/bare-and-imported" "$@"
  assert_success
  assert_output
  assert_no_stderr
}

write_files() {
  printf '%s\n' node0 node1 node0 node1 >abab
  printf '%s\n' node1 node0 node0 node1 >baab
  printf '%s\n' "rank 0=node1 slot=3" "rank 1=node0 slot=1:0-1" "rank 2=node1 slot=0" >ranks
}

@test "Open MPI 4: defaults, ppr, seq, a rankfile and ranking by core" {
  use_launcher openmpi4
  pretend_hardware "package:2 numa:2 core:2 pu:2"
  write_files
  # With its default binding, seq overwrites a pointer of mpirun's, which may then crash at exit.
  same_layouts "$LAUNCHER -H node1:3,node0:3 -x OMP_NUM_THREADS=3" \
    "$LAUNCHER -H node0:4,node1:4 --map-by ppr:2:socket" \
    "$LAUNCHER --mca rmaps seq --hostfile baab --bind-to none" \
    "$LAUNCHER -H node0:2,node1:2 --rankfile ranks -n 3" \
    "$LAUNCHER -n 5 --map-by socket --bind-to core --rank-by core" \
    "$LAUNCHER -n 3 --map-by slot:pe=2 --bind-to hwthread"
}

@test "Open MPI 4: two packages in one NUMA domain" {
  use_launcher openmpi4
  pretend_hardware "package:2 core:2 pu:1"
  same_layouts "$LAUNCHER -H node0:4,node1:4 -n 8 --map-by ppr:2:socket" \
    "$LAUNCHER -n 4 --bind-to socket" "$LAUNCHER -n 4 --map-by socket --bind-to numa"
}

@test "Open MPI 5: defaults, threads, seq and a rankfile" {
  use_launcher openmpi5
  pretend_hardware "package:2 numa:2 core:2 pu:2"
  write_files
  same_layouts "$LAUNCHER -H node0:3,node1:3 --map-by slot" \
    "$LAUNCHER -n 4 --map-by package:pe=3 --bind-to hwthread" \
    "$LAUNCHER -x OMP_NUM_THREADS=3 -n 1 ./witness : -n 2" \
    "$LAUNCHER --map-by seq --hostfile baab -n 4" \
    "$LAUNCHER -H node0:2,node1:2 --map-by rankfile:file=ranks -n 3"
}

@test "Hydra: repeated hosts, wrap-around, lists and objects" {
  use_launcher mpich4
  pretend_hardware "package:2 numa:2 core:2 pu:2"
  write_files
  same_layouts "$LAUNCHER -f abab -n 4" "$LAUNCHER -f baab -n 4 -bind-to core" \
    "$LAUNCHER -hosts node0,node1 -ppn 1 -n 4" "$LAUNCHER -hosts node0,node1 -ppn 2 -n 7" \
    "$LAUNCHER -n 3 -bind-to user:1,0" "$LAUNCHER -n 5 -bind-to core:3 -map-by socket"
}

@test "Intel MPI: hosts, where it pins no rank" {
  use_launcher intelmpi
  pretend_hardware "package:2 numa:2 core:2 pu:2"
  write_files
  same_layouts "I_MPI_PIN=off $LAUNCHER -machinefile abab -n 4" "$LAUNCHER -hosts node1,node0 -ppn 1 -n 2" \
    "I_MPI_PIN_DOMAIN=node $LAUNCHER -hosts node0,node1 -ppn 2 -n 5"
}

@test "srun: distributions, -c, and lists of CPUs" {
  use_launcher srun
  pretend_hardware "package:2 numa:1 core:4 pu:1"
  export SLURM_TEST_BINDING=yes
  same_layouts --in-slurm "srun -N2 -n5" "srun -N2 -n6 -c2" "srun -N2 -n4 -c3 -m *:block" \
    "srun -N2 -n7 -m plane=2 --cpu-bind=cores" "srun -N2 -n6 --cpu-bind=map_cpu:5,2" \
    "srun -N1 -n3 --cpu-bind=mask_cpu:0x3*2,f0"
}

@test "torchrun: under srun, a rank for each process" {
  use_launcher srun
  use_python torch
  export PATH=$PATH:${PYTHON%/*} SHOWN=LOCAL_WORLD_SIZE LINE_TIME_LIMIT=100
  same_layouts --in-slurm \
    "srun -N2 torchrun --nnodes 2 --nproc_per_node 2 --rdzv-backend c10d --rdzv-endpoint node0:29400 --no-python"
}

@test "srun: a rank of the job is shown the GPUs that its task was" {
  use_launcher srun
  local options index=0 machine=$ROOT/config/examples/machines/four-gpus.xml rank
  local forms=("--gpus-per-node=2" "--gpus-per-task=2" "--gres=gpu:4 --gpu-bind=map_gpu:3,1")
  # shellcheck disable=SC2016
  on_hosts --with slurm 1 bash -c 'for options; do
    srun -l -N1 -n2 $options printenv CUDA_VISIBLE_DEVICES | sort | cut -d" " -f2 | xargs; done' - "${forms[@]}"
  assert_success
  local seen=("${lines[@]}")
  for options in "${forms[@]}"; do
    # shellcheck disable=SC2086
    dlaunch import -- srun -N1 -n2 $options app >job.yaml
    assert_equal "$(for rank in 0 1; do
      dlaunch plan job.yaml --topology "$machine" --env "$rank" | sed -n 's/^CUDA_VISIBLE_DEVICES=//p'
    done | xargs)" "${seen[index++]}"
  done
}

@test "a batch script and its submitted job do the same" {
  use_launcher srun
  mkdir data
  echo "export GREETING='hello there'" >settings.sh
  cat >data/program <<'SCRIPT'
#!/bin/sh
echo "$SLURM_PROCID $(uname -n) $PWD $GREETING $OMP_NUM_THREADS $*"
SCRIPT
  chmod +x data/program
  cat >job.sbatch <<'SCRIPT'
#!/bin/bash
#SBATCH --nodes=2 --ntasks-per-node=2
#SBATCH -c 2
#SBATCH --output=out.log
source settings.sh
FOLDER=$(ls -d d*)
cd "$FOLDER"
export OMP_NUM_THREADS=$SLURM_CPUS_PER_TASK
srun -c2 ./program --from "$FOLDER" $((SLURM_NTASKS * 8))
SCRIPT
  on_hosts --with slurm 2 bash -ec 'sbatch --quiet --wait job.sbatch; sort out.log >bare; rm out.log
    dlaunch import job.sbatch >job.yaml; dlaunch submit --wait --launcher srun job.yaml >/dev/null'
  assert_success
  assert_equal "$(tail -1 bare)" "3 node1 $PWD/data hello there 2 --from data 32"
  assert_equal "$(grep '^[0-9]' out.log | sort)" "$(<bare)"
}
