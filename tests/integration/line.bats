# A launcher's own line with dlaunch in front, beside the same line without it.
# shellcheck disable=SC2016

load helpers
load helpers/batch

setup() {
  common_setup
  export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_mpi_yield_when_idle=1
  unset OMP_NUM_THREADS
  # What a rank has, by its launcher's account.
  cat >show <<'SCRIPT'
#!/bin/sh
rank=${OMPI_COMM_WORLD_RANK:-${PMI_RANK:-$SLURM_PROCID}}
echo "$rank $(uname -n) $(taskset -pc $$ | sed 's/.* //') ${OMP_NUM_THREADS-unset}" \
  "${CUDA_VISIBLE_DEVICES-unset} $(pwd) $(ulimit -n) $(ulimit -s) $# $*"
SCRIPT
  chmod +x show
}

# four_ranks LAUNCHER: sets BED to the arguments of on_hosts, and LINE to a line that deals four ranks
# to two hosts in turn.
four_ranks() {
  use_launcher "$1"
  BED=(2)
  case $1 in
    openmpi*) LINE=("$LAUNCHER" -H "node0:2,node1:2" --map-by node --bind-to none -n 4) ;;
    srun) BED=(--with slurm 2) LINE=(srun -N2 --ntasks-per-node=2 -m cyclic) ;;
    *) LINE=("$LAUNCHER" -hosts "node0,node1" -ppn 1 -n 4) ;;
  esac
}

# same_as_bare LINE...: on the hosts of BED, the line prints the same lines with dlaunch in front.
same_as_bare() {
  on_hosts "${BED[@]}" bash -ec 'ulimit -Sn 900; "$@" >bare; dlaunch "$@"' - "$@" </dev/null
  assert_success
  assert test -s bare
  assert_equal "$(sort <<<"$output")" "$(sort bare)"
}

@test "under every launcher, an MPI program gets the variables that agree with MPI" {
  for name in "${MPIRUNS[@]}"; do
    four_ranks "$name"
    use_mpi_program identity
    on_hosts "${BED[@]}" dlaunch "${LINE[@]}" "$MPI_PROGRAM"
    assert_success
    assert_equal "$(cut -d' ' -f1,2 <<<"$output" | sort | xargs)" "0 node0 1 node1 2 node0 3 node1"
  done
  use_launcher mpich4
  use_mpi_program identity
  on_hosts --with slurm 2 dlaunch srun --mpi=pmi2 -N2 --ntasks-per-node=2 "$MPI_PROGRAM"
  assert_success
  assert_equal "$(cut -d' ' -f1,2 <<<"$output" | sort | xargs)" "0 node0 1 node0 2 node1 3 node1"
}

@test "CPUs, threads, GPUs, folder, limits and arguments are the bare line's" {
  pretend_hardware "package:2 core:4 pu:1"
  export OMP_NUM_THREADS=3 CUDA_VISIBLE_DEVICES=1,0
  BED=(2)
  # Open MPI gives the caller's variables to its own host only, and finds a program in this folder.
  use_launcher openmpi4
  same_as_bare "$LAUNCHER" -H node0:2,node1:2 --map-by ppr:1:socket --mca btl self,vader -n 3 show "a  b" "" -- -h \
    : -n 1 -wdir /tmp -x OMP_NUM_THREADS=5 "$PWD/show"
  assert_output_contains "2 node1 0-7 unset unset"
  use_launcher mpich5
  same_as_bare "$LAUNCHER" -hosts node1,node0 -bind-to core:2 -genvlist PATH,LD_PRELOAD,HWLOC_SYNTHETIC,HWLOC_THISSYSTEM -n 2 ./show \
    : -n 1 -env OMP_NUM_THREADS 2 ./show
  same_as_bare "$LAUNCHER" -hosts node1,node0 -envnone -n 2 "$PWD/show" -envnone
  HYDRA_ENV=none same_as_bare "$LAUNCHER" -hosts node1,node0 -n 2 "$PWD/show"
  unset CUDA_VISIBLE_DEVICES
  BED=(--with slurm 2)
  SLURM_TEST_BINDING=yes same_as_bare srun -w node1 -n2 -c2 --gpus-per-task=2 --export=NONE ./show
}

