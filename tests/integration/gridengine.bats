# `dlaunch submit` to a real Grid Engine, and jobs inside its parallel environments.

# bats file_tags=slow

load helpers
load helpers/batch

setup() {
  common_setup
  need_command qsub qconf /usr/lib/gridengine/sge_qmaster /usr/lib/gridengine/sge_execd
}

@test "--wait runs an MPI job on several hosts and returns a failure's code; qdel leaves nothing" {
  use_launcher openmpi4
  use_mpi_program identity
  echo "{command: $MPI_PROGRAM, nodes: 2, ranks_per_node: 2}" >job.yaml
  write_checkpointer
  TIME_LIMIT=120 under gridengine 2 <<'SCRIPT'
dlaunch submit --wait job.yaml | sort | cut -d' ' -f2 | uniq -c | awk '{ print $1 }'
dlaunch submit --wait --set nodes=2 -n 2 -- sh -c 'exit $((RANK * 7))' >/dev/null || echo "code $?"
dlaunch submit --wait -- sh -c 'echo run >>runs; exit 99' >/dev/null || echo "code $?"
submit --set nodes=2 -- ./checkpointer >/dev/null
await ls started.0 started.1
await eval '! qstat -j 3'
qdel 4 >/dev/null
SCRIPT
  assert_success
  assert_output 2 2 "code 7" "code 99"
  assert_equal "$(<runs)" run
}

@test "every mpirun keeps to the map inside a parallel environment" {
  local name names=(openmpi5 mpich5 intelmpi)
  if [[ ${DLAUNCH_TEST_FULL:-} == 1 ]]; then names=("${MPIRUNS[@]}"); fi
  echo "#!/bin/sh" >script
  for name in "${names[@]}"; do
    use_launcher "$name"
    use_mpi_program identity
    echo "dlaunch --launcher $LAUNCHER -H node2,node0 -n 3 --map-by node -- $MPI_PROGRAM | sort | cut -d' ' -f1,2 | xargs"
  done >>script
  TIME_LIMIT=120 on_hosts --with gridengine 3 qsub -sync y -V -cwd -j y -o out -pe mpi2 6 script
  assert_success
  assert_equal "$(uniq -c out | xargs)" "${#names[@]} 0 node2 1 node0 2 node2"
}

@test "ranks that see more GPUs than the job's slots were granted are stopped" {
  use_launcher mpich4
  cat >script <<SCRIPT
#!/bin/sh
export HWLOC_XMLFILE=$ROOT/config/examples/machines/four-gpus.xml
dlaunch --launcher $LAUNCHER --bind-to none --set placement.gpus_per_rank=2 -- printenv DLAUNCH_GPUS | sort | xargs
CUDA_VISIBLE_DEVICES=3 dlaunch --launcher $LAUNCHER -n 4 -- sh -c 'echo \${CUDA_VISIBLE_DEVICES-unset}' | sort | xargs
SCRIPT
  TIME_LIMIT=120 under gridengine 2 <<'SCRIPT'
{ qconf -sc && echo "gpu gpu INT <= YES YES 0 0"; } >resources
qconf -Mc resources >&2
qconf -mattr queue complex_values gpu=4 all.q >&2
for count in 2 1; do qsub -sync y -V -cwd -j y -o out.$count -pe mpi2 4 -l gpu=$count script >&2; done
SCRIPT
  assert_success
  assert_equal "$(<out.2)" $'0,1 0,1 2,3 2,3\n3 3 unset unset'
  assert grep -q "Grid Engine granted 2 GPUs on node., but the ranks there see 4" out.1
}

