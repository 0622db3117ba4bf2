# dlaunch import: the text of the job and of its warnings. import_exact.bats runs such jobs, and
# import_scripts.bats has the batch scripts.
# shellcheck disable=SC2016

load helpers
setup() {
  common_setup
  export HF_HOME=$PWD/hub
  unset OMP_NUM_THREADS
}

MACHINE="package:2 numa:2 core:4 pu:1"

# gives LINE...: the job that was printed, less comments and the line on threads, is these lines.
gives() {
  assert_success
  assert_equal "$(grep -v '^#\|omp_threads: inherit' <<<"$output")" "$(printf '%s\n' "$@")"
}

# imports DIALECT 'LINE' LINE...
imports() {
  local words
  read -ra words <<<"$2"
  on_this_host dlaunch import --from "$1" -- "${words[@]}"
  gives "${@:3}"
}

@test "Open MPI: options, variables and each version's defaults" {
  imports openmpi4 'mpirun -np 8 -H a:4,b:4 -x PATH -x P=$5 --mca btl self,tcp ./app -n 1' \
    'command: [./app, -n, 1]' 'ranks: 8' 'hosts: a:4,b:4' \
    'placement:' '  map_by: numa' '  rank_by: slot' 'env:' '  OMPI_MCA_btl: self,tcp' '  P: $$5'
  assert_no_stderr
  assert_output_contains "omp_threads: inherit"
  on_this_host dlaunch import --from openmpi4 -- OMP_NUM_THREADS=2 mpirun -H a,b app
  assert_stderr_contains "OMP_NUM_THREADS without -x"
  imports openmpi5 'mpirun --host a,b app' 'command: [app]' 'hosts: a:1,b:1' 'placement:' '  map_by: core'
}

@test "Hydra: hosts are dealt to, ranks are unbound, and programs become roles" {
  imports mpich 'mpiexec -hosts a,b -genv A 1 -n 1 -env B=2 ./app : -n 2 -wdir /tmp ./app' \
    'hosts: a,b' 'placement:' '  map_by: node' '  bind_to: none' 'env:' '  A: 1' 'roles:' \
    '  app:' '    command: [./app]' '    ranks: 1' '    env:' '      B: 2' \
    '  app-2:' '    command: [./app]' '    workdir: /tmp' '    ranks: 2'
  assert_no_stderr
}

@test "srun: attached values, Slurm's units and the request to the queue" {
  imports srun 'srun -N2 -c 4 --time=90 --mem 4000 -pgpu --qos high --export=HOME,A=1 app' \
    "command: [app]" 'nodes: 2' 'ranks_per_node: 1' 'forward_env: HOME' 'timeout: 90m' \
    'placement:' '  map_by: package:hwtcpus' '  rank_by: slot' '  cpus_per_rank: 4' \
    'batch:' '  queue: gpu' '  time: 90m' '  memory: 4000M' '  extra: [--qos, high]' 'env:' '  A: 1'
  assert_stderr_contains "on shared hosts, Slurm chooses the CPUs"
}

@test "srun: tasks that take their closest GPU get one each, with a warning" {
  on_this_host dlaunch import -- srun -N2 -n16 -c7 --ntasks-per-gpu=1 --gpu-bind=closest -m '*:block' app
  gives 'command: [app]' 'ranks: 16' 'nodes: 2' 'ranks_per_node: 8' 'placement:' '  map_by: slot:hwtcpus' \
    '  rank_by: slot' '  cpus_per_rank: 7' '  gpus_per_rank: 1' '  gpu_mask: rank'
  assert_stderr_contains "srun follows gres.conf"
}

@test "PALS: lists, masks and depth" {
  imports pals 'mpiexec -n 6 -ppn 3 --cpu-bind=list:1-8:9-16:17,19 app' 'command: [app]' 'ranks: 6' \
    'ranks_per_node: 3' 'placement:' '  map_by: slot' "  cpus: [1-8, 9-16, '17,19']"
  assert_no_stderr
  on_this_host dlaunch import --from pals -- mpiexec -n 2 --ppn 2 --cpu-bind mask:0x3:0xc app
  assert_output_contains "cpus: [0-1, 2-3]"
  on_this_host dlaunch import --from pals -- mpiexec -n 2 --ppn 2 -d 4 --cpu-bind depth app
  assert_output_contains "cpus: [0-3, 4-7]"
}

