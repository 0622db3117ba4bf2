# A real Flux, as allocation, launcher, batch system, and source of the shim's job map. No package
# has it, so these tests run where `flux` is on PATH, and are skipped elsewhere, in CI too.

# bats file_tags=slow

load helpers
load helpers/batch
load helpers/sharing

setup() {
  common_setup
  command -v flux >/dev/null || skip "needs flux on PATH"
  export TIME_LIMIT=120
  # Flux binds by the real hardware, so the tests need no more than two cores on each host.
  export FLUX_TEST_RESOURCES='noverify = true
    config = [{hosts = "node[0-1]", cores = "0-1"}]'
  (($(hwloc-calc --number-of core all) >= 2)) || skip "needs two cores"
  cat >places <<'SCRIPT'
#!/bin/bash
set -o pipefail
"$@" </dev/null | sort | cut -d' ' -f1,2 | xargs
SCRIPT
  chmod +x places
}

@test "a job fills its instance, and any map is forced, for each library that Flux can start" {
  local name names=(mpich5 openmpi4) programs=()
  if [[ ${DLAUNCH_TEST_FULL:-} == 1 ]]; then names+=(mvapich intelmpi); fi
  for name in "${names[@]}"; do
    use_launcher "$name"
    use_mpi_program identity
    programs+=("$MPI_PROGRAM")
  done
  PROGRAMS=${programs[*]} under flux 2 <<'SCRIPT'
for program in $PROGRAMS; do
  echo "$(./places dlaunch -- "$program"), $(./places dlaunch -H node1,node0 -n 3 --map-by node -- "$program")"
done | uniq
flux jobs -a --no-header --format='{name} {status}' | uniq -c | xargs
SCRIPT
  assert_success
  assert_output "0 node0 1 node0 2 node1 3 node1, 0 node1 1 node0 2 node1" \
    "$((2 * ${#names[@]})) dlaunch COMPLETED"
}

@test "inside flux alloc, a job keeps to what was granted, and Open MPI 5 gets its mpirun" {
  use_launcher openmpi5
  use_mpi_program identity
  MPI_PROGRAM=$MPI_PROGRAM under flux 2 <<'SCRIPT'
./places flux alloc -n3 dlaunch -- where-am-i
./places dlaunch -n 2 --map-by node -- "$MPI_PROGRAM"
dlaunch -n 5 -- true || echo "code $?"
dlaunch -- sh -c '[ $RANK = 3 ] && exit 7; sleep 100' || echo "code $?"
SCRIPT
  assert_success
  assert_output "0 node0 1 node0 2 node1" "0 node0 1 node1" "code 2" "code 7"
  assert_stderr_contains "the job asks for 5 ranks, but the Flux allocation has room for 4"
}

@test "ranks get the GPUs that Flux has granted on their own host" {
  export HWLOC_COMPONENTS=xml,stop HWLOC_XMLFILE=$ROOT/config/examples/machines/four-gpus.xml
  FLUX_TEST_RESOURCES='noverify = true
    config = [{hosts = "node0", cores = "0-1", gpus = "0-1"}, {hosts = "node1", cores = "0-1", gpus = "2-3"}]'
  cat >job.yaml <<'YAML'
command: echo $(uname -n) $(echo $CUDA_VISIBLE_DEVICES | cut -d, -f$((LOCAL_RANK + 1)))
placement: {gpus_per_rank: 1, bind_to: none}
YAML
  under flux 2 <<'SCRIPT'
./places flux alloc -N2 -n4 -g1 dlaunch job.yaml
flux alloc -N2 -n4 -g1 -o gpu-affinity=off dlaunch job.yaml </dev/null || echo "code $?"
SCRIPT
  assert_success
  assert_output "node0 0 node0 1 node1 2 node1 3" "code 125"
  assert_stderr_contains "Flux granted 2 GPUs on node0, but the ranks there see 4"
}

@test "a launch that still waits for its cores says so, and leaves the queue when dlaunch ends" {
  under flux 2 <<'SCRIPT'
flux submit -N2 --exclusive sleep 200 >/dev/null
for signal in TERM KILL; do
  dlaunch --verbose -- touch ran 2>said.$signal &
  await grep "waiting for resources" said.$signal
  kill -$signal $!
  await eval '[[ -z $(flux jobs --no-header --filter=pending) ]]'
done
flux cancel --all
SCRIPT
  assert_success
  refute test -e ran
}

@test "MPI runs in containers, and the hosts are cleaned up before Flux ends the job" {
  export IMAGE=$DLAUNCH_TEST_CACHE/debian13
  [[ -d $IMAGE ]] || missing "needs Debian 13: see scripts/install-needs"
  need_command ch-run
  use_launcher mpich4
  use_mpi_program ring
  cp "$MPI_PROGRAM" .
  under flux 2 <<'SCRIPT'
dlaunch --set container="$IMAGE" --set container.runtime=charliecloud \
  --set 'host_cleanup=sleep 0.5; touch cleaned.$NODE_RANK' -- ./ring
SCRIPT
  assert_success
  assert_sorted_output "rank "{0,1,2,3}" of 4"
  assert test -e cleaned.0 -a -e cleaned.1
}