@test "srun's ranks keep Slurm's own variables" {
  BED=(--with slurm 2)
  same_as_bare srun -N2 -n3 --gpus-per-node=2 sh -c \
    'echo $SLURM_PROCID $SLURM_GTIDS $SLURM_STEP_TASKS_PER_NODE $SLURM_GPUS_PER_NODE ${SLURM_NTASKS_PER_NODE-unset}'
}

@test "programs in a file run with their arguments as written" {
  BED=(--with slurm 1)
  printf '%s\n' '# two' "0 ./show 'a  b' : %t" '1 ./show x' >apps
  same_as_bare srun -n2 --multi-prog apps
  assert_output_contains "a  b : 0"
  BED=(1)
  printf '%s\n' '-n 1 ./show a' '-n 2 ./show b' >apps
  use_launcher mpich4
  same_as_bare "$LAUNCHER" -configfile apps
  use_launcher openmpi4
  same_as_bare "$LAUNCHER" --oversubscribe --app apps
  echo '-n 1 echo out' >apps
  same_as_bare "$LAUNCHER" --app apps --tag-output
}

@test "each program of a colon form has its own MPI_APPNUM" {
  use_launcher openmpi5
  use_mpi_program appnum
  on_hosts 1 dlaunch "$LAUNCHER" -H node0:3 --bind-to none -n 1 "$MPI_PROGRAM" : -n 2 "$MPI_PROGRAM"
  assert_sorted_output "0 0 node0" "1 1 node0" "2 1 node0"
}

@test "stdin goes to the ranks that the bare line would give it" {
  local reader=(sh -c 'echo "$RANK got $(cat)"')
  use_launcher openmpi4
  on_this_host dlaunch "$LAUNCHER" --oversubscribe -n 2 "${reader[@]}" <<<words
  assert_sorted_output "0 got words" "1 got "
  on_this_host dlaunch "$LAUNCHER" --oversubscribe --stdin 1 -n 2 "${reader[@]}" <<<words
  assert_sorted_output "0 got " "1 got words"
  export READER=${reader[2]}
  under slurm 1 <<'SCRIPT'
echo words | dlaunch srun -n2 sh -c "$READER" | sort
echo words | dlaunch --stdin 0 srun -n2 sh -c "$READER" | sort
SCRIPT
  assert_output "0 got words" "1 got words" "0 got words" "1 got "
}

@test "the launcher's own output options hold, and the logs get a copy" {
  local program=(sh -c 'echo out; echo err >&2; echo')
  BED=(2)
  use_launcher openmpi4
  same_as_bare "$LAUNCHER" -H node0,node1 --tag-output echo out
  assert_output_contains "[1,1]<stdout>:out"
  use_launcher mpich5
  same_as_bare "$LAUNCHER" -hosts node0,node1 -l -n 2 echo out
  assert_sorted_output "[0] out" "[1] out"
  on_hosts --with slurm 2 dlaunch --set output.dir=logs srun -N2 -o out.%t -e err.%t "${program[@]}"
  assert_success
  assert_output
  assert_equal "$(cat out.1 err.1)" $'out\n\nerr'
  assert_equal "$(cat logs/*/*1*.out)" out
}

@test "output that passes through the launcher reaches a slow reader whole" {
  use_launcher mpich5
  # The reader begins long after the ranks have gone, when dlaunch would end an idle launcher.
  on_this_host bash -c 'dlaunch "$0" -l -n 1 seq 11000 | { sleep 3 && wc -l; }' "$LAUNCHER"
  assert_output 11000
}

