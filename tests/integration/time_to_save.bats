# A job that Slurm takes away, or warns, has all of its time to save. KillWait is 5 s here.

# bats file_tags=debian13

load helpers
load helpers/batch
load helpers/slurm

setup() {
  slurm_setup
  PATH=$ROOT/tests/integration/programs:$PATH
}

# check_saving LAUNCHER COMMAND...: the command, given the job's id, takes the job away. The grace is
# shorter than the save, since the scheduler's time counts. A second TERM would show as a line.
check_saving() {
  use_launcher "$1"
  export LAUNCHER TAKE_AWAY="${*:2}"
  cat >job.yaml <<'YAML'
command: [slow-saver.py, "3"]
nodes: 2
grace: 1s
batch: {output: job.out}
YAML
  under slurm 2 <<'SCRIPT'
job=$(submit --launcher "$LAUNCHER" job.yaml)
await ls up.0 up.1
$TAKE_AWAY "$job"
await grep '^dlaunch: ' job.out
scancel "$job"
await queue_is_empty
SCRIPT
  assert_success
  assert_equal "$(grep '^rank' job.out | sort | xargs)" "rank 0 got SIGTERM rank 0 saved rank 1 got SIGTERM rank 1 saved"
  assert_matches "$(grep '^ *dlaunch[: ]' job.out)" $'^dlaunch: interrupted by SIGTERM after [^;]*\n  dlaunch stopped 2 ranks$'
}

@test "scancel leaves time to save under srun" { check_saving srun scancel; }
@test "scancel leaves time to save under Open MPI 4" { check_saving openmpi4 scancel; }
@test "scancel leaves time to save under Open MPI 5" { check_saving openmpi5 scancel; }
@test "scancel leaves time to save under Hydra 4" { check_saving mpich4 scancel; }
@test "scancel leaves time to save under Hydra 5" { full_suite_only && check_saving mpich5 scancel; }
@test "scancel leaves time to save under Intel MPI" { check_saving intelmpi scancel; }
@test "preemption leaves time to save under Open MPI 4" { check_saving openmpi4 scontrol requeuehold; }
@test "preemption leaves time to save under srun" { full_suite_only && check_saving srun scontrol requeuehold; }

# Without the trap, the ranks save nothing where Slurm tracks process groups.
@test "a script that traps TERM keeps the time to save, and its later lines" {
  use_launcher openmpi4
  export LAUNCHER SLURM_TEST_PROCTRACK=pgid OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
  printf '%s\n' '#!/bin/bash' 'trap : TERM' 'dlaunch "$@" slow-saver.py 1.5' 'echo "later line after $?"' >job.sh
  under slurm 2 <<'SCRIPT'
for line in srun "$LAUNCHER --bind-to none"; do
  job=$(sbatch --parsable -N2 -n2 -o job.out --open-mode=append job.sh $line)
  await ls up.0 up.1
  scancel "$job"
  await queue_is_empty
  rm up.0 up.1
done
dlaunch logs 2>logs.err || true
SCRIPT
  assert_success
  assert_equal "$(grep -c '^rank [01] saved' job.out)" 4
  assert_equal "$(grep -c '^later line after 143' job.out)" 2
  assert_contains "$(<logs.err)" "look in that script's output file"
}

@test "a TERM that reaches only the shims is passed on to the programs" {
  use_launcher mpich4
  export LAUNCHER
  under slurm 2 <<'SCRIPT'
job=$(submit --launcher "$LAUNCHER" -N 2 -n 2 --set batch.output=job.out -- \
  sh -c 'echo $PPID >shim.$RANK; exec slow-saver.py 0')
await ls up.0 up.1
kill "$(<shim.0)" "$(<shim.1)"
await queue_is_empty
SCRIPT
  assert_success
  assert_saved_after SIGTERM
}

@test "the programs get TERM where Slurm signals only its own tasks" {
  export SLURM_TEST_PROCTRACK=pgid
  check_saving srun scancel
  rm up.* job.out
  check_saving openmpi4 scancel
}

# check_step_signal LAUNCHER NODES SECONDS COMMAND: the command signals the steps of the job $job,
# and not its batch script. The ranks take that many seconds to save.
check_step_signal() {
  use_launcher "$1"
  export LAUNCHER NODES=$2 SAVE=$3 SIGNAL=$4 SLURM_TEST_PROCTRACK=pgid
  rm -f up.* job.out
  under slurm 2 <<'SCRIPT'
job=$(submit --launcher "$LAUNCHER" -N "$NODES" -n 2 --set batch.output=job.out --set batch.time=1h \
  --set grace=1s --set restarts=1 -- slow-saver.py "$SAVE")
await ls up.0 up.1
is_listening() { [[ $LAUNCHER == *srun ]] || pgrep -f '^[^ ]*dlaunch-shim --report-signals'; }
await is_listening
eval "$SIGNAL"
await queue_is_empty
SCRIPT
  assert_success
}

assert_saved_after() {
  assert_equal "$(grep '^rank' job.out | sort | xargs)" "rank 0 got $1 rank 0 saved rank 1 got $1 rank 1 saved"
}