@test "the shim alone reads the map of flux run, and refuses a job that has none" {
  use_launcher mpich5
  use_mpi_program identity
  MPI_PROGRAM=$MPI_PROGRAM under flux 2 <<'SCRIPT'
./places flux run -N2 -n4 --taskmap=cyclic dlaunch-shim "$MPI_PROGRAM"
flux run -N2 -o pmi=off dlaunch-shim touch ran </dev/null || echo "code $?"
SCRIPT
  assert_success
  assert_output "0 node0 1 node1 2 node0 3 node1" "code 125"
  refute test -e ran
}

@test "the shim alone lets Open MPI 4 join flux run, and stops Open MPI 5, which cannot" {
  for version in 4 5; do
    use_launcher openmpi$version
    use_mpi_program identity
    cp "$MPI_PROGRAM" program$version
  done
  under flux 2 <<'SCRIPT'
./places flux run -N2 dlaunch-shim ./program4
flux run -N2 dlaunch-shim sh -c './program5; true' </dev/null || echo "code $?"
SCRIPT
  assert_success
  assert_output "0 node0 1 node1" "code 2"
  assert_stderr_contains "program5 has started Open MPI 5"
}

@test "submit --wait keeps text as text, returns a failure's code, and fails if the job is cancelled" {
  write_awkward_job
  under flux 2 <<'SCRIPT'
dlaunch submit --wait job.yaml -- "$AWKWARD" >seen
./places dlaunch submit --wait --set nodes=2 -n 4 -- where-am-i
dlaunch submit --wait -n 2 -- sh -c 'exit $((RANK * 7))' >/dev/null || echo "code $?"
dlaunch submit --wait --set batch.extra=[--urgency=hold] -- true &
await eval 'flux jobs --no-header --filter=pending | grep .'
flux cancel --all --states=pending
wait $! || echo "code $?"
SCRIPT
  assert_success
  assert_equal "$(<seen)" "$AWKWARD|$AWKWARD"
  assert_output "0 node0 1 node0 2 node1 3 node1" "code 7" "code 125"
  assert_stderr_contains "was cancelled"
  refute test -e oops
}

@test "a warned job runs again" {
  full_suite_only
  write_checkpointer
  cat >job.yaml <<'YAML'
command: ./checkpointer
nodes: 2
ranks: 2
batch:
  {time: 1h, warn: {signal: USR1, before: 5m}, requeue: true, setup: [echo $$ >script.pid]}
YAML
  under flux 2 <<'SCRIPT'
submit job.yaml >/dev/null
await ls started.0 started.1
kill -USR1 "$(<script.pid)"
await eval 'grep -q resumed job-*.out'
await eval '[[ -z $(flux jobs --no-header) ]]'
flux jobs -a --no-header --format='{status}'
cat job-*.out | grep resumed | sort
SCRIPT
  assert_success
  assert_output COMPLETED COMPLETED "rank 0 resumed" "rank 1 resumed"
}

@test "at its time limit a job is stopped in order" {
  full_suite_only
  under flux 2 <<'SCRIPT'
dlaunch submit --wait --set batch.time=1h -n 1 -- \
  sh -c 'trap "echo saved; exit" TERM; touch started; sleep 200 & wait' &
await test -e started
flux update "$(flux job last)" duration=$((SECONDS + 10))
wait $!
SCRIPT
  assert_status 143
  assert_output_contains saved
}

@test "flux run with dlaunch in front gives the bare line's hosts, CPUs, input and files" {
  use_launcher mpich5
  use_mpi_program identity
  PROGRAM=$MPI_PROGRAM under flux 2 <<'SCRIPT'
line=(flux run -N2 -n4 --taskmap=cyclic -o cpu-affinity=per-task)
show=(sh -c 'echo $FLUX_TASK_RANK $(uname -n) $(taskset -pc $$ | cut -d: -f2) $(cat) $0' :)
diff <(echo in | "${line[@]}" "${show[@]}" | sort) <(echo in | dlaunch "${line[@]}" "${show[@]}" | sort)
./places dlaunch "${line[@]}" "$PROGRAM"
dlaunch flux run -n2 --output=out.{{task.id}} printenv RANK </dev/null
cat out.1
dlaunch flux run -n2 sh -c '[ $RANK = 1 ] && exit 7; sleep 600' </dev/null || echo $?
SCRIPT
  assert_success
  assert_output "0 node0 1 node1 2 node0 3 node1" 1 7
}

@test "jobs take free hosts or wait in dlaunch, and a sweep runs variants within and across hosts" {
  export PATH=$ROOT/tests/integration/programs:$PATH
  scenario --with flux 2 <<'SCRIPT'
for name in a b c; do dlaunch -N 1 -n 1 hold $name 2>>err & done
await grep -q 'waiting for whole hosts, held by hold' err
await are_held 2
cut -d' ' -f1 held.* | sort | xargs
touch go
wait
dlaunch --set 'sweep={ranks: [1, 4], env.A: [1, 2]}' --format json true | jq -c '[.variants[].hosts | length]'
SCRIPT
  assert_output "node0 node1" "[5,5,9,9]"
  assert_no_stderr
}
