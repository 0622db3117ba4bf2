# A Slurm that confines each job to its cores and memory, as clusters do. Both of its hosts have
# the machine's CPUs. It takes long to start, so each test runs several jobs.

load helpers
setup() {
  machine_setup
  need_command slurmctld slurmd munged
}

@test "ranks on every thread are bound to their cores, and a job beyond its memory is told so" {
  switch_off_huge_pages
  scenario --with confining-slurm 1 <<'SCRIPT'
salloc -Q -n8 dlaunch --launcher srun ./describe | sort -V | paste -sd,
salloc -Q -n2 -c2 --mem=100M srun -n1 -c4 dlaunch --launcher local -n 1 -- \
  dd if=/dev/zero of=/dev/null bs=200M count=1 2>killed || true
SCRIPT
  assert_success
  assert_output "0 0-1 1,1 0-1 1,2 2-3 1,3 2-3 1,4 4-5 1,5 4-5 1,6 6-7 1,7 6-7 1"
  assert_contains "$(<killed)" "the out-of-memory killer was active"
}

@test "jobs that share a node keep to their own cores, and MPI sees what it sees under the bare launcher" {
  use_launcher openmpi5
  use_mpi_program neighbours
  cat >second <<SCRIPT
#!/bin/bash -e
dlaunch --launcher srun ./describe >cpus
$LAUNCHER --allow-run-as-root --bind-to core $MPI_PROGRAM >bare
dlaunch --launcher $LAUNCHER $MPI_PROGRAM >ours
SCRIPT
  scenario --with confining-slurm 1 <<'SCRIPT'
salloc -Q -n1 -c2 dlaunch --launcher srun hold first &
await are_held 1
sbatch -Q --wait -n3 -c2 -o log second || cat log >&2
touch go
wait
SCRIPT
  assert_success
  assert_no_stderr
  assert_equal "$(held first)" "node0 0-1 -"
  assert_equal "$(sort cpus | paste -sd,)" "0 2-3 1,1 4-5 1,2 6-7 1"
  assert_equal "$(sort bare | xargs)" "0:1 1:2 2:2"
  assert_equal "$(sort ours)" "$(sort bare)"
  assert_equal "$(<log)" ""
}