@test "a preempted job has the partition's GraceTime, also on one host under mpirun" {
  check_step_signal openmpi4 1 7 'scontrol update PartitionName=main GraceTime=40
    scontrol create PartitionName=urgent Nodes=ALL PriorityTier=9
    sbatch -Q -p urgent -N2 --exclusive -o /dev/null --wrap true'
  assert_saved_after SIGTERM
}

@test "a signal to the job's steps reaches each rank once, and restarts nothing" {
  local name
  for name in srun openmpi4 mpich4; do
    check_step_signal $name 2 0.5 'scancel --signal=USR1 $job'
    assert_saved_after SIGUSR1
    check_step_signal $name 2 1.5 'scancel --signal=TERM $job'
    assert_saved_after SIGTERM
    assert_matches "$(grep '^ *dlaunch[: ]' job.out)" $'^dlaunch: interrupted by SIGTERM after [^;]*\n  dlaunch stopped 2 ranks$'
  done
}

@test "a signal to the steps is not lost while dlaunch's own step starts, nor is the next one" {
  use_launcher openmpi4
  export LAUNCHER SLURM_TEST_PROCTRACK=pgid
  cat >shim <<SCRIPT
#!/bin/bash
if [[ \$1 == --report-signals ]] && mkdir "$PWD/starting"; then exec sleep 1000; fi
exec "$DLAUNCH_BUILD/dlaunch-shim" "\$@"
SCRIPT
  chmod +x shim
  under slurm 1 <<'SCRIPT'
job=$(submit --launcher "$LAUNCHER" -n 1 --set batch.output=job.out --set launcher.shim=./shim -- slow-saver.py 1000)
await ls up.0 starting
scancel --signal=USR1 "$job"
await grep 'got SIGUSR1' job.out
await pgrep -f '^[^ ]*dlaunch-shim --report-signals'
scancel --signal=TERM "$job"
await grep 'got SIGTERM' job.out
scancel "$job"
await queue_is_empty
SCRIPT
  assert_success
  assert_equal "$(grep '^rank' job.out | xargs)" "rank 0 got SIGUSR1 rank 0 got SIGTERM"
}

@test "ranks that outlast the scheduler's time are said to have been killed" {
  use_launcher openmpi4
  export LAUNCHER
  under slurm 1 <<'SCRIPT'
job=$(submit --launcher "$LAUNCHER" --set batch.output=job.out --set grace=1m -n 1 -- slow-saver.py 1000)
await ls up.0
scancel "$job"
await queue_is_empty
SCRIPT
  assert_success
  assert_contains "$(<job.out)" "had to kill 1 rank, which may not have saved"
  assert_contains "$(<job.out)" "the scheduler left only 4 s to save; to get more time before a time limit, set batch.warn"
}

@test "after TERM as the warning, a save may outlast the grace, and workers are spared" {
  cat >job.yaml <<'YAML'
command: [slow-saver.py, "3", with-worker]
nodes: 2
grace: 1s
batch: {output: job.out, time: 1h, warn: {signal: TERM, before: 5m}}
YAML
  under slurm 2 <<'SCRIPT'
job=$(submit job.yaml)
await ls up.0 up.1
scancel --batch --signal=USR1 "$job"
await queue_is_empty
SCRIPT
  assert_success
  assert_equal "$(grep '^rank' job.out | sort | xargs)" \
    "rank 0 got SIGTERM rank 0 saved with its worker rank 1 got SIGTERM rank 1 saved with its worker"
  refute grep 'had to kill' job.out
}

# LAMMPS flushes its thermodynamic output only if the C library does. The log gets the same lines.
@test "a cancelled LAMMPS job keeps every line that it keeps under mpirun" {
  if [[ ${DLAUNCH_TEST_SYSTEM:-} == debian13 ]]; then skip "only Debian 12 has LAMMPS here"; fi
  need_command lmp
  use_launcher openmpi4
  export LAUNCHER OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_mpi_yield_when_idle=1
  cat >melt <<'INPUT'
units lj
lattice fcc 0.8442
region box block 0 5 0 5 0 5
create_box 1 box
create_atoms 1 box
mass 1 1.0
velocity all create 1.44 87287
pair_style lj/cut 2.5
pair_coeff 1 1 1.0 1.0
fix 1 all nve
thermo 2
run 20 post no
shell touch halfway
thermo 0
run 100000000
INPUT
  under slurm 2 <<'SCRIPT'
cancel_halfway() {
  await ls halfway
  scancel "$1"
  await queue_is_empty
  rm halfway
}
cancel_halfway "$(sbatch --parsable -N2 -n2 -o bare.out --wrap "$LAUNCHER --bind-to none lmp -log none <melt")"
cancel_halfway "$(submit --launcher "$LAUNCHER" -N 2 -n 2 --set input=melt --set output.file=ours.out -- lmp -log none)"
SCRIPT
  assert_success
  # Up to the last step before the cancel, and without the times and the number of threads.
  steady_lines() { sed '/^ *20 /q' "$1" | grep -vE 'CPU = |OMP_NUM_THREADS|OpenMP thread'; }
  assert_matches "$(steady_lines bare.out | tail -n 1)" "^ *20 "
  assert_equal "$(steady_lines ours.out)" "$(steady_lines bare.out)"
}
