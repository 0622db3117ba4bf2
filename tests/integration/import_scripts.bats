# `dlaunch import SCRIPT` is right, or declines. The oracles are bash and sbatch.
# shellcheck disable=SC2016

load helpers
load helpers/batch

setup() {
  common_setup
  unset OMP_NUM_THREADS
  cp "$ROOT"/tests/data/batch-scripts/* .
}

# import_lines LINE...: imports a script of these lines, and leaves the job in job.yaml.
import_lines() {
  printf '%s\n' "$@" >job.sh
  on_this_host dlaunch import --from mpich job.sh
  echo "$output" >job.yaml
}

# declines NUMBER CAUSE LINE...
declines() {
  import_lines "${@:3}"
  assert_status 2
  assert_output
  assert_stderr_contains "job.sh:$1:"
  assert_stderr_contains "$2"
}

# Leaves the directives of job.yaml's batch script in $output, on one line.
show_request() {
  on_this_host dlaunch submit --dry-run "$@" </dev/null
  assert_success
  output=$(sed -En 's/^#(SBATCH|PBS|BSUB|\$) //p' <<<"$output" | xargs)
}

write_plain_script() {
  cat >train.sbatch <<'SCRIPT'
#!/bin/bash -l

#SBATCH --job-name=llm   # a comment
#SBATCH -N 2 --gres=gpu:4

#SBATCH -t 1-02 --signal=USR1@90 --mem=0 -e errors.%j

GPUS=4
module load cuda
source ~/venv/bin/activate
DATA=$(touch ran; ls -d "/data/a b"*)
export MASTER_ADDR=$(scontrol show hostnames | head -n 1)
srun torchrun --nnodes $SLURM_NNODES --nproc_per_node=${GPUS} \
  --rdzv_endpoint $MASTER_ADDR:29500 train.py --data "$DATA" --batch $((GPUS * 3))
SCRIPT
}

@test "a plain script imports with no warning, whatever its line ends, and none of it is run" {
  write_plain_script
  on_this_host dlaunch import train.sbatch
  assert_success
  assert_no_stderr
  assert_output '# From a script for torchrun under srun.' \
    '# The rest of the command is in the "set --" line of setup, where the shell expands it.' \
    '# oversubscribe lets ranks share a core or a GPU if there are too few, as the launcher may.' \
    'command: [python, train.py, --data]' \
    'name: llm' 'nodes: 2' 'ranks_per_node: 4' 'setup_shell: /bin/bash -l' 'placement:' \
    '  bind_to: none' '  oversubscribe: true' 'batch:' '  system: slurm' '  time: 1d2h' '  warn:' \
    '    signal: USR1' '    before: 90s' '  derive: false' \
    "  extra: [-N, 2, '--gres=gpu:4', --mem=0, -e, errors.%j]" 'setup: |' '  GPUS=4' \
    '  module load cuda' '  source ~/venv/bin/activate' '  DATA=$(touch ran; ls -d "/data/a b"*)' \
    '  export MASTER_ADDR=$(scontrol show hostnames | head -n 1)' \
    "  [ \"\$GPUS\" = 4 ] || { echo 'GPUS differs from the imported value' >&2; exit 125; }" \
    '  set -- "$DATA" --batch $((GPUS * 3))' '  export OMP_NUM_THREADS="${OMP_NUM_THREADS-1}"'
  refute test -e ran

  local clean=$output
  sed -i '1s/^/\xef\xbb\xbf/; s/$/\r/' train.sbatch
  on_this_host dlaunch import train.sbatch
  assert_equal "$output" "$clean"
}

@test "the collected scripts do as under sbatch, or are declined" {
  need_command slurmctld slurmd munged sbatch
  local name declined=()
  for name in *.sbatch; do
    on_this_host dlaunch import "$name"
    if ((status == 2)); then
      assert_stderr_contains $'\n    dlaunch srun '
      declined+=("${name%.sbatch}")
    else
      assert_no_stderr
      echo "$output" >"${name%.sbatch}.yaml"
    fi
  done
  assert_equal "${declined[*]}" "csh options-in-a-variable trap-and-requeue words-joined"

  # What torchrun gives is stated below. The machine has CPUs 0 and 1 for the one that names them.
  rm threads-as-cores.yaml
  pretend_hardware "package:2 core:4 pu:1"
  TIME_LIMIT=120 under slurm 2 <<'SCRIPT'
for job in *.yaml; do
  name=${job%.yaml} arguments=()
  if [[ $name == getopts ]]; then arguments=(-s large); fi
  if [[ $name != torchrun-* ]]; then sbatch --quiet -o "$name.bare" "$name.sbatch" "${arguments[@]}"; fi
  dlaunch submit --launcher srun --set batch.output="$name.imported" "$job" -- "${arguments[@]}" >/dev/null
done
dlaunch submit --launcher mpiexec.mpich --set batch.output=hydra.imported device-order.yaml >/dev/null
await queue_is_empty
squeue --noheader --states=all --format=%T | sort -u
SCRIPT
  assert_success
  assert_output COMPLETED
  # A job of one host may get either. srun's own messages are left out, and so is the true warning
  # for a script whose threads outnumber their CPUs.
  sed -i 's/host=node[01]/host=HOST/; /^srun: /d; /^dlaunch: warning: OMP_NUM_THREADS is/d' ./*.bare ./*.imported
  for name in *.bare; do
    assert_equal "$name: $(sort "${name%.bare}.imported")" "$name: $(sort "$name")"
  done
  assert_equal "$(sort hydra.imported)" "$(sort device-order.bare)"
  assert_equal "$(cat getopts.bare suffix.bare | grep -o '<.*')" $'<large>\n<-o> <case1.out>'
  assert_equal "$(sort torchrun-counts.imported)" \
    "$(printf '%s\n' 'rank='{0,1}' host=HOST omp=[8] argc=0' 'tasks=1 cpus=8')"
}

@test "srun's -c counts hardware threads, in a script and in a typed line" {
  need_command slurmctld slurmd munged sbatch
  pretend_hardware "package:2 core:4 pu:2"
  mkdir bin
  printf '#!/bin/sh\necho "$RANK"\n' >bin/python
  chmod +x bin/python
  dlaunch import threads-as-cores.sbatch >script.yaml
  dlaunch import -- srun -N1 -c16 torchrun --nproc_per_node 4 train.py >torchrun.yaml
  dlaunch import -- srun -N1 -n4 -c4 python >srun.yaml 2>/dev/null
  PATH=$PWD/bin:$PATH SLURM_TEST_THREADS=2 under slurm 1 <<'SCRIPT'
for name in script torchrun srun; do
  dlaunch submit --launcher srun --set batch.output=$name.out $name.yaml >/dev/null
done
await queue_is_empty
for name in script torchrun srun; do sort $name.out | xargs; done
SCRIPT
  assert_success
  assert_output "0 1 2 3" "0 1 2 3" "0 1 2 3"
}

@test "a device list that setup exports reaches every host of an allocation" {
  need_command slurmctld slurmd munged sbatch
  use_launcher mpich4
  echo '{command: printenv CUDA_VISIBLE_DEVICES, setup: "export CUDA_VISIBLE_DEVICES=3,2"}' >job.yaml
  on_hosts --with slurm 2 salloc --quiet -N2 --gres=gpu:4 dlaunch --launcher "$LAUNCHER" job.yaml </dev/null
  assert_success
  assert_output 3,2 3,2
}

@test "generated scripts do as under bash, or are declined" {
  use_launcher mpich4
  local count=40
  if [[ ${DLAUNCH_TEST_FULL:-} == 1 ]]; then count=1000; fi
  TIME_LIMIT=900 on_this_host "$ROOT/tests/differential/scripts" --mpiexec "$LAUNCHER" --count $count
  assert_success
}

@test "generated scripts do as under sbatch, or are declined" {
  full_suite_only
  need_command slurmctld slurmd munged sbatch
  use_launcher mpich4
  TIME_LIMIT=900 on_hosts --with slurm 2 "$ROOT/tests/differential/scripts" --mpiexec "$LAUNCHER" --slurm
  assert_success
}

@test "a declined script is told the line, the cause, and the one word that it needs" {
  printf '%s\n' '#!/bin/bash' 'trap "rm -r $TMP" EXIT' '  A=1 time srun -n 2 ./app >"$OUT" # go' >job.sh
  on_this_host dlaunch import job.sh
  assert_status 2
  assert_output
  assert_equal "$stderr" "job.sh:2:1: this command acts on the script's shell, which in a job ends before the launch
    2 | trap \"rm -r \$TMP\" EXIT
      | ^
  to run the script as it is, put dlaunch before the launcher on line 3:
    A=1 time dlaunch srun -n 2 ./app >\"\$OUT\" # go"

  declines 3 "known only when the script runs" N=2 'source site.sh' 'srun -n $N app'
  declines 2 "whether it is the program" 'source site.sh' 'srun $OPTIONS app'
  declines 2 "in a condition, a loop" 'for n in 1 2; do' '  srun app' 'done'
  declines 2 "move those commands out of the script" 'srun app' 'echo done'
  declines 3 'where out is, since line 2 (cd run_$ID) may change the folder' 'cd $SLURM_SUBMIT_DIR' 'cd run_$ID' 'srun app >out'
  declines 2 "may start the script in another folder" '#PBS -l select=1:ncpus=2:mpiprocs=2' 'mpiexec -n 2 app <in'
  declines 1 "stops its other ranks" 'srun -K0 app'
  declines 1 "stops its other ranks" 'srun --kill-on-bad-exit=0 app'
  declines 1 "only if the variable is unset" 'srun --export=ALL,A=1 app'
  declines 1 "--novel" 'srun --novel app'
  declines 1 "--novel" '#SBATCH --novel' 'srun app'
  declines 2 "WORLD_SIZE" 'export WORLD_SIZE=8' 'srun -n 2 app'
  declines 2 "SLURM_NTASKS" 'SLURM_NTASKS=8' 'srun app'
  declines 2 "HYDRA_BINDING" 'export HYDRA_BINDING=$(cat binding)' 'mpiexec -n 2 app'
  declines 2 "fewer GPUs" '#SBATCH -N1 --gres=gpu:4' 'srun --gres=gpu:1 app'
  declines 2 "add --ntasks-per-node" '#SBATCH -N2 -n8' 'srun -n4 app'
  declines 2 "the lines before the launch may write it" 'uname -n >hosts' 'mpiexec -f hosts app'
  declines 2 "may ignore --ntasks-per-node" '#SBATCH -n10' 'srun --ntasks-per-node=1 app'
  declines 2 "more slots" '#SBATCH -N2 -n3 --ntasks-per-node=2' 'mpiexec app'
  declines 2 "two schedulers" '#SBATCH -N1' '#PBS -N other' 'srun app'
  declines 2 "never closed" 'echo fine' 'echo "open' 'srun app'
}

@test "a script that has dlaunch in front of its launcher gives the same job" {
  local line before=('#SBATCH -N2 -n4' 'dlaunch --version' 'dlaunch doctor')
  import_lines "${before[@]}" 'A=1 srun app "$1" <in'
  assert_success
  local expected=$output
  for line in 'A=1 dlaunch' 'A=1 exec /opt/bin/dlaunch' 'time dlaunch A=1' 'A=1 dlaunch run --'; do
    import_lines "${before[@]}" "$line"' srun app "$1" <in'
    assert_equal "$output" "$expected"
  done
  declines 1 "flags cannot be imported" 'dlaunch --timeout 1h srun app'
  declines 2 "keep the script" 'dlaunch srun app' 'echo done'
}

@test "the empty file that a declined import leaves is refused, whatever follows it" {
  local command text
  for text in '' '# Only a comment.'; do
    printf %s "$text" >job.yaml
    for command in run plan submit; do
      on_this_host dlaunch $command job.yaml -- touch ran
      assert_status 2
      assert_stderr_contains "the job file job.yaml is empty"
    done
  done
  refute test -e ran
  mkdir -p "$XDG_CONFIG_HOME/dlaunch"
  touch "$XDG_CONFIG_HOME/dlaunch/defaults.yaml"
  echo 'ranks: 1' >job.yaml
  on_this_host dlaunch --launcher local job.yaml -- touch ran
  assert_success
  test -e ran
}

@test "a file that is no script is refused, and a script's own mpirun is not asked anything" {
  printf 'python train.py\n' >plain.sh
  printf './mpirun app\n' >own.sh
  printf '#!/bin/sh\ntouch ran\n' >mpirun
  chmod +x mpirun
  head -c 300000 /dev/zero | tr '\0' '\n' >large.sh
  local case
  for case in "plain.sh/has no line that starts a launcher" "own.sh/with --from" "large.sh/large.sh" \
    "absent.sh/absent.sh"; do
    on_this_host dlaunch import "${case%%/*}"
    assert_status 2
    assert_output
    assert_stderr_contains "${case#*/}"
  done
  refute test -e ran
}