@test "output that passes through the launcher is whole and in order, from a pipe or a terminal" {
  use_launcher mpich5
  local setting
  for setting in timeout=1m stall_timeout=1m; do
    rm -rf logs
    on_this_host dlaunch --set $setting --set output.dir=logs "$LAUNCHER" -outfile-pattern out -n 1 seq 300000
    assert_success
    assert_output
    assert cmp out <(seq 300000)
    assert cmp out logs/*/rank-0.out
  done
}

@test "a rank has a terminal only where the launcher gives it one, or stall_timeout needs one" {
  local program=(sh -c '[ -t 1 ] && echo terminal $TERM || echo pipe $TERM') name
  export TERM=vt100
  BED=(1)
  for name in openmpi4 mpich5; do
    use_launcher $name
    same_as_bare "$LAUNCHER" -n 1 "${program[@]}"
  done
  assert_output "pipe vt100"
  on_this_host dlaunch --set stall_timeout=1m "$LAUNCHER" -n 1 "${program[@]}"
  assert_output "terminal dumb"
}

@test "MPI_Abort gives its code and its rank where the launcher has the output" {
  use_launcher openmpi4
  use_mpi_program victim
  echo abort >order
  on_this_host dlaunch "$LAUNCHER" --oversubscribe --tag-output -n 4 "$MPI_PROGRAM"
  assert_status 9
  assert_stderr_contains "called MPI_Abort with code 9"
}

# On a busy host, Hydra may kill a shim that has had no turn since its program wrote.
@test "an abort's reason is kept where the launcher has the output, and kills the shim at once" {
  use_launcher mpich5
  cat >abort.sh <<'SCRIPT'
kill -STOP $PPID
while ps -L -o state= $PPID | grep -qv T; do sleep 0.01; done
echo result
echo "Abort(9) on node 0 (rank 0 in comm 0): application called MPI_Abort(MPI_COMM_WORLD, 9)" >&2
echo "cmd=abort exitcode=9" >&"$PMI_FD"
exec sleep 600
SCRIPT
  on_this_host dlaunch --set output.dir=logs "$LAUNCHER" -l -n 1 bash abort.sh
  assert_status 9
  assert_stderr_contains "called MPI_Abort with code 9"
  assert_output result
  assert_equal "$(cat logs/*/rank-0.out)" result
}

@test "only the logs get the last lines of a rank that was killed without an abort" {
  use_launcher mpich5
  on_this_host dlaunch --set output.dir=logs "$LAUNCHER" -outfile-pattern /dev/null -n 1 sh -c '
    kill -STOP $PPID
    while ps -L -o state= $PPID | grep -qv T; do sleep 0.01; done
    echo hidden; kill -KILL $PPID; sleep 600'
  refute test "$status" = 0
  refute_contains "$output" hidden
  assert_equal "$(cat logs/*/rank-0.out)" hidden
}

@test "an srun that makes its own job names it, releases it, and leaves it Slurm's time to save" {
  cat >saver <<'SCRIPT'
#!/bin/bash
trap 'sleep 2; touch saved; exit' TERM
touch up
while :; do sleep 0.1; done
SCRIPT
  chmod +x saver
  under slurm 1 <<'SCRIPT'
dlaunch srun -n1 -o %x.out echo hello
cat echo.out
dlaunch srun -n1 -o absent/out true || echo $?
await queue_is_empty
dlaunch --set grace=1s srun -n1 ./saver &
await test -e up
scancel --name saver
wait $! || echo $?
ls saved
salloc --quiet -n4 dlaunch srun --preserve-env -n2 printenv WORLD_SIZE
SCRIPT
  assert_success
  assert_output hello 1 143 saved 2 2
}

@test "a failure is named, and stops the other ranks" {
  for name in openmpi5 mpich4 srun; do
    four_ranks $name
    on_hosts "${BED[@]}" dlaunch "${LINE[@]}" sh -c '[ $RANK = 3 ] || exec sleep 600; echo last words >&2; exit 7'
    assert_status 7
    assert_stderr_contains "rank 3 (node1, local rank 1) exited with code 7"
    assert_stderr_contains "last words"
  done
}

@test "a line that asks to go on after a failure lets the other ranks finish" {
  # The second rank ends only when dlaunch has seen the first one fail.
  local program=(sh -c '[ $RANK = 1 ] || exit 7; until grep -qs rank_gone logs/*/events.jsonl; do sleep 0.1; done; echo finished')
  on_hosts --with slurm 1 dlaunch --set output.dir=logs srun -K0 -n2 "${program[@]}"
  assert_status 7
  assert_output finished
  rm -r logs
  SLURM_KILL_BAD_EXIT=0 on_hosts --with slurm 1 dlaunch --set output.dir=logs srun -n2 "${program[@]}"
  assert_status 7
  assert_output finished
  rm -r logs
  use_launcher openmpi5
  on_this_host dlaunch --set output.dir=logs "$LAUNCHER" --runtime-options error-nonzero-status=false \
    --oversubscribe -n 2 "${program[@]}"
  assert_status 7
  assert_output finished
}

