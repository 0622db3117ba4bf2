# The guides for MPI users, run from the blocks of their own pages.
# shellcheck disable=SC2016

# bats file_tags=slow

load helpers
load helpers/batch
load helpers/gromacs
load helpers/sharing

setup() {
  common_setup
  use_launcher openmpi4
  export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_mpi_yield_when_idle=1
  unset OMP_NUM_THREADS
}

# follow GUIDE HEADING...: saves the guide's files, and the commands below the headings as step1.sh and so on.
follow() {
  local heading step=1
  save_guide_files "$1"
  for heading in "${@:2}"; do
    guide_commands "$1" "$heading" >"step$step.sh"
    step=$((step + 1))
  done
}

need_slurm() { need_command slurmctld slurmd munged sbatch; }

@test "a script with dlaunch in front, and the job file made of it, do what the bare script does" {
  need_slurm
  pretend_hardware "package:2 core:4 pu:1"
  follow your-script "Submit the script" "Turn the script into a job file"
  sed 's/exec dlaunch //' solver.sbatch >bare.sbatch
  sed 's/srun/mpirun.openmpi/' bare.sbatch >bare-mpirun.sbatch
  sed 's/srun/mpirun.openmpi/' solver.sbatch >mpirun.sbatch
  cat >solver <<'SCRIPT'
#!/bin/sh
echo "${OMPI_COMM_WORLD_RANK:-$SLURM_PROCID} $(uname -n) $(taskset -pc $$ | cut -d: -f2) $OMP_NUM_THREADS $PWD $*"
echo "$RANK $LOCAL_RANK $WORLD_SIZE ${MASTER_ADDR:+address} ${MASTER_PORT:+port} ${TF_CONFIG:+cluster}" >"variables.$RANK"
SCRIPT
  chmod +x solver
  under slurm 2 <<'SCRIPT'
keep_as() {
  await queue_is_empty
  sort solver.out >"$1.seen"
  sort variables.* >"$1.variables"
  rm solver.out variables.*
}
for name in bare bare-mpirun mpirun; do sbatch $name.sbatch wing && keep_as $name; done
source step1.sh && keep_as srun
source step2.sh && keep_as imported
SCRIPT
  assert_success
  assert_no_stderr
  assert_equal "$(cut -d' ' -f1,2 bare.seen | xargs)" "0 node0 1 node0 2 node1 3 node1"
  assert_equal "$(<srun.seen)" "$(<bare.seen)"
  assert_equal "$(<imported.seen)" "$(<bare.seen)"
  assert_equal "$(<mpirun.seen)" "$(<bare-mpirun.seen)"
  local name
  for name in srun mpirun imported; do
    assert_equal "$(<$name.variables)" "$(printf '%s 4 address port cluster\n' '0 0' '1 1' '2 0' '3 1')"
  done
}

# Its restart file is larger than a pipe holds.
write_melt_data() {
  printf '%s\n' 'lattice fcc 0.8442' 'region box block 0 6 0 6 0 6' 'create_box 1 box' 'create_atoms 1 box' \
    'mass 1 1.0' 'velocity all create 1.44 87287' 'write_data melt.data' >in.data
  on_this_host lmp -log none -in in.data
  assert_success
}

# thermo_lines FILE: the lines of LAMMPS's table, once each where two runs meet.
thermo_lines() { awk 'NF == 6 && $1 ~ /^[0-9]+$/ && $1 != last { print; last = $1 }' last=none "$1"; }

@test "LAMMPS is tuned, is stopped in the middle of a save, and goes on from the save before it" {
  need_slurm
  need_command lmp
  follow lammps "Find the best layout" "Start the chain"
  write_melt_data
  # The job is cut down to 40 steps, with a save after every 10, and to one rank on each host.
  sed -i 's/5000000/40/g; s/10000\b/10/; s/^run 1000$/run 1/' in.system in.short in.long
  sed -i 's/before: 1m/before: 2s/; $a ranks_per_node: 1' melt.yaml
  mkdir whole && cp in.* melt.data whole
  on_this_host env -C whole lmp -screen none -in in.long
  assert_success

  TIME_LIMIT=180 under slurm 2 <<'SCRIPT'
source step1.sh >table
[[ ! -e melt.restart ]]
# LAMMPS waits at step 15 until that step's dump is read. Its next save then goes into a pipe, and sticks there.
echo 'dump gate all atom 15 gate.*' >>in.system
mkfifo gate.15
source step2.sh
await test -e melt.restart
mkfifo melt.new
cat gate.15 >/dev/null && rm gate.15
exec 3<melt.new
head -c 1000 <&3 >half && mv half melt.new
scancel --batch --signal=USR1 2
await queue_is_empty
scontrol show job 2 | grep -oE 'JobState=\w+|Restarts=\w+'
dlaunch best.yaml -x INPUT=in.long -H node0,node1 >extra-round
SCRIPT
  assert_success
  assert_equal "${lines[*]: -2}" "JobState=COMPLETED Restarts=1"
  assert grep -q 'best$' table
  assert_equal "$(thermo_lines melt-2.out | awk '{ print $1 }' | xargs)" "0 10 20 10 20 30 40"
  local last_state
  last_state=$(thermo_lines whole/log.lammps | tail -n 1)
  assert_equal "$(thermo_lines melt-2.out | tail -n 1)" "$last_state"
  assert_equal "$(thermo_lines extra-round)" "$last_state"
}