@test "an indented or late directive counts as it does for its scheduler, and never vanishes" {
  declines 2 "indented" '#BSUB -n 2' '  #BSUB -q long' 'mpiexec app'
  declines 3 "after a command" '#BSUB -n 2' 'date' '#BSUB -q long' 'mpiexec app'
  import_lines '#SBATCH -n1' ' #SBATCH -p long' 'date' '#SBATCH -A mine' 'srun app'
  assert_output_contains "# Line 2 is indented, so sbatch ignores it"
  assert_output_contains "# Line 4 is after a command, so sbatch ignores it"
  refute_contains "$output" long
  import_lines '#PBS -l select=1' ' #PBS -q long' 'date' '#PBS -A mine' 'mpiexec app'
  assert_output_contains "queue: long"
  assert_output_contains "# Line 4 is after a command, so qsub ignores it"
  import_lines '#$ -pe mpi 2' ' #$ -A mine' 'date' '#$ -q long' 'mpiexec app'
  assert_output_contains "# Line 2 is indented, so qsub ignores it"
  assert_output_contains "queue: long"
}

@test "the scheduler is asked for what the script asks, and a typed line for no more than its ranks" {
  dlaunch import --from mpich ptile.bsub >job.yaml
  show_request job.yaml
  assert_output "-J job -o /dev/null -n 2 -R span[ptile=48]"
  # PBS refuses these beside a select.
  import_lines '#PBS -l ncpus=8,mem=4gb' 'mpiexec app'
  show_request job.yaml
  assert_output_contains "-l ncpus=8 -l mem=4gb"
  refute_contains "$output" select=
  import_lines '#BSUB -n 2 -J "scan[1-4]"' 'mpiexec app'
  show_request job.yaml
  assert_output_contains "-J scan[1-4]"
  dlaunch import --from mpich -- mpiexec -n 2 -ppn 48 app >job.yaml
  show_request --set batch.system=lsf job.yaml
  assert_output_contains "-n 2 -R span[ptile=2]"
  show_request --set batch.system=lsf --set ranks=50 --set ranks_per_node=48 job.yaml
  assert_output_contains "-n 50 -R span[ptile=48]"
}

