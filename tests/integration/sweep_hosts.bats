# Sweeps on several hosts, and under Slurm.

load helpers
load helpers/batch
load helpers/sharing
load helpers/slurm
setup() { sharing_setup; }

@test "each variant is an MPI job of its own, within a host or across both, under every mpirun" {
  local name
  for name in "${MPIRUNS[@]}"; do
    use_launcher "$name"
    use_mpi_program identity
    printf '%s\n' "command: [$MPI_PROGRAM]" "launcher: $LAUNCHER" "hosts: node0:2,node1:2" \
      'sweep: {ranks: [2, 3], env.N: [1, 2]}' >job.yaml
    on_hosts 2 dlaunch job.yaml
    assert_success
    assert_no_stderr
    assert_equal "$(grep '^\[' <<<"$output" | cut -d' ' -f1,2 | sort | xargs)" \
      "[0] 0 [0] 1 [1] 0 [1] 1 [2] 0 [2] 1 [2] 2 [3] 0 [3] 1 [3] 2"
  done
}

@test "three hundred mixed variants never hold a core or a GPU twice, and take two steps in all" {
  pretend_slurms_own_hosts
  RANDOM=22
  local i
  {
    echo ranks,placement.cpus_per_rank,placement.gpus_per_rank,placement.bind_to,env.SECONDS_TO_STAY
    for ((i = 0; i < 300; i++)); do
      echo "$((1 + RANDOM % 4)),$((1 + RANDOM % 2)),$((RANDOM % 4 == 0)),$( ((i % 7)) || echo none),0.$((RANDOM % 3))"
    done
  } >runs.csv
  printf '%s\n' 'command: witness-use $SECONDS_TO_STAY' 'mpi: false' 'sweep: runs.csv' >job.yaml
  TIME_LIMIT=240 scenario --with slurm 2 <<'SCRIPT'
salloc -Q -N2 --exclusive --gres=gpu:4 bash -c 'dlaunch job.yaml >/dev/null && srun -N1 -n1 printenv SLURM_STEP_ID'
SCRIPT
  assert_output 2
  assert_no_stderr
  assert_equal "$(check_uses.py uses)" "300 jobs, 16 CPUs, 8 GPUs"
}

@test "a variant that spans the hosts is not starved, and shares no core with the small ones" {
  use_launcher mpich5
  printf '%s\n' 'command: witness-use 0.1' 'mpi: false' "launcher: $LAUNCHER" 'hosts: node0,node1' \
    'sweep: {ranks: [1, 3, 11], env.N: [1, 2, 3, 4, 5, 6]}' >job.yaml
  on_hosts 2 dlaunch job.yaml --format json
  assert_success
  assert_equal "$(jq -c '[.variants[] | select(.ranks == 11) | .hosts] | unique' <<<"$output")" '["node[0-1]"]'
  assert_equal "$(check_uses.py uses)" "18 jobs, 16 CPUs, 0 GPUs"
}

@test "a variant's ranks have the variables that the job alone would have" {
  use_launchers srun openmpi4 mpich5
  printf '%s\n' 'command: env | grep -E "^(SLURM_(JOB_ID|PROCID|NTASKS|JOB_NODELIST)|OMP_|MINE|TERM|RANK|DLAUNCH_(SW|HO)|OMPI_MCA_btl=)" | sort' \
    'ranks: 1' 'placement: {cpus_per_rank: 2}' 'sweep: {env.N: [1]}' >job.yaml
  scenario --with slurm 1 <<'SCRIPT'
export MINE=$'two words' OMPI_MCA_btl=self
for launcher in $LAUNCHERS; do
  salloc -Q -N1 --exclusive bash -ec "dlaunch job.yaml --launcher $launcher --set sweep=none >alone
    dlaunch job.yaml --launcher $launcher | sed -n 's/^\[0\] //p' | diff alone -"
done
grep -e MINE -e OMP_NUM alone
SCRIPT
  assert_output "MINE=two words" OMP_NUM_THREADS=2
}

# check_lost_host HOW
check_lost_host() {
  use_launcher mpich5
  printf '%s\n' 'command: echo $N >>ran; hold $N' 'mpi: false' "launcher: $LAUNCHER" 'hosts: node0:2,node1:2,node2:2' \
    'host_timeout: 2' 'sweep: [{env.N: 0, nodes: 2, ranks: 2}, {env.N: 1}, {env.N: 2}, {env.N: 3}, {env.N: 4}]' >job.yaml
  HOW=$1 scenario 3 <<'SCRIPT'
dlaunch job.yaml --format json >table 2>messages &
await are_held 6
grep -l node1 held.* | cut -d. -f2 | sort | xargs
break-host node1 "$HOW"
await bash -c '[[ $(grep -c "will run again" messages) == 2 ]]'
touch go
wait $!
sort ran | uniq -c | awk '$1 > ($2 == 0 ? 2 : 1) { print $2 }' | xargs
jq -r '.variants[] | "\(.state) \(.hosts | test("1"))"' table | uniq
grep -c 'the sweep goes on without node1' messages
break-host node1 crash
SCRIPT
  assert_success
  assert_equal "${lines[1]}" "${lines[0]}"
  assert_equal "${lines[*]:2}" "succeeded false 1"
}

@test "the variants of a host that crashes run elsewhere, and the others go on" { check_lost_host crash; }
@test "so do those of a host that is cut off" { check_lost_host cut; }