@test "srun's option to stop after a failure wins over its variable" {
  SLURM_KILL_BAD_EXIT=0 on_hosts --with slurm 1 dlaunch srun -lK1 -n2 sh -c '[ $RANK = 1 ] || exit 7; sleep 600'
  assert_status 7
}

@test "a line that the launcher refuses gives its words and its code" {
  for name in openmpi4 mpich5 srun; do
    four_ranks $name
    on_hosts "${BED[@]}" sh -c '"$@" 2>bare; echo $? >code; dlaunch "$@"' - "${LINE[@]}" --no-such-option=1 touch ran
    assert_status "$(<code)"
    refute test "$status" = 0
    assert_stderr_contains "$(grep -m1 -o 'un[kr].*no-such-option' bare)"
  done
  refute test -e ran
  use_launcher openmpi4
  on_hosts 1 sh -c '"$@" 2>bare; echo $? >code; dlaunch "$@"' - "$LAUNCHER" -H node0,node9 true
  assert_status "$(<code)"
}

@test "what the launcher prints before the ranks start keeps its stream" {
  use_launcher openmpi4
  on_this_host dlaunch "$LAUNCHER" -n 1 --display-map --report-bindings true
  assert_output_contains "JOB MAP"
  assert_stderr_contains "MCW rank 0"
}

@test "a program of another MPI is stopped, where the bare line runs jobs of one rank" {
  use_launcher mpich4
  use_mpi_program world
  use_launcher openmpi4
  on_this_host dlaunch "$LAUNCHER" --oversubscribe -n 2 "$MPI_PROGRAM"
  assert_status 2
  assert_stderr_contains "cannot join this line's job"
  on_this_host dlaunch "$LAUNCHER" -n 1 "$MPI_PROGRAM"
  assert_output "rank 0 of 1"
}

@test "restarts, time limits and a job file's other keys apply" {
  four_ranks mpich4
  mkdir there
  printf '%s\n' 'restarts: 1' 'workdir: there' 'env: {WHO: "rank ${RANK}"}' 'setup: export FROM_SETUP=yes' >job.yaml
  on_hosts 2 dlaunch --job job.yaml --record r.json "${LINE[@]}" sh -c \
    '[ $DLAUNCH_RESTART_COUNT = 1 ] && echo "$WHO $FROM_SETUP ${PWD##*/}"'
  assert_success
  assert_sorted_output "rank "{0..3}" yes there"
  assert_equal "$(jq -r '.ranks[].host' r.json | xargs)" "node0 node1 node0 node1"
  on_hosts 2 dlaunch --set stall_timeout=1s "${LINE[@]}" sleep 600
  assert_status 124
}

@test "the time in srun's queue is no late start" {
  under slurm 1 <<'SCRIPT'
dlaunch --set start_timeout=1s srun --begin=now+3 -n1 sh -c 'until [ -e seen ]; do sleep 0.1; done; echo ran' &
await dlaunch status sh
dlaunch stacks sh >/dev/null
touch seen
wait $!
SCRIPT
  assert_success
  assert_output ran
  assert_stderr_contains "queued and waiting for resources"
}

@test "status, stacks and stop find the job by its program's name" {
  four_ranks openmpi4
  export LINE_TEXT=${LINE[*]}
  under slurm 2 <<'SCRIPT'
dlaunch $LINE_TEXT sleep 600 &
all_run() { [[ $(dlaunch status sleep --format json | jq "[.ranks[].pid | numbers] | length") == 4 ]]; }
await all_run
dlaunch status sleep --format json | jq -r '.ranks[].host' | xargs
dlaunch stacks sleep | grep -c nanosleep | sed 's/^[1-9].*/in nanosleep/'
dlaunch stop sleep >/dev/null
wait $! || echo $?
SCRIPT
  assert_output "node0 node1 node0 node1" "in nanosleep" 143
}