@test "a PBS script starts in the home folder, and its job runs outside of PBS too" {
  mkdir home
  import_lines '#PBS -l select=1:ncpus=2:ompthreads=2' 'mpiexec sh -c "pwd; printenv OMP_NUM_THREADS"'
  HOME=$PWD/home on_this_host dlaunch --launcher local job.yaml
  assert_output "$PWD/home" 2
  import_lines '#PBS -l select=1' 'cd $PBS_O_WORKDIR' 'mpiexec --hostfile $PBS_NODEFILE cat <settings.sh'
  assert_no_stderr
  HOME=$PWD/home on_this_host dlaunch --launcher local job.yaml
  assert_output STEPS=12
}

@test "Hydra's ranks fill the slots of the first host, if the directives leave those to Slurm" {
  import_lines '#SBATCH -N2 -n8' 'mpiexec -n 2 app'
  on_this_host dlaunch plan --topology "package:1 core:8 pu:1" -H a:7,b:1 --format json job.yaml
  assert_success
  refute_contains "$output" '"b"'
}

@test "only a script that states a binding is warned that the hardware matters" {
  import_lines '#SBATCH -N1 --ntasks-per-node=3' 'srun lmp'
  assert_success
  assert_no_stderr
  import_lines '#SBATCH -N1 --ntasks-per-node=3' 'srun --cpu-bind=cores lmp'
  assert_success
  assert_stderr_contains "the layout"
}