@test "a layout that depends on the hardware is exact with --topology, and warned of without" {
  local line=(mpirun -H "a:4,b:4" --map-by ppr:2:socket app)
  on_this_host dlaunch import --from openmpi4 --topology "$MACHINE" -- "${line[@]}"
  gives 'command: [app]' 'hosts: a:4,b:4' 'placement:' '  cpus: [0-3, 4-7, 8-11, 12-15]'
  assert_output_contains "# The placement is for hosts with 2 packages, 4 NUMA domains, 16 cores"
  assert_no_stderr
  on_this_host dlaunch import --from openmpi4 -- "${line[@]}"
  assert_stderr_contains "describe the hosts with --topology"
  assert_stderr_contains "dlaunch record"
  on_this_host dlaunch import --from openmpi4 --topology "$MACHINE" -- mpirun -H a:2 -n 3 app
  assert_stderr_contains "the launcher would refuse the line"
}

@test "Open MPI 4: a second program that mpirun would map afresh is warned of" {
  local policy
  for policy in socket node ppr:2:node; do
    on_this_host dlaunch import --from openmpi4 --topology "$MACHINE" -- \
      mpirun -H a:4,b:4 --map-by $policy -n 1 one : -n 2 two
    assert_stderr_contains "mpirun maps each program separately"
  done
}

@test "Open MPI 5: a second program that would take other hosts or threads is warned of" {
  local programs=(-n 1 one : -n 3 two)
  printf '%s slots=2\n' a "$HOSTNAME" >hosts
  on_this_host dlaunch import --from openmpi5 -- mpirun --hostfile hosts "${programs[@]}"
  assert_stderr_contains "mpirun fills its own host before the others"
  on_this_host dlaunch import --from openmpi5 -- mpirun -H a:2,localhost:2 "${programs[@]}"
  assert_stderr_contains "mpirun fills its own host before the others"
  on_this_host dlaunch import --from openmpi5 -- mpirun --map-by core --use-hwthread-cpus "${programs[@]}"
  assert_stderr_contains "mpirun maps and ranks each program separately"
  on_this_host dlaunch import --from openmpi5 -- mpirun "${programs[@]}"
  assert_no_stderr
}

@test "Intel MPI: pinning is warned of" {
  on_this_host dlaunch import --from intelmpi --topology "package:2 numa:1 core:3 pu:2" -- \
    I_MPI_PIN_DOMAIN=4 mpiexec -n 3 app
  assert_stderr_contains "Intel MPI pins by rules that differ between its releases"
}

@test "torchrun, by each of its names" {
  local rest=('placement:' '  bind_to: none' 'env:' '  OMP_NUM_THREADS: 1')
  imports torchrun 'torchrun --nnodes=2 --nproc_per_node 4 --node-rank 0 --max-restarts 3 -m pkg.train -a' \
    'command: [python, -m, pkg.train, -a]' 'nodes: 2' 'ranks_per_node: 4' 'restarts: 3' "${rest[@]}"
  assert_no_stderr
  on_this_host dlaunch import -- python3 -m torch.distributed.launch --nproc 2 train.py '$x'
  gives "command: python3 train.py --local-rank=\$LOCAL_RANK '\$x'" 'nodes: 1' 'ranks_per_node: 2' "${rest[@]}"
  on_this_host dlaunch import -- CUDA_VISIBLE_DEVICES=2,3 /env/bin/torchrun --nproc-per-node gpu train.py
  assert_output_contains $'command: [/env/bin/python, train.py]\nnodes: 1\nranks_per_node: 2'
}

@test "a launcher under srun gives the ranks, and divides a task's CPUs" {
  on_this_host dlaunch import -- srun -n2 -c32 --gres=gpu:4 bash -c 'torchrun --nnodes 2 --nproc-per-node=gpu --node-rank $SLURM_PROCID t.py'
  gives 'command: [python, t.py]' 'nodes: 2' 'ranks_per_node: 4' 'placement:' '  map_by: slot:hwtcpus' \
    '  bind_to: none' '  cpus_per_rank: 8' 'batch:' "  extra: ['--gres=gpu:4']" 'env:' '  OMP_NUM_THREADS: 1'
  assert_no_stderr
  on_this_host dlaunch import -- srun -N1 bash -c 'torchrun t.py --node $SLURM_PROCID'
  assert_stderr_contains "each rank would expand it again"
  on_this_host dlaunch import -- CUDA_VISIBLE_DEVICES=3,2 srun -N1 --gres=gpu:4 torchrun t.py
  refute_contains "$output" CUDA_VISIBLE_DEVICES
  on_this_host dlaunch import -- srun -N2 torchrun t.py
  assert_stderr_contains "started on 2 hosts, but its options say 1"
  on_this_host dlaunch import -- srun -N2 -n8 torchrun t.py
  assert_stderr_contains "started more than once on each host"
  on_this_host dlaunch import -- srun -N2 apptainer exec image.sif torchrun t.py
  assert_stderr_contains "torchrun within the command"
}

