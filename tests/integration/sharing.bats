# Jobs that run at once keep apart: on a workstation, on named hosts, and in an allocation.

load helpers
load helpers/batch
load helpers/sharing
load helpers/slurm
setup() {
  sharing_setup
  HERE=$(uname -n)
}

@test "jobs that start together take different cores, and the first has the layout that it has alone" {
  scenario <<'SCRIPT'
dlaunch --launcher local -n 2 --cpus-per-rank 1 hold a &
await are_held 2
for name in b c d; do dlaunch --launcher local -n 2 --cpus-per-rank 1 hold $name & done
await are_held 8
held a
held
touch go
wait
dlaunch --launcher local -n 2 --cpus-per-rank 1 hold alone
held alone
SCRIPT
  assert_success
  assert_no_stderr
  assert_equal "${lines[0]}" "${lines[2]}"
  assert_equal "${lines[1]}" "$(seq -f "$HERE %g -" 0 7 | paste -sd,)"
}

@test "with no CPU free, a workstation's job runs unbound and names the other" {
  scenario <<'SCRIPT'
dlaunch --launcher local --set name=first -n 2 hold a &
await are_held 2
dlaunch --launcher local -n 2 where-am-i | cut -d' ' -f3
touch go
wait
SCRIPT
  assert_output 0-7 0-7
  assert_matches "$stderr" "too few CPUs are free, so the ranks run unbound and share them with first \([0-9a-f]+\)"
}

@test "a whole core is held, although a job has only one of its threads" {
  pretend_hardware "package:1 core:2 pu:2"
  scenario <<'SCRIPT'
dlaunch --launcher local -n 1 --map-by hwthread --bind-to hwthread hold a &
await are_held 1
dlaunch --launcher local -n 1 where-am-i
touch go
wait
SCRIPT
  assert_output "0 $HERE 2-3"
}

@test "four jobs take a GPU each, and a fifth waits until one of them is killed" {
  pretend_four_gpus
  scenario <<'SCRIPT'
job=(dlaunch --launcher local -n 1 --gpus-per-rank 1 --set grace=0)
"${job[@]}" hold a &
first=$!
await are_held 1
for name in b c d; do "${job[@]}" hold $name & done
await are_held 4
cut -d' ' -f3 held.* | sort | xargs
"${job[@]}" --set name=fifth hold e 2>fifth.err &
await grep -q waiting fifth.err
dlaunch status fifth | grep -c 'waiting for 1 GPU, held by hold'
[[ ! -e held.e.0 ]]
kill -KILL $first
await are_held 5
cut -d' ' -f3 held.a.0 held.e.0 | uniq | wc -l
touch go
wait
SCRIPT
  assert_output "0 1 2 3" 1 1
  assert_equal "$(cut -d' ' -f2 held.[a-d].0 | sort -u | wc -l)" 4
  refute_contains "$stderr" warning
}

@test "a job that waits ends at its timeout or when it is stopped, and oversubscribe does not wait" {
  pretend_four_gpus
  scenario <<'SCRIPT'
dlaunch --launcher local --set name=big --gpus-per-rank 1 hold a &
await are_held 4
job=(dlaunch --launcher local -n 1 --gpus-per-rank 1)
"${job[@]}" --timeout 300ms true || echo $?
"${job[@]}" --set name=patient true 2>patient.err &
await grep -q waiting patient.err
dlaunch stop patient
wait $! || echo $?
"${job[@]}" --oversubscribe printenv DLAUNCH_GPUS
touch go
wait
SCRIPT
  assert_output 124 143 0
  assert_stderr_contains "reached its timeout of 0.3 s while waiting for free CPUs or GPUs"
  assert_stderr_contains "the job uses CPUs and GPUs that are also held by big"
}

@test "an explicit or replayed layout stays, says whom it overlaps, and is avoided by others" {
  scenario <<'SCRIPT'
dlaunch plan -n 1 --cpus-per-rank 2 --record first.json >/dev/null
dlaunch --launcher local --set name=listed --set 'placement.cpus=["0-2"]' hold a &
await are_held 1
dlaunch --launcher local --layout first.json where-am-i
dlaunch --launcher local -n 1 --cpus-per-rank 5 where-am-i
touch go
wait
SCRIPT
  assert_output "0 $HERE 0-1" "0 $HERE 3-7"
  assert_matches "$stderr" "^dlaunch: warning: on $HERE, the job uses CPUs that are also held by listed \([0-9a-f]+\)$"
}