@test "awkward text stays text, library paths arrive, and a deleted job fails --wait" {
  mkdir $'odd $HOME:"x\',\n#$ -h'
  cd odd*
  write_awkward_job
  under gridengine 1 <<'SCRIPT'
dlaunch submit --wait job.yaml -- "$AWKWARD" >seen &
LD_LIBRARY_PATH='/my libs' dlaunch submit --wait -- printenv LD_LIBRARY_PATH | cut -d: -f1
wait $!
dlaunch submit --wait --set batch.extra=[-h] -- true &
await qdel 3
wait $! || echo "code $?"
SCRIPT
  assert_success
  assert_equal "$(<seen)" "$AWKWARD|$AWKWARD"
  assert_output "/my libs" "code 125"
  refute test -e oops
}

@test "a warned job runs again, for an ordinary user too" {
  write_checkpointer
  cat >job.yaml <<'YAML'
command: ./checkpointer && true
nodes: 2
ranks: 2
batch:
  {time: 1h, warn: {signal: USR1, before: 5m}, requeue: true, setup: [echo $$ >script.pid]}
YAML
  open_to_ordinary_user
  PATH=$BATS_TEST_TMPDIR/bin:$PATH under gridengine 2 <<'SCRIPT'
as-user dlaunch submit job.yaml
await ls started.0 started.1
kill -USR1 "$(<script.pid)"
await test -e job-2.out
await eval '! qstat -j 1 && ! qstat -j 2'
cat job-2.out
SCRIPT
  assert_success
  assert_equal "$(grep resumed <<<"$output" | sort | xargs)" "rank 0 resumed rank 1 resumed"
}

@test "the list of jobs and max_rounds follow a job to its new id, and stop deletes it there" {
  cat >job.yaml <<'YAML'
command: trap 'exit 0' USR1; echo "round ${DLAUNCH_ROUND:-0}"; touch up.$JOB_ID; while :; do sleep 0.1; done 2>/dev/null
ranks: 1
batch:
  {time: 1h, warn: {before: 5m}, requeue: true, max_rounds: 2,
   setup: [echo $$ >pid.$JOB_ID, "while [[ $JOB_ID == 4 ]]; do sleep 0.1; done"]}
YAML
  TIME_LIMIT=120 under gridengine 1 <<'SCRIPT'
submit job.yaml --set 'batch.extra=[-h]' >/dev/null
# The whole first round passes while the follower waits for the scheduler's answer.
mkdir slow
printf '#!/bin/sh\ntouch asked; until [ -e up.2 ]; do sleep 0.1; done; exec %s "$@"\n' "$(command -v qstat)" >slow/qstat
chmod +x slow/qstat
PATH=$PWD/slow:$PATH dlaunch logs -f >followed &
await ls asked
qrls 1 >/dev/null
await ls up.1 && kill -USR1 "$(<pid.1)"
await grep 'round 1' followed && kill -USR1 "$(<pid.2)"
wait $!
submit job.yaml >/dev/null
await ls up.3
kill -USR1 "$(<pid.3)"
await grep 'Your job' job-3.out
await eval '! qstat -j 3'
dlaunch stop job
qstat
dlaunch ps --format json | jq -r '.jobs[] | "\(.scheduler_id) \(.state)"'
SCRIPT
  assert_success
  assert_output "4 cancelled" "2 failed"
  assert_equal "$(grep -o '^round .\|max_rounds is 2' followed | xargs)" "round 0 round 1 max_rounds is 2"
}

@test "stop spares the job that a rebuilt cluster has given the number of a listed one" {
  under gridengine 1 <<<"submit --set name=train --set 'batch.extra=[-h]' -- true"
  assert_output 1
  under gridengine 1 <<'SCRIPT'
qsub -terse -h -N train -b y true
dlaunch stop train || echo "ended $?"
qstat | grep -c train
SCRIPT
  assert_success
  assert_output 1 "ended 2" 1
}

@test "the script itself warns the ranks before the limit" {
  full_suite_only
  write_checkpointer
  on_hosts --with gridengine 2 dlaunch submit --wait --set nodes=2 -n 2 --set batch.time=1h \
    --set batch.warn.before=59m40s -- ./checkpointer
  assert_success
  assert ls warned.0 warned.1
}
