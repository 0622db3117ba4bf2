# HPE Cray machines. PALS and Cray MPICH are not public, so both are stand-ins; Slurm is real.

load helpers
load helpers/batch

setup() {
  common_setup
  mkdir bin
  ln -s "$ROOT/tests/integration/programs/pals-mpiexec" bin/mpiexec
  PATH=$PWD/bin:$PATH
}

# link_program LIBRARY...: makes ./solver, which loads empty libraries of these names, and runs sh.
link_program() {
  local name
  for name; do cc -shared -x c /dev/null -o "$name" -Wl,-soname,"$name"; done
  cc -x c - -o solver -x none -Wl,--no-as-needed "${@/#/./}" -Wl,-rpath,"$PWD" <<'C'
#include <unistd.h>
int main(int count, char **words) { return execv("/bin/sh", words); }
C
}

@test "PALS gets block and round-robin maps, on hosts in any order" {
  on_hosts 2 bash -ec 'dlaunch -H node1:2,node0:1 -- sh -c "echo \$RANK \$(uname -n)" | sort | xargs
    dlaunch -H node0:2,node1:2 --map-by node -- sh -c "echo \$RANK \$PALS_RANKID \$(uname -n)" | sort | xargs'
  assert_success
  assert_output "0 node1 1 node1 2 node0" "0 0 node0 1 1 node1 2 2 node0 3 3 node1"
}

@test "the first host's list of GPUs reaches its own ranks, and no others" {
  printf '%s\n' node0 node1 >nodes
  on_hosts 2 env PBS_JOBID=1 PBS_NUM_PPN=1 "PBS_NODEFILE=$PWD/nodes" CUDA_VISIBLE_DEVICES=GPU-4f1c \
    dlaunch -- sh -c 'echo $(uname -n) ${CUDA_VISIBLE_DEVICES-unset}'
  assert_success
  assert_sorted_output "node0 GPU-4f1c" "node1 unset"
}

@test "a map that PALS cannot be given is refused" {
  on_hosts 2 dlaunch -H node0:1,node1:2 -- touch ran
  assert_status 2
  assert_stderr_contains "PALS cannot place these 3 ranks on 2 hosts"
}

@test "a PALS that places ranks otherwise stops the job before any program runs" {
  PLACES_BACKWARDS=1 on_hosts 2 dlaunch -H node0:1,node1:1 -- touch ran
  assert_status 125
  assert_stderr_contains node1
  refute test -e ran
}

@test "a Cray MPICH program gets PALS, though another mpirun comes first, and keeps its PMI" {
  use_launcher mpich4
  mkdir first
  ln -s "$LAUNCHER" first/mpiexec
  local libraries
  for libraries in libmpi_gnu_123.so.12 libmpi_cray.so.12 "libmpi.so.12 libpmi.so.0 libpals.so.0"; do
    # shellcheck disable=SC2086
    link_program $libraries
    PATH=$PWD/first:$PATH on_hosts 2 dlaunch -H node0:1,node1:1 -- \
      ./solver -c 'echo $PALS_RANKID $PALS_PMI $(readlink /proc/$$/fd/$PMI_CONTROL_FD)'
    assert_success
    assert_sorted_output "0 cray /dev/null" "1 cray /dev/null"
  done
}

@test "Cray MPICH under Hydra is refused, and so is Hydra's MPICH under PALS" {
  use_launcher mpich4
  use_mpi_program identity
  link_program libmpi_gnu_123.so.12
  on_this_host dlaunch --launcher "$LAUNCHER" -n 2 -- ./solver -c true
  assert_status 2
  assert_stderr_contains "Cray MPICH"
  on_this_host dlaunch --launcher pals -n 2 -- "$MPI_PROGRAM"
  assert_status 2
  assert_stderr_contains "the launcher is PALS 1.8.0"
}

@test "under Slurm, a Cray MPICH program gets srun and its plugin for Cray's PMI" {
  need_command slurmctld slurmd munged salloc
  rm bin/mpiexec
  link_program libmpi_gnu_123.so.12
  on_hosts --with slurm 2 salloc -Q -N2 dlaunch -- ./solver -c 'echo $RANK $PALS_RANKID $SLURM_MPI_TYPE'
  assert_success
  assert_sorted_output "0 0 cray_shasta" "1 1 cray_shasta"
}

@test "the shim alone does not take a rank of PALS for a job of one" {
  PALS_RANKID=1 on_this_host dlaunch-shim touch ran
  assert_status 125
  refute test -e ran
}
