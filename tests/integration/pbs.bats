# A real OpenPBS. No package has it, so its tests run where its `pbsnodes` is on PATH, and are
# skipped elsewhere, in CI too.

# bats file_tags=slow

load helpers
load helpers/batch
load helpers/slurm

setup() {
  common_setup
  export TIME_LIMIT=120
  cat >describe <<'SCRIPT'
#!/bin/sh
echo "$(uname -n):$OMP_NUM_THREADS"
SCRIPT
  # in-job SELECT COMMAND: prints the command's sorted output on one line. PBS's login shell drops PATH.
  cat >in-job <<'SCRIPT'
#!/bin/bash
qsub -V -W block=true -j oe -o /dev/null -l "select=$1" -l place=scatter >/dev/null <<JOB
PATH='$PATH' && cd '$PWD' && { $2 || echo "code \$?"; } 2>errors | sort >out
JOB
cat errors >&2
xargs <out
SCRIPT
  chmod +x describe in-job
}

need_pbs() { command -v pbsnodes >/dev/null || skip "needs OpenPBS on PATH"; }

@test "chunks are read from a stand-in's wrapped lines, over several vnodes and by short names" {
  mkdir bin
  printf '#!/bin/sh\ncat answer\n' | tee bin/pbsnodes >bin/qstat
  chmod +x bin/*
  printf '%s\n' a.lab a.lab b.lab b.lab >nodes
  printf '%b\n' "Job Id: 1.head" "    exec_host = a/0*6+b/0*2+b/" "\t1*2" \
    "    exec_vnode = (a[0]:ncpus=4+a[1]:nc" "\tpus=2)+(b:ncpus=2)+(b:ncpus=2)" >answer
  local plan=(env "PBS_O_PATH=$PWD/bin" "PATH=$DLAUNCH_BUILD:/usr/bin:/bin" PBS_JOBID=1.head PBS_NODEFILE=nodes NCPUS=1
    dlaunch plan --topology "core:16 pu:1")
  on_this_host "${plan[@]}" -n 11 -- true
  assert_stderr_contains "has room for 10 on"
  on_this_host "${plan[@]}" --set ranks_per_node=5 -- true
  assert_stderr_contains "on b.lab, but the PBS allocation has 4 CPUs there"

  rm answer
  echo a.lab >nodes
  on_this_host "${plan[@]}" -- true
  assert_success
  assert_stderr_contains "dlaunch takes NCPUS (1) as its ncpus"
}

# stand_in_server EXEC_VNODE [PLACE]: describes a job with one slot on each of node0 and node1. The file
# `states` is what qmgr lists, and `cluster` what pbsnodes does.
stand_in_server() {
  mkdir -p bin
  printf '#!/bin/sh\ncat %s\n' "$PWD/answer" >bin/qstat
  printf '#!/bin/sh\ncat %s\n' "$PWD/states" >bin/qmgr
  printf '#!/bin/sh\ncat %s\n' "$PWD/cluster" >bin/pbsnodes
  chmod +x bin/*
  printf '%s\n' node0 node1 >nodes
  printf '    %s\n' "exec_host = node0/0+node1/0" "exec_vnode = $1" "schedselect = 2:ncpus=1" \
    "Resource_List.place = ${2:-scatter}" >answer
  in_job=(env "PATH=$PWD/bin:$PATH" PBS_JOBID=1.head "PBS_NODEFILE=$PWD/nodes" NCPUS=1 OMP_NUM_THREADS=1)
}

@test "a job that names no CPUs has all of the hosts that a stand-in has made exclusive" {
  use_launcher mpich4
  pretend_four_gpus
  stand_in_server "(node0:ncpus=1)+(node1:ncpus=1)"
  printf 'Node %s\n    state = job-exclusive\n\n' node0 node1 >states
  on_hosts 2 "${in_job[@]}" bash -ec 'run() { dlaunch --launcher mpich "$@" -- ./describe | sort | xargs; }
    run; run --set ranks_per_node=3; run --set placement.gpus_per_rank=2
    dlaunch --launcher mpich -n 3 --set nodes=1 --set "sweep.env.A=[1]" -- touch swept >&2'
  assert_success
  assert_output "node0:24 node1:24" "node0:6 node0:6 node0:6 node1:6 node1:6 node1:6" \
    "node0:12 node0:12 node1:12 node1:12"
  assert test -e swept
  echo "    Resource_List.select = 2:system=polaris" >>answer
  on_hosts 2 "${in_job[@]}" bash -c 'dlaunch --launcher mpich -- ./describe | sort | uniq -c | xargs'
  assert_output "24 node0:1 24 node1:1"
  on_this_host "${in_job[@]}" dlaunch plan --topology "core:4 pu:2" --set ranks_per_node=9 -- true
  assert_status 2
  assert_stderr_contains "18 ranks need 18 cores, but node[0-1] have 8"
  on_this_host "${in_job[@]}" dlaunch plan --topology "core:4 pu:1" --set ranks_per_node=2 --set placement.cpus_per_rank=3 -- true
  assert_status 2
}

@test "a shared host gets one rank, whatever number of CPUs a stand-in grants by default" {
  stand_in_server "(node0:ncpus=4)+(node1:ncpus=4)"
  echo "    Resource_List.select = 2:mem=4gb" >>answer
  printf 'Node %s\n    state = free\n\n' node0 node1 >states
  on_this_host "${in_job[@]}" dlaunch plan --topology "core:4 pu:1" --format json -- true
  assert_equal "$(jq '.ranks | length' <<<"$output")" 2
}

@test "a host is whole only if a stand-in shows that the job has all of it" {
  local plan=(dlaunch plan --topology "core:4 pu:1" --set ranks_per_node=2 -- true)
  stand_in_server "(node0:ncpus=1)+(node1:ncpus=1)" scatter:excl
  printf '%s\n     state = %s\n\n' other job-exclusive node0 job-exclusive,resv-exclusive node1 job-busy >cluster
  on_this_host "${in_job[@]}" "${plan[@]}"
  assert_stderr_contains "2 ranks on node1, but the PBS allocation has 1 CPU there"

  printf 'Node %s\n    state = job-exclusive\n\n' node0 "node0[0]" node1 "node1[0]" >states
  stand_in_server "(node0:mem=1kb+node0[0]:ncpus=1)+(node1[0]:ncpus=1)" scatter:excl
  on_this_host "${in_job[@]}" "${plan[@]}"
  assert_stderr_contains "2 ranks on node0, but the PBS allocation has 1 CPU there"
  stand_in_server "(node0[0]:ncpus=1)+(node1[0]:ncpus=1)+(node0)+(node1)" scatter:exclhost
  on_this_host "${in_job[@]}" "${plan[@]}"
  assert_success

  rm states cluster
  stand_in_server "(node0:ncpus=1)+(node1:ncpus=1)" scatter:excl
  on_this_host "${in_job[@]}" "${plan[@]}"
  assert_success
  stand_in_server "(node0:ncpus=1)+(node1:ncpus=1)"
  on_this_host "${in_job[@]}" "${plan[@]}"
  assert_status 2
  assert_stderr_contains "PBS does not say whether this job has its hosts to itself"
}

@test "a grant of all CPUs may lack the system's cores, but not a socket" {
  pretend_hardware "package:2 core:8 pu:1"
  stand_in_server "(node0:ncpus=16)+(node1:ncpus=16)"
  printf 'Node %s\n    state = job-busy\n\n' node0 node1 >states
  on_hosts 1 "${in_job[@]}" taskset -c 1-7,9-15 dlaunch --launcher local -H node0 -- ./describe
  assert_success
  assert_output node0:14
  on_hosts 1 "${in_job[@]}" taskset -c 0-7 dlaunch --launcher local -H node0 -- ./describe
  assert_stderr_contains "PBS granted 16 CPUs on node0, but the ranks there can use only 8"
}

@test "a job that was granted MIG instances is told so" {
  pretend_four_gpus
  stand_in_server "(node0:ncpus=1:ngpus=1)+(node1:ncpus=1:ngpus=1)"
  touch states
  CUDA_VISIBLE_DEVICES=MIG-4f1c on_hosts 2 "${in_job[@]}" dlaunch --set placement.gpus_per_rank=1 -- true
  assert_status 125
  assert_stderr_contains "the job was granted MIG instances"
}

@test "a job gets the CPUs of its chunks, whatever NCPUS says, and threads to match" {
  need_pbs
  use_launcher mpich4
  pretend_hardware "core:16 pu:1"
  under pbs 2 <<'SCRIPT'
run='dlaunch --launcher mpich'
./in-job 2:ncpus=4:mpiprocs=2 "$run -- ./describe"
./in-job 2:ncpus=4:mpiprocs=2 "OMP_NUM_THREADS=3 $run -- ./describe"
./in-job 2:ncpus=2:ompthreads=1 "$run --set ranks_per_node=2 -- ./describe"
./in-job 2:ncpus=1:ompthreads=4 "$run --set ranks_per_node=2 -- ./describe"
./in-job 1:ncpus=1:host=node0+1:ncpus=2:host=node1 "$run -n 3 -- ./describe"
SCRIPT
  assert_success
  assert_output "node0:2 node0:2 node1:2 node1:2" "node0:3 node0:3 node1:3 node1:3" \
    "node0:1 node0:1 node1:1 node1:1" "code 2" "node0:1 node1:1 node1:1"
  assert_stderr_contains "asks for 2 ranks on node0, but the PBS allocation has 1 CPU there"
}

@test "every mpirun keeps to the map, and ranks that see other jobs' GPUs are stopped" {
  need_pbs
  local name names=(openmpi4 mpich5 intelmpi)
  if [[ ${DLAUNCH_TEST_FULL:-} == 1 ]]; then names=("${MPIRUNS[@]}"); fi
  for name in "${names[@]}"; do
    use_launcher "$name"
    use_mpi_program identity
    echo "dlaunch --launcher $LAUNCHER -H node1,node0 -n 3 --map-by node -- $MPI_PROGRAM | sort | cut -d' ' -f1,2 | xargs"
  done >script
  FOUR_GPUS=$ROOT/config/examples/machines/four-gpus.xml under pbs 2 <<'SCRIPT'
./in-job 2:ncpus=2:mpiprocs=2 "sh script | uniq -c"
run="HWLOC_XMLFILE=$FOUR_GPUS dlaunch --launcher mpich --bind-to none --set placement.gpus_per_rank=1"
./in-job 2:ncpus=4:ngpus=4 "$run -- printenv DLAUNCH_GPUS"
./in-job 2:ncpus=2:ngpus=2 "$run -- true"
SCRIPT
  assert_success
  assert_output "${#names[@]} 0 node1 1 node0 2 node1" "0 0 1 1 2 2 3 3" "code 125"
  assert_stderr_contains "PBS granted 2 GPUs on node0, but the ranks there see 4"
}

@test "submit --wait keeps text and PATH, returns a failure's code, and fails if the job is deleted" {
  need_pbs
  write_awkward_job
  under pbs 2 <<'SCRIPT'
dlaunch submit --wait job.yaml -- "$AWKWARD" >seen
dlaunch submit --wait --set nodes=2 -n 4 -- where-am-i | sort | cut -d' ' -f2 | xargs
dlaunch submit --wait --set nodes=2 -n 2 -- sh -c 'exit $((RANK * 7))' >/dev/null || echo "code $?"
dlaunch submit --wait --set batch.extra=[-h] -- true &
await qdel 3
wait $! || echo "code $?"
SCRIPT
  assert_success
  assert_equal "$(<seen)" "$AWKWARD|$AWKWARD"
  assert_output "node0 node0 node1 node1" "code 7" "code 125"
  refute test -e oops
}

@test "an ordinary user's warned job runs again, and a deleted one does not" {
  full_suite_only
  need_pbs
  write_checkpointer
  cat >job.yaml <<'YAML'
command: ./checkpointer
nodes: 2
ranks: 2
batch:
  {time: 1h, warn: {signal: USR1, before: 5m}, requeue: true, setup: [echo $$ >script.pid]}
YAML
  copy_build_for_ordinary_user
  PATH=$BATS_TEST_TMPDIR/bin:$PATH under pbs 2 <<'SCRIPT'
as-user dlaunch submit job.yaml >/dev/null
await ls started.0 started.1
kill -USR1 "$(<script.pid)"
await test -e job-1.node0.out
await eval '[[ -z $(qstat) ]]'
grep resumed job-1.node0.out | sort
rm started.? warned.?
as-user dlaunch submit job.yaml >/dev/null
await ls started.0 started.1
qdel 2
await eval '[[ -z $(qstat) ]]'
ls job-*.out | xargs
SCRIPT
  assert_success
  assert_output "rank 0 resumed" "rank 1 resumed" "job-0.node0.out job-1.node0.out job-2.node0.out"
}