@test "a host that cannot be reached or fails its health check is left out" {
  use_launcher mpich5
  printf '%s\n' 'command: uname -n' "launcher: $LAUNCHER" 'hosts: node0,node1,node2' \
    'health_check: test $(uname -n) != node1' 'sweep: {env.N: [1, 2, 3]}' >job.yaml
  scenario 3 <<'SCRIPT'
break-host node2 crash
dlaunch job.yaml | sed -n 's/^\[.\] //p' | uniq
dlaunch job.yaml -H node2 >/dev/null || echo $?
SCRIPT
  assert_output node0 125
  assert_stderr_contains "the sweep goes on without node1"
  assert_stderr_contains "too few hosts are left"
}

@test "a variant with more ranks than the allocation has slots gets all its CPUs, with a warning" {
  pretend_slurms_own_hosts
  printf '%s\n' 'command: echo $OMP_NUM_THREADS $NNODES' 'mpi: false' 'sweep: {ranks: [2, 8]}' >job.yaml
  on_hosts --with slurm 2 salloc -Q -N2 -n4 -c4 dlaunch job.yaml
  assert_success
  assert_equal "$(grep '^\[' <<<"$output" | sort -u | xargs)" "[0] 4 1 [1] 2 2"
  assert_stderr_contains "variant 1 has more ranks than there are slots"
}

@test "logs reach an output.dir that only the first host has" {
  use_launcher mpich5
  printf '%s\n' 'command: uname -n' "launcher: $LAUNCHER" 'hosts: node1:1' 'output: {dir: /dev/shm/logs}' 'sweep: {env.N: [1, 2]}' >job.yaml
  scenario 2 <<<'dlaunch job.yaml >/dev/null && cat /dev/shm/logs/*/*/rank-0.out'
  assert_output node1 node1
  assert_stderr_contains "node1 cannot see the sweep's files"
}

@test "submit asks for the size that the job states" {
  printf '%s\n' 'command: x' 'timeout: 10m' 'grace: 0' 'placement: {cpus_per_rank: 2}' 'batch: {system: slurm}' \
    'sweep: {ranks: [1, 2], env.N: [1, 2, 3, 4]}' >job.yaml
  request() {
    on_this_host dlaunch submit job.yaml --dry-run "$@"
    grep -oE -- '--(nodes|ntasks|ntasks-per-node|cpus-per-task|exclusive|time)\b[=0-9:-]*$' <<<"$output" | xargs
  }
  assert_equal "$(request --set at_once=4)" "--ntasks=8 --cpus-per-task=2 --time=00:25:00"
  assert_equal "$(request --set at_once=3 --set batch.nodes=2)" "--nodes=2 --ntasks-per-node=4 --cpus-per-task=2 --time=00:35:00"
  assert_contains "$(request --set batch.nodes=2)" "--exclusive"
  assert_equal "$(request --set at_once=2 -N 1)" "--nodes=2 --ntasks-per-node=2 --cpus-per-task=2 --time=00:45:00"
  local unlike='sweep=[{ranks: 16, placement.cpus_per_rank: 1}, {ranks: 1, placement.cpus_per_rank: 16}]'
  assert_equal "$(request --set at_once=2 --set "$unlike")" "--ntasks=2 --cpus-per-task=16 --time=00:15:00"
  request --set at_once=2 --set 'sweep=[{ranks: 8}, {ranks: 1, placement.gpus_per_rank: 4}]' >/dev/null
  assert_matches "$output" '--ntasks=2.*--gpus-per-task=4'
  on_this_host dlaunch submit job.yaml --dry-run
  assert_status 2
  assert_stderr_contains "set at_once to a number of variants, or batch.nodes"
}

@test "a submitted sweep holds its CSV file, and resumes by itself when it is queued again" {
  printf 'env.N\n0\n1\n2\n' >runs.csv
  cat >job.yaml <<'YAML'
command: |
  echo $N >>ran
  if [ $N = 1 ] && [ ! -e saved ]; then trap 'touch saved; exit 0' USR1; touch started; while :; do sleep 0.1; done; fi
output: {dir: logs}
at_once: 1
sweep: runs.csv
batch: {time: 20m, warn: {before: 1m}, requeue: true}
YAML
  TIME_LIMIT=120 scenario --with slurm 1 <<'SCRIPT'
id=$(submit job.yaml)
rm runs.csv job.yaml
await test -e started
scancel --batch --signal=USR1 "$id"
await test -e saved
await queue_is_empty
xargs <ran
dlaunch status --format json | jq -r '[.state, .variants[].state] | unique[]'
ls logs | wc -l
SCRIPT
  assert_output "0 1 1 2" succeeded 1
}

@test "scancel gives each variant one TERM, and the sweep records them as stopped" {
  cat >job.yaml <<'YAML'
command: [bash, -c, 'trap "echo $N >>terms; left=10" TERM; touch held.$N; left=-1; while ((left--)); do sleep 0.05; done; exit 1']
output: {dir: logs}
batch: {nodes: 2}
sweep: {env.N: [0, 1, 2]}
YAML
  scenario --with slurm 2 <<'SCRIPT'
id=$(submit job.yaml)
await are_held 3
scancel "$id"
await queue_is_empty
sort terms | xargs
cut -d, -f3 logs/*/results.csv | xargs
SCRIPT
  assert_output "0 1 2" "state stopped stopped stopped"
}