@test "a launch line holds the cores that its launcher has bound it to" {
  use_launcher mpich4
  export LAUNCHER
  scenario <<'SCRIPT'
dlaunch "$LAUNCHER" -n 2 -bind-to core hold a &
await are_held 2
dlaunch --launcher local -n 1 --cpus-per-rank 6 where-am-i
touch go
wait
SCRIPT
  assert_output "0 $HERE 2-7"
  assert_no_stderr
}

@test "jobs of two users, and jobs that were started on different hosts, keep apart" {
  use_launcher mpich4
  export LAUNCHER
  cp "$ROOT"/tests/{integration/programs/hold,testbed/where-am-i} .
  copy_build_for_ordinary_user
  scenario 2 <<'SCRIPT'
job=(dlaunch -n 1 --cpus-per-rank 1 --launcher "$LAUNCHER")
for round in 1 2; do
  "${job[@]}" -H node1 ./hold "far$round" &
  on-host node1 "${job[@]}" ./hold "near$round" &
  on-host node1 as-user env "PATH=$BATS_TEST_TMPDIR/bin:$PWD:/usr/bin:/bin" "${job[@]}" ./hold "other$round" &
done
await are_held 6
cut -d' ' -f1,2 held.* | sort -u | grep -c '^node1 [0-7]$'
touch go
wait
on-host node1 find /dev/shm -name 'dlaunch-*'
SCRIPT
  assert_output 6
  assert_no_stderr
}