@test "GROMACS saves when it is warned, and its next round loses no step" {
  need_slurm
  follow lammps GROMACS
  prepare_argon 1000000000 md.tpr

  TIME_LIMIT=120 under slurm 2 <<'SCRIPT'
source step1.sh
await grep 'starting mdrun' md-1.out
# The second round waits until the run's end has been moved to 100 steps after the save.
scontrol update PartitionName=main State=DOWN
scancel --batch --signal=USR1 1
await is_in_state pending
saved=$(sed -n 's/^Writing checkpoint, step \([0-9]*\).*/\1/p' md.log)
gmx convert-tpr -s md.tpr -nsteps $((saved + 100)) -o md.tpr >/dev/null
scontrol update PartitionName=main State=UP
await queue_is_empty
scontrol show job 1 | grep -oE 'JobState=\w+|Restarts=\w+'
echo "$saved"
SCRIPT
  assert_success
  local saved=${lines[-1]}
  assert_equal "${lines[*]: -3:2}" "JobState=COMPLETED Restarts=1"
  assert grep -q "continuing from step $saved," md-1.out
  assert_equal "$(grep -oP '^Writing checkpoint, step \K\d+' md.log | xargs)" "$saved $((saved + 100))"
}

@test "CTest runs its tests with dlaunch, and tests that run side by side take different cores" {
  need_command cmake ctest mpicc
  follow ctest "Build and test" "Run tests side by side"
  cat >>CMakeLists.txt <<'CMAKE'
add_mpi_test(failure 2 $<TARGET_FILE:sum> 3 --help -n 9)
set_tests_properties(failure PROPERTIES WILL_FAIL TRUE)
CMAKE
  pretend_hardware "package:1 core:2 pu:1"
  on_this_host bash -e step1.sh
  assert_success
  assert_output_contains "0 tests failed out of 4"

  printf 'add_mpi_test(%s 2 hold %s)\n' a a b b c c >>CMakeLists.txt
  echo 'add_mpi_test(more_ranks_than_cores 9 true)' >>CMakeLists.txt
  pretend_hardware "package:2 core:4 pu:1"
  PATH=$ROOT/tests/integration/programs:$PATH scenario <<'SCRIPT'
bash -e step2.sh >ctest.out &
cd build
await are_held 6
cut -d' ' -f2 held.* | sort -u | grep -cx '[0-7]'
touch go
wait $!
SCRIPT
  assert_success
  assert_output 6
  assert grep -q "0 tests failed out of 8" ctest.out
}

@test "report, status and stacks lead to the rank and the line that slow a job down" {
  need_command mpicc eu-stack
  (($(nproc) >= 2)) || missing "needs two CPUs"
  unset OMPI_MCA_mpi_yield_when_idle
  follow slow-job "Start the job" "Find the cause" "Cure the job"
  scenario <<'SCRIPT'
is_judged() { dlaunch report --format json | jq -e '.judged and .seconds > 4'; }
source step1.sh
await is_judged
dlaunch report --format json | jq -r '.findings[] | select(.kind == "slow_rank") | .ranks'
# These are samples, and rank 0 is awake for a moment in each second.
shows_cause() { source step2.sh >seen && grep -E '^0 .* sleeping ' seen && grep 'save_state (solver.c:8)' seen; }
await shows_cause
source step3.sh >/dev/null
SCRIPT
  assert_success
  assert_output 0
  assert_contains "$(sed -n '/^rank 0 .*:$/,/^$/p' seen)" "save_state (solver.c:8)"
  assert_contains "$(sed -n '/^rank 1 .*:$/,/^$/p' seen)" "MPI_Barrier"
}