@test "setup as a script keeps plan's output clean, and tells of a trap that a sourced file has set" {
  echo 'trap "touch cleaned" EXIT' >traps.sh
  import_lines 'echo noise' 'source traps.sh' 'mpiexec -n 1 test ! -e cleaned'
  on_this_host dlaunch --launcher local job.yaml
  assert_success
  assert_output noise
  assert_stderr_contains "a trap on EXIT"
  on_this_host dlaunch plan job.yaml
  assert_success
  refute_contains "$output" noise
}

@test "a count that turns out to be another than import saw stops the job" {
  echo N=3 >activate
  import_lines N=2 'source ./activate' 'mpiexec -n $N echo ran'
  on_this_host dlaunch --launcher local job.yaml
  assert_status 125
  assert_output
  assert_stderr_contains "N differs from the imported value"
}

@test "a login shell reads the profile, even if the launch is the script's only line" {
  echo 'export KIND=login' >.bash_profile
  import_lines '#!/bin/bash -l' 'mpiexec -n 1 printenv KIND'
  HOME=$PWD on_this_host dlaunch --launcher local job.yaml
  assert_success
  assert_equal "${lines[-1]}" login
}

@test "without setup_shell, a cd in setup is warned of" {
  mkdir below
  echo '{command: pwd, ranks: 1, setup: cd below}' >job.yaml
  on_this_host dlaunch job.yaml
  assert_stderr_contains "the cd in setup does not change the ranks"
}

