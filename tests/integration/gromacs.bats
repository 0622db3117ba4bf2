# GROMACS, which refuses a thread count that disagrees with OMP_NUM_THREADS.

load helpers
load helpers/gromacs

setup() {
  common_setup
  unset OMP_NUM_THREADS
  pretend_hardware "package:1 core:4 pu:1"
}

# threads_are VALUE COMMAND [FLAG...]: what the only rank's OMP_NUM_THREADS would be.
threads_are() {
  on_this_host dlaunch plan --env 0 -n 1 --set "command=$2" "${@:3}"
  assert_success
  assert_equal "$2: $(sed -n 's/^OMP_NUM_THREADS=//p' <<<"$output")" "$2: $1"
}

@test "mdrun runs with the threads that its options ask for" {
  prepare_argon 1 topol.tpr
  use_launcher openmpi4
  on_this_host dlaunch -n 2 -- gmx_mpi mdrun -ntomp 1
  assert_success
  assert_stderr_contains "Using 1 OpenMP thread per MPI process"

  on_this_host dlaunch -n 1 -- gmx mdrun -nt 1
  assert_success

  mkdir case
  printf '%s\n' 'threads=1' 'echo "OMP_NUM_THREADS=$OMP_NUM_THREADS"' \
    "gmx_mpi_d mdrun -s ../topol.tpr \\" '  -ntomp $threads' >case/run.sh
  on_this_host dlaunch -n 1 --set 'command=cd case && bash run.sh'
  assert_success
  assert_stderr_contains "Using 1 OpenMP thread"
}

@test "mdrun runs with its own threads beside the shim alone, and in an exported line" {
  prepare_argon 1 topol.tpr
  use_launcher openmpi4
  export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
  on_this_host "$LAUNCHER" -n 1 --bind-to none dlaunch-shim gmx_mpi mdrun -ntomp 1
  assert_success
  echo "{command: gmx_mpi mdrun -ntomp 1, ranks: 1}" >job.yaml
  on_this_host dlaunch export --to openmpi4 job.yaml
  assert_output_contains "-ntomp 1"
  refute_contains "$output" OMP_NUM_THREADS

  echo "roles: {other: {ranks: 1, command: solver}," \
    "md: {ranks: 1, command: gmx_mpi mdrun -ntomp 1}}" >job.yaml
  on_this_host dlaunch export --to openmpi4 job.yaml
  assert_equal "$(grep -o "OMP_NUM_THREADS=[0-9]*" <<<"$output")" OMP_NUM_THREADS=2
}

@test "OMP_NUM_THREADS is left unset wherever mdrun is given a count" {
  mkdir bin
  printf '#!/bin/sh\n. ./options\n$MDRUN $options\n' >bin/simulate
  echo 'options="-ntomp 2"' >options
  echo 'subprocess.run(["gmx_mpi", "mdrun", "-ntomp", "2"])' >driver.py
  chmod +x bin/simulate
  export PATH=$PWD/bin:$PATH
  local command
  for command in 'mdrun_mpi --ntomp 2' 'gmx mdrun -ntmpi 2' 'gmx_mpi mdrun -ntomp 1 -ntomp_pme 2' \
    'echo $OMP_NUM_THREADS; gmx mdrun -ntomp 1' 'gmx mdrun -ntomp $SLURM_CPUS_PER_TASK' \
    "sh -c 'cd bin && ./simulate -nt 2'" simulate 'python driver.py'; do
    threads_are "" "$command"
  done
  threads_are "" 'gmx mdrun $FLAGS' --set 'env.FLAGS=-ntomp 2'
}

@test "every other command keeps OMP_NUM_THREADS" {
  printf '%s\n' '# gmx mdrun -ntomp 1' 'gmx mdrun' >run.sh
  local command
  for command in 'gmx_mpi mdrun' 'gmx mdrun -ntmpi 1' 'gmx_mpi mdrun -ntomp $OMP_NUM_THREADS -ntomp_pme 2' \
    'n=${OMP_NUM_THREADS:-1}; gmx mdrun -ntomp $n' 'pw.x -nt 2' 'sh run.sh' \
    'echo start; n=$OMP_NUM_THREADS; gmx mdrun -ntomp $n' 'echo gmx mdrun -ntomp $OMP_NUM_THREADS | sh'; do
    threads_are 4 "$command"
  done
  threads_are 2 'gmx mdrun -ntomp 2' --set env.OMP_NUM_THREADS=2

  echo "roles: {md: {ranks: 1, command: gmx_mpi mdrun -ntomp 1}, other: {ranks: 1, command: solver}}" >job.yaml
  on_this_host dlaunch plan --env 1 job.yaml
  assert_output_contains OMP_NUM_THREADS=2
}