@test "deepspeed, horovodrun and accelerate" {
  printf '%s slots=4\n' a b c >hosts
  imports deepspeed 'deepspeed --hostfile hosts --include c:1,3@a:1,3 t.py -x' \
    'command: python t.py --local_rank=$LOCAL_RANK -x' 'hosts: a:2,c:2' 'placement:' '  bind_to: none' \
    'env:' '  CUDA_VISIBLE_DEVICES: 1,3'
  assert_no_stderr
  imports horovodrun 'horovodrun -np 3 -H a:2,b:2 --fusion-threshold-mb 2 python t.py' \
    'command: [python, t.py]' 'ranks: 3' 'hosts: a:2,b:2' 'placement:' '  map_by: slot' '  bind_to: none' \
    'output:' '  tag: true' 'env:' '  HOROVOD_FUSION_THRESHOLD: 2097152'
  mkdir -p hub/accelerate
  printf '%s\n' 'distributed_type: MULTI_GPU' 'num_machines: 2' 'num_processes: 16' 'mixed_precision: bf16' \
    'fsdp_config: {fsdp_version: 2}' >hub/accelerate/default_config.yaml
  imports accelerate 'accelerate launch --num_processes 8 t.py' 'command: [python, t.py]' 'nodes: 2' \
    'ranks_per_node: 4' 'placement:' '  bind_to: none' 'env:' '  ACCELERATE_MIXED_PRECISION: bf16' '  OMP_NUM_THREADS: 1'
  assert_stderr_contains "not imported: fsdp_config in"
}

@test "what cannot be carried over is listed, in the file and on stderr" {
  on_this_host dlaunch import --from openmpi5 -- \
    mpirun --map-by dist --xterm $'a\nranks: 9' --novel 3 --mca plm_rsh_agent rsh app
  gives 'command: [app]' 'placement:' '  map_by: core'
  local option
  for option in "--map-by dist" --xterm "--novel 3" "--mca plm_rsh_agent rsh"; do
    assert_output_contains "#   $option"
    assert_stderr_contains "not imported: $option"
  done
  assert_stderr_contains "dlaunch record"
}

@test "variables may come before the launcher, and its name may be left out with --from" {
  imports mpich 'time OMP_NUM_THREADS=4 HYDRA_BINDING=core HYDRA_DEBUG=1 -n 1 app' 'command: [app]' 'ranks: 1' \
    'placement:' '  map_by: core' '  rank_by: slot' '  bind_to: core' 'env:' '  OMP_NUM_THREADS: 4'
  assert_stderr_contains "not imported: HYDRA_DEBUG=1"
  refute_contains "$output" omp_threads
  I_MPI_PIN=off on_this_host dlaunch import --from intelmpi -- mpiexec -n 2 app
  assert_output_contains "bind_to: none"
  on_this_host dlaunch import -- A=1
  assert_status 2
}

@test "a command line that cannot be read is refused" {
  on_this_host dlaunch import -- srun -n
  assert_status 2
  assert_stderr_contains "-n lacks its value"
  on_this_host dlaunch import --from mpich -- mpiexec -n 1 app :
  assert_status 2
  assert_stderr_contains "names no program"
  on_this_host dlaunch import -- /absent/mpirun app
  assert_status 2
  assert_stderr_contains "--from: openmpi5, openmpi4, mpich, intelmpi, srun"
  on_this_host dlaunch import -- srun app $'\xfe$(date)\xff'
  assert_status 2
  assert_stderr_contains "not UTF-8"
}

@test "a line in quotes is told to lose them" {
  local line
  for line in "mpirun -np 2 lmp" "A=1 srun --ntasks=2 lmp"; do
    on_this_host dlaunch import -- "$line"
    assert_status 2
    assert_stderr_contains "remove the quotes around it: dlaunch import -- $line"
  done
}