@test "a script's choice of MPI stays, and its mpirun fills slots that are hardware threads" {
  use_launcher mpich4
  use_mpi_program world
  # dlaunch cannot see through this wrapper which MPI the program has.
  printf '#!/bin/sh\nexec "$HIDDEN"\n' >wrapper && chmod +x wrapper
  printf '%s\n' '#!/bin/sh' '#SBATCH -N1 -n2' "${LAUNCHER##*/} ./wrapper" >hydra.sh
  printf '%s\n' '#!/bin/sh' '#SBATCH -N1 -n2' 'srun --mpi=pmi2 ./wrapper' >srun.sh
  printf '%s\n' '#!/bin/sh' '#SBATCH -N1 -n4' 'mpirun.openmpi -np 4 echo ran' >threads.sh
  pretend_hardware "package:2 numa:1 core:2 pu:2"
  HIDDEN=$MPI_PROGRAM SLURM_TEST_THREADS=2 under slurm 1 <<'SCRIPT'
for name in hydra srun threads; do
  dlaunch import $name.sh >job.yaml
  dlaunch submit --wait job.yaml --set batch.output=$name.out >/dev/null
  grep '^ran' $name.out | sort | xargs
done
SCRIPT
  assert_success
  assert_output "rank 0 of 2 rank 1 of 2" "rank 0 of 2 rank 1 of 2" "ran ran ran ran"
}

@test "exports that a job would not heed are declined" {
  declines 3 "the exported PET_NPROC_PER_NODE" '#!/bin/sh' 'export PET_NPROC_PER_NODE=2' 'torchrun q.py'
  declines 3 "the exported HF_HOME" '#!/bin/sh' 'export HF_HOME=/models' 'accelerate launch q.py'
  declines 3 "may write it, or change the folder" '#!/bin/sh' 'cd there' 'torchrun --log-dir logs q.py'
  declines 3 SLURM_EXPORT_ENV '#!/bin/sh' 'export SLURM_EXPORT_ENV=NONE' 'srun -n1 ./x'
  declines 3 "the exported MASTER_PORT" '#!/bin/sh' 'export MASTER_PORT=$(free-port)' 'srun -n1 ./x --port $MASTER_PORT'
}

@test "srun's ranks are not left unbound where OpenMP pins their threads" {
  import_lines '#!/bin/sh' '#SBATCH -N1 -n4' 'export OMP_PROC_BIND=true' 'srun ./x'
  assert_success
  refute_contains "$output" "bind_to: none"
}

@test "a script or a program may be named after mpirun" {
  printf '%s\n' '#!/bin/sh' 'srun -n1 ./x' | tee mpirun.sbatch >mpirun_job.sh
  assert dlaunch import mpirun.sbatch >/dev/null
  assert dlaunch import mpirun_job.sh >/dev/null
  cp /bin/echo mpirun_test
  on_this_host dlaunch -n 1 ./mpirun_test ran
  assert_output ran
}
