# Variables that a Slurm job has inherited, and that the srun under each launcher takes for options.

# bats file_tags=debian13

load helpers
load helpers/batch
load helpers/slurm

setup() { slurm_setup; }

@test "a job runs though it inherits another job's memory request" {
  use_launchers srun openmpi4 mpich4
  echo "command: uname -n" >job.yaml
  SLURM_TEST_MEMORY=yes under slurm 2 <<'SCRIPT'
run() { sbatch -Q -N2 -o "$1" "${@:2}" --wrap './each-launcher; srun true 2>>bare' && await queue_is_empty; }
SLURM_MEM_PER_CPU=100 run cpu --mem=1000
SLURM_MEM_PER_NODE=3000 run node --mem-per-cpu=100
SLURM_MEM_PER_NODE=3000 run gpu --gres=gpu:1 --mem-per-gpu=100
cat cpu node gpu
SCRIPT
  assert_output node0 node1 node0 node1 node0 node1
  assert_equal "$(grep -c "mutually exclusive" bare)" 3
}

@test "a job is not taken for the array or the heterogeneous job that submitted it" {
  use_launchers srun openmpi4 mpich4
  echo "command: uname -n" >job.yaml
  cat >inner <<'SCRIPT'
#!/bin/sh
ranks=$(dlaunch --set output.dir="logs.$1" -- echo | wc -l)
echo "$(jq -r '.scheduler_array_id // "none"' "logs.$1"/*/summary.json) $ranks" >"seen.$1"
SCRIPT
  chmod +x inner
  under slurm 2 <<'SCRIPT'
run() { sbatch -Q "$@" && await queue_is_empty; }
run --array=4-5 -n1 --wrap './inner $SLURM_ARRAY_TASK_ID'
run --array=7 -n3 --wrap 'sbatch -Q -N2 --exclusive inner array'
run --wrap 'sbatch -Q -N2 -o seen.components each-launcher' -N1 : -N1
cat seen.{4,5,array,components}
SCRIPT
  assert_output "1_4 1" "1_5 1" "none 16" node0 node1
}

@test "a job has its own task count, whatever the job that submitted it asked for" {
  use_launcher openmpi4
  export LAUNCHER OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
  cat >count <<'SCRIPT'
#!/bin/sh
echo "$("$@" ./meet | wc -l) $(dlaunch -- uname -n | wc -l)" >>seen
SCRIPT
  # Open MPI 5 may never return if a rank ends before the others have started.
  cat >meet <<'SCRIPT'
#!/bin/sh
uname -n | tee -a "arrived.$SLURM_JOB_ID"
until [ "$(wc -l <"arrived.$SLURM_JOB_ID")" -ge "${OMPI_COMM_WORLD_SIZE:-1}" ]; do sleep 0.02; done
SCRIPT
  chmod +x count meet
  TIME_LIMIT=180 under slurm 2 <<'SCRIPT'
run() { sbatch -Q "$@" && await queue_is_empty; }
for parent in "-N2 --ntasks-per-node=1" "-N1 --ntasks-per-node=8" "-N2 --gres=gpu:1 --ntasks-per-gpu=1"; do
  run $parent --wrap "sbatch -Q -N2 --exclusive count env -u SLURM_NTASKS_PER_GPU $LAUNCHER --bind-to none"
done
run -N2 -n3 --ntasks-per-node=2 count srun
run -N2 -n3 --gres=gpu:2 --ntasks-per-gpu=1 count srun
cat seen
SCRIPT
  # The counts differ between versions of Slurm, but always agree with the bare launcher's.
  assert_equal "$(awk '$1 > 0 && $1 == $2' seen)" "$output"
  assert_equal "${#lines[@]}" 5
}

@test "an option that srun refuses ends the start at once, in srun's words" {
  use_launchers srun openmpi4 openmpi5 mpich4
  under slurm 2 <<'SCRIPT'
for launcher in $LAUNCHERS; do
  salloc -Q -N2 env SLURM_GRES=missing:1 dlaunch --launcher "$launcher" -- true 2>said || status=$?
  echo "${status:-0} $(grep -m1 -o 'srun: error: .*' said)"
done | uniq
SCRIPT
  assert_matches "$output" '^125 srun: error: [^'$'\n'']*Invalid generic resource \(gres\) specification$'
}