@test "the summary has the line, and the saved job runs it again" {
  use_launcher mpich5
  on_this_host dlaunch --set output.dir=logs "$LAUNCHER" -n 2 printenv RANK
  assert_equal "$(jq -r '.command, (.ranks | length)' logs/*/summary.json | xargs)" "$LAUNCHER -n 2 printenv RANK 2"
  assert_equal "$(jq '.ranks | length' logs/*/layout.json)" 2
  on_this_host dlaunch logs/*/job.yaml
  assert_sorted_output 0 1
  on_this_host dlaunch plan "$(find logs -name job.yaml | head -n 1)"
  assert_status 2
  assert_stderr_contains launcher.line
}

@test "the user's MASTER_ADDR and MASTER_PORT are kept, for every rank" {
  four_ranks openmpi5
  MASTER_ADDR=node0 MASTER_PORT=29555 RANK=9 on_hosts 2 dlaunch "${LINE[@]}" sh -c 'echo $RANK $MASTER_ADDR:$MASTER_PORT'
  assert_sorted_output {0..3}" node0:29555"
}

@test "keys that would place ranks are refused by name, and defaults of them are left out" {
  use_launcher mpich5
  local setting
  for setting in ranks=2 hosts=node0 placement.bind_to=core placement.gpus_per_rank=1 spares=1 command=true \
    launcher.args=-v setup_shell=sh health_check.command=true; do
    on_this_host dlaunch --set "$setting" "$LAUNCHER" -n 1 touch ran
    assert_status 2
    assert_stderr_contains "${setting%=*} cannot be used with a line"
  done
  refute test -e ran
  mkdir -p "$XDG_CONFIG_HOME/dlaunch"
  echo '{ranks: 5, launcher: openmpi, placement: {omp_places: cores}}' >"$XDG_CONFIG_HOME/dlaunch/defaults.yaml"
  on_this_host dlaunch "$LAUNCHER" -n 1 sh -c 'echo $WORLD_SIZE ${OMP_PLACES-unset}'
  assert_output "1 unset"
}

@test "options that cannot work with dlaunch in front are refused by name" {
  under slurm 1 <<'SCRIPT'
for line in "srun --pty" "srun --bcast=/tmp/copy" "srun --test-only" "mpirun.openmpi --path ." "mpiexec.hydra -f /dev/stdin"; do
  dlaunch $line touch ran 2>&1 | head -n 1 | cut -d' ' -f2-6 || true
done
SCRIPT
  assert_output "--pty needs your terminal, which" "--bcast=/tmp/copy would act on dlaunch-shim," \
    "--test-only starts no ranks, so" "--path would act on dlaunch-shim," "the launcher cannot read /dev/stdin,"
  refute test -e ran
}

@test "a wrapper gets the variables; --record sees past one that only binds" {
  pretend_hardware "package:2 core:4 pu:1"
  use_launcher mpich5
  on_this_host dlaunch --record r.json "$LAUNCHER" -n 1 env OMP_NUM_THREADS=2 taskset -c 5 printenv RANK \
    : -n 1 sh -c 'echo wrapper $RANK; "$@"' sh true : -n 1 env LOCAL_RANK=7 printenv LOCAL_RANK
  assert_sorted_output 0 "wrapper 1" 7
  assert_equal "$(jq -r '.ranks[0] | "\(.cpus) \(.threads)"' r.json)" "5 2"
}

@test "the secret is on no command line and in no rank's environment, for record too" {
  echo 'cat /proc/[0-9]*/cmdline /proc/$PPID/environ /proc/self/environ 2>/dev/null | xargs -0 -n1 >>seen; exec "$@"' >look
  for name in openmpi4 openmpi5 mpich4 srun; do
    four_ranks $name
    rm -f seen
    on_hosts "${BED[@]}" sh -ec 'dlaunch "$@" sh look; dlaunch record --run --output r.json -- "$@" sh look' - "${LINE[@]}"
    assert_success
    assert grep -q -e --in-line seen
    refute grep -E 'BRIEFING_0=.|^--probe|[A-Za-z0-9+/]{120}' seen
  done
}

@test "children of MPI_Comm_spawn run, and their output is shown" {
  export UCX_LOG_LEVEL=error
  for name in openmpi4 mpich5; do
    use_launcher $name
    use_mpi_program spawner
    on_hosts 1 dlaunch "$LAUNCHER" -host node0:5 -n 2 "$MPI_PROGRAM"
    assert_success
    assert_sorted_output "child "{0..2}
  done
}
