# dlaunch inside a rank of dlaunch.

load helpers
load helpers/batch
load helpers/slurm
setup() { common_setup; }

# check_nesting OUTER INNER: a rank on each host starts an MPI job of its own on both.
check_nesting() {
  use_launcher "$2"
  use_mpi_program identity
  printf '%s\n' "command: [$MPI_PROGRAM]" "launcher: $LAUNCHER" "hosts: [node1:1, node0:1]" >inner.yaml
  use_launcher "$1"
  local command=(dlaunch --launcher "$LAUNCHER" -H "node0:1,node1:1" -- dlaunch inner.yaml)
  if [[ $1 == srun ]]; then
    on_hosts --with slurm 2 salloc -Q -N2 "${command[@]}"
  else
    on_hosts 2 "${command[@]}"
  fi
  assert_success
  assert_equal "$(cut -d' ' -f1,2 <<<"$output" | sort | xargs)" "0 node1 0 node1 1 node0 1 node0"
}

@test "MPICH inside MPICH" {
  check_nesting mpich4 mpich5
  check_nesting mpich5 mvapich
}

@test "Open MPI inside MPICH" { check_nesting mpich5 openmpi4; }
@test "MPICH inside srun" { check_nesting srun mpich5; }

@test "each other mpirun inside itself" {
  local name
  for name in openmpi4 openmpi5 intelmpi; do check_nesting $name $name; done
}

@test "the outer launcher need not suit the inner job's program" {
  use_launcher openmpi4
  use_mpi_program identity
  use_launcher mpich5
  on_hosts 2 dlaunch --launcher "$LAUNCHER" -H node0:1 -- dlaunch -H node1:1,node0:1 -- "$MPI_PROGRAM"
  assert_success
  assert_equal "$(cut -d' ' -f1,2 <<<"$output" | sort | xargs)" "0 node1 1 node0"
}

@test "the inner ranks share the outer rank's cores, unless the user chose the threads" {
  pretend_hardware "package:1 core:4 pu:1"
  unset OMP_NUM_THREADS
  local outer=(dlaunch --launcher local -n 1) inner=(dlaunch --launcher local -n 2 -- printenv OMP_NUM_THREADS)
  on_this_host "${outer[@]}" -- "${inner[@]}"
  assert_output 2 2
  on_this_host "${outer[@]}" -- env OMP_NUM_THREADS=3 "${inner[@]}"
  assert_output 3 3
  on_this_host "${outer[@]}" --set env.OMP_NUM_THREADS=4 -- "${inner[@]}"
  assert_output 4 4
}

@test "under Slurm, each rank's job begins on that rank's host, and may use the others" {
  use_launchers srun openmpi4 openmpi5 mpich4
  cat >inner <<'SCRIPT'
#!/bin/bash -e
echo "$RANK $(dlaunch -n 1 -- uname -n) $(dlaunch -- sh -c 'echo $RANK:$(uname -n)' | sort | xargs)"
SCRIPT
  chmod +x inner
  TIME_LIMIT=180 under slurm 2 <<'SCRIPT'
for launcher in $LAUNCHERS; do
  salloc -Q -N2 --ntasks-per-node=2 dlaunch --launcher "$launcher" -H node0:1,node1:1 --bind-to none -- ./inner | sort
done | sort -u
SCRIPT
  assert_output "0 node0 0:node0 1:node0 2:node1 3:node1" "1 node1 0:node1 1:node1 2:node0 3:node0"
  assert_no_stderr
}

@test "under Slurm, a job stays on the CPUs of the bound rank that starts it" {
  use_launchers srun openmpi4 mpich4
  pretend_hardware "package:2 core:4 pu:1"
  TIME_LIMIT=180 under slurm 2 <<'SCRIPT'
for launcher in $LAUNCHERS; do
  salloc -Q -N2 --exclusive dlaunch --launcher "$launcher" -H node0:2,node1:2 -- \
    dlaunch -n 1 -- where-am-i | sort | paste -sd,
done | uniq
SCRIPT
  assert_output "0 node0 0-3,0 node0 4-7,0 node1 0-3,0 node1 4-7"
}

@test "under Slurm, a job keeps the GPU of the rank that starts it" {
  use_launcher openmpi4
  pretend_four_gpus
  echo 'placement: {gpus_per_rank: 1, gpu_mask: rank, bind_to: none}' >job.yaml
  under slurm 2 <<'SCRIPT'
salloc -Q -N2 --exclusive --gres=gpu:4 dlaunch job.yaml --launcher openmpi -H node0:2,node1:2 -- \
  sh -c 'echo $CUDA_VISIBLE_DEVICES $(dlaunch job.yaml -n 1 -- printenv CUDA_VISIBLE_DEVICES)'
SCRIPT
  assert_equal "$(awk '$1 == $2' <<<"$output" | wc -l)" 4
}

@test "a rank's srun before dlaunch is still refused" {
  need_command slurmctld slurmd munged salloc
  on_hosts --with slurm 2 salloc -Q -N2 -n2 dlaunch -n 1 -- srun --overlap -N2 -n2 dlaunch -n 1 -- true
  assert_status 2
  assert_stderr_contains "run dlaunch without srun before it"
}