@test "in an allocation, four jobs fill both hosts under every launcher, and a fifth waits" {
  use_launchers srun openmpi4 mpich5
  cat >many.sh <<'SCRIPT'
for name in a b c d e; do dlaunch --launcher "$1" "${@:2}" -n 2 --cpus-per-rank 2 hold $name 2>"$name.err" & done
await are_held 8
await grep -q 'waiting for 4 CPUs, held by hold' ./*.err
held
touch go
wait
rm go held.*
SCRIPT
  TIME_LIMIT=180 scenario --with slurm 2 <<'SCRIPT'
export -f await are_held held
for launcher in $LAUNCHERS; do salloc -Q -N2 --exclusive bash -e many.sh "$launcher"; done | uniq
salloc -Q -N2 --exclusive bash -e many.sh srun -N 1
SCRIPT
  local all
  all=$(printf '%s -\n' node{0,1}\ {0-1,2-3,4-5,6-7} | paste -sd,)
  assert_output "$all" "$all"
}

@test "where an allocation does not say which CPUs it grants, jobs take turns by count" {
  scenario --with slurm 2 <<'SCRIPT'
export -f await are_held
salloc -Q -N2 --ntasks-per-node=2 bash -e -c '
for name in a b c d e; do dlaunch -n 1 hold $name 2>$name.err & done
await are_held 4
await grep -q "waiting for 1 CPU" *.err
cut -d" " -f1 held.* | sort | xargs
touch go
wait'
SCRIPT
  assert_output "node0 node0 node1 node1"
}

@test "inside a step, a job has that step's host, CPUs and GPU under every launcher" {
  use_launchers srun "${MPIRUNS[@]}"
  pretend_four_gpus
  export SLURM_TEST_BINDING=yes
  cat >steps <<'SCRIPT'
step=(srun -N1 -n1 -c2 --gres=gpu:1 -w node1 --exact)
RANK=0 "${step[@]}" hold other &
await are_held 1
report='echo "$(where-am-i) $CUDA_VISIBLE_DEVICES $SLURM_JOB_ID"'
"${step[@]}" sh -c "$report"
for launcher in auto $LAUNCHERS; do
  "${step[@]}" dlaunch --launcher "$launcher" -n 1 --gpus-per-rank 1 --bind-to none sh -c "$report"
done
touch go
wait
SCRIPT
  TIME_LIMIT=180 scenario --with slurm 2 <<'SCRIPT'
export -f await are_held
salloc -Q -N2 --exclusive --gres=gpu:4 bash -e steps
SCRIPT
  assert_success
  assert_equal "${#lines[@]}" 9
  assert_matches "$(uniq <<<"$output")" '^0 node1 [-0-9,]+ [1-3] 1$'
}

@test "an MPI program inside a step is one job, and a job that a step has submitted is no step" {
  use_launcher mpich4
  use_mpi_program identity
  export MPI_PROGRAM
  scenario --with slurm 2 <<'SCRIPT'
salloc -Q -N2 --exclusive srun -N1 -n1 -c8 -w node1 dlaunch -n 2 "$MPI_PROGRAM" | cut -d' ' -f1,2 | sort
srun -N1 -n1 sbatch -Q --wait -N2 -o out --wrap 'dlaunch -n 2 uname -n | sort'
cat out
srun -N1 -n1 -w node0 sbatch -Q --wait -w node0 -n1 -c4 -o out --wrap 'dlaunch --launcher srun -n 1 printenv SLURM_STEP_ID'
cat out
SCRIPT
  assert_output "0 node1" "1 node1" node0 node1 0
}

@test "a job in a step that overlaps the whole allocation keeps off the allocation's other jobs" {
  pretend_slurms_own_hosts
  cat >many.sh <<'SCRIPT'
dlaunch -n 1 --gpus-per-rank 1 hold a &
await are_held 1
srun --overlap -n1 dlaunch -n 1 --gpus-per-rank 1 hold b &
await are_held 2
cut -d' ' -f3 held.* | sort -u | wc -l
touch go
wait
srun -n2 -c1 --exact sh -c '[ $SLURM_PROCID != 0 ] || dlaunch --launcher srun true'
SCRIPT
  scenario --with slurm 1 <<'SCRIPT'
export -f await are_held
salloc -Q -N1 --exclusive --gres=gpu:4 bash -e many.sh
SCRIPT
  assert_output 2
  assert_stderr_contains "the ranks may get CPUs and GPUs of another step"
}

@test "a job that moves to its spare waits for a GPU that another job holds there" {
  use_launcher mpich5
  pretend_four_gpus
  export LAUNCHER
  scenario 2 <<'SCRIPT'
job=(dlaunch --launcher "$LAUNCHER" -n 1 --gpus-per-rank 1)
for start in env "on-host node1 env PATH=$PATH"; do
  $start "${job[@]}" --workdir "$PWD" -H node1 hold b &
  await are_held 1
  "${job[@]}" -H node0,node1 --set spares=1 --set restarts=3 sh -c '[ $(uname -n) = node1 ] && touch go && hold a' 2>err &
  await grep -q 'waiting for CPUs or GPUs on node1, held by hold' err
  test ! -e go
  touch go.b
  wait $!
  cut -d' ' -f1 held.a.0
  wait
  rm go go.b held.* err
done
SCRIPT
  assert_output node1 node1
}

@test "a job that host_setup starts does not wait for the outer job" {
  pretend_four_gpus
  on_this_host dlaunch --launcher local -n 4 --gpus-per-rank 1 \
    --set 'host_setup=dlaunch --launcher local -n 1 --gpus-per-rank 1 touch inner' true
  assert_success
  assert test -e inner
}

@test "sixty mixed jobs at once in an allocation never hold a core or a GPU twice" {
  pretend_slurms_own_hosts
  cat >many.sh <<'SCRIPT'
RANDOM=22
for ((i = 0; i < 60; i++)); do
  dlaunch --set mpi=false --launcher srun -n $((1 + RANDOM % 3)) --cpus-per-rank $((1 + RANDOM % 3)) \
    --gpus-per-rank $((RANDOM % 3 == 0)) witness-use "0.$((RANDOM % 3))" &
  if ((i >= 12)); then wait -n; fi
done
wait
SCRIPT
  TIME_LIMIT=240 scenario --with slurm 2 <<<'salloc -Q -N2 --exclusive --gres=gpu:4 bash -e many.sh'
  assert_success
  refute_contains "$stderr" warning
  assert_matches "$(check_uses.py uses)" '^60 jobs, [0-9]+ CPUs, [1-8] GPUs$'
}
