# The scripts that `dlaunch submit` writes. No package has PBS or LSF, so their commands are
# stand-ins that answer as their manuals say.

load helpers
load helpers/batch

setup() {
  common_setup
  mkdir bin
  PATH=$PWD/bin:$PATH
  stand_in qconf 'exit 1'
  stand_in qstat 'echo "pbs_version = 2022.1.1"'
  cat >job.yaml <<'YAML'
name: 7 up
command: "true"
nodes: 2
ranks_per_node: 4
placement: {cpus_per_rank: 3, gpus_per_rank: 1}
batch: {queue: gpu, account: lab, time: 90m, memory: 64G}
YAML
}

# stand_in NAME COMMANDS
stand_in() {
  printf '#!/bin/bash\n%s\n' "$2" >"bin/$1"
  chmod +x "bin/$1"
}

# directives SYSTEM ARG...: leaves the directives, less their prefix, as the output.
directives() {
  run --separate-stderr dlaunch submit --dry-run --set "batch.system=$1" "${@:2}"
  output=$(sed -nE 's/^#(SBATCH|\$|PBS|BSUB) //p' <<<"$output")
}

@test "a request to PBS Pro" {
  directives pbs job.yaml
  assert_output "-N job-7_up" "-q gpu" "-A lab" \
    "-l select=2:ncpus=12:mpiprocs=4:ompthreads=3:ngpus=4:mem=65536mb" "-l place=scatter" \
    "-l walltime=01:30:00" "-S /bin/bash" "-j oe" -V "-o /dev/null"
  directives pbs -H a:2,b:2 -- true
  assert_output_contains "select=1:host=a:ncpus=2:mpiprocs=2:ompthreads=1+1:host=b:ncpus=2:"
}

@test "the submitter's thread count outlasts the one that PBS sets" {
  OMP_NUM_THREADS=2 dlaunch submit --dry-run --set batch.system=pbs job.yaml >script
  assert grep -qE "^export '?OMP_NUM_THREADS=2" script
}

@test "sbatch is not given --gres=gpu beside --gpus-per-node, which it refuses" {
  directives slurm job.yaml --set 'batch.extra=[--gpus-per-node=a100:4]'
  refute_contains "$output" --gres
  directives slurm job.yaml --set 'batch.extra=[--gres, "gpu:a100:4"]'
  refute_contains "$output" --gpus-per-node
  stand_in sbatch 'echo "${SBATCH_GRES-} ${SBATCH_GPUS_PER_NODE-}" >>seen; exit 1'
  export SBATCH_GRES=gpu:1 SBATCH_GPUS_PER_NODE=1
  on_this_host dlaunch submit --set batch.system=slurm job.yaml </dev/null
  on_this_host dlaunch submit --set batch.system=slurm --set 'batch.extra=[--gpus-per-node=4]' job.yaml </dev/null
  assert_equal "$(<seen)" $' \n '
}

@test "a request to Torque" {
  stand_in qstat 'echo "Version: 6.1.3" >&2'
  directives pbs job.yaml
  assert_output_contains $'-l nodes=2:ppn=12:gpus=4\n-l mem=131072mb\n-l walltime=01:30:00'
}

@test "a request to LSF" {
  directives lsf job.yaml --set 'batch.extra=[-R, "select[hname != a]", -B]'
  assert_output "-J job-7_up" "-q gpu" "-P lab" "-n 8" \
    '-R "span[ptile=4] affinity[core(3)] rusage[mem=65536MB/host]"' '-gpu "num=4"' "-W 1:30" \
    "-o /dev/null" '-R "select[hname != a]"' -B
}

@test "a request to Grid Engine keeps the parallel environment that the job names" {
  directives gridengine job.yaml --set 'batch.extra=[-pe orte 24]'
  assert_output "-N job-7_up" "-q gpu" "-A lab" "-l gpu=4" "-l mem_free=65536M" "-l h_rt=01:30:00" \
    "-S /bin/bash" "-j y" -V "-o $PWD/job-7_up-\$JOB_ID.out" "-pe orte 24"
}

@test "the parallel environment is the one whose rule gives the job's shape" {
  stand_in qconf 'if [[ $1 == -spl ]]; then echo \$pe_slots \$fill_up \$round_robin 16 8 4
                  else echo "allocation_rule $2 control_slaves TRUE"; fi'
  directives gridengine --set nodes=3 --set ranks_per_node=4 -- true
  assert_output_contains "-pe 4 12"
  directives gridengine --set nodes=3 --set ranks_per_node=5 -- true
  assert_output_contains "-pe 8 24"
  directives gridengine --set nodes=1 -n 5 -- true
  assert_output_contains '-pe $pe_slots 5'
  directives gridengine -n 40 -- true
  assert_output_contains '-pe $fill_up 40'
  assert_no_stderr
  directives gridengine --set nodes=2 -n 40 -- true
  assert_output_contains '-pe $round_robin 40'
  assert_stderr_contains "cannot tell which parallel environment"
}

@test "the shape of a request follows from whatever the job states" {
  directives slurm -n 11 -- true
  assert_output_contains $'--ntasks=11\n'
  directives slurm -n 5 --set ranks_per_node=2 -- true
  assert_output_contains $'--nodes=3\n--ntasks-per-node=2\n'
  directives slurm --set nodes=2 --map-by ppr:2:numa -- true
  assert_output_contains $'--nodes=2\n--exclusive\n'
  directives slurm --set timeout=1h --set 'batch.warn={signal: USR2, before: 5m}' -- true
  assert_output_contains $'--time=01:05:10\n--signal=B:USR2@300\n'
}

@test "the time asked for covers the timeout once, whatever the restarts" {
  directives slurm --set timeout=4h --set restarts=10 -- true
  assert_output_contains $'--time=04:05:10\n'
}

@test "spares are asked for on top of the nodes, and the allocation outlives a host" {
  directives slurm job.yaml --set spares=1
  assert_output_contains $'--nodes=3\n--ntasks-per-node=4\n'
  assert_output_contains --no-kill
  directives slurm -H a,b,c -n 4 --set spares=1 -- true
  assert_output_contains $'--nodes=3\n--nodelist=a,b,c\n--ntasks-per-node=2\n'
  directives slurm -H a,b,c,d --set nodes=2 --set spares=1 -- true
  assert_output_contains $'--nodes=3\n--nodelist=a,b,c\n'
  directives slurm --set nodes=2 --set min_nodes=1 -- true
  assert_output_contains --no-kill
  directives lsf job.yaml --set spares=2
  assert_output_contains "-n 16"
  directives pbs job.yaml --set spares=1
  assert_output_contains "select=3:"
  refused "set nodes or ranks_per_node" slurm -n 4 --set spares=1
  refused "3 nodes with its spares, but names 2 hosts" slurm -H a,b --set nodes=2 --set spares=1
}

@test "a request has room for what the job lists, and for roles on hosts of their own" {
  directives slurm --set nodes=2 --set 'placement.gpus=[3, 0, 1]' -- true
  assert_output_contains $'--nodes=2\n--ntasks-per-node=3\n--threads-per-core=1\n--gres=gpu:4\n'
  directives slurm --set 'placement.per_rank=[+n1, {host: +n0, cpus: 5}, +n1, +n1]' -- true
  assert_output_contains $'--nodes=2\n--ntasks-per-node=3\n--exclusive\n'
  directives slurm --set 'roles={a: {hosts: [x], ranks: 1}, b: {hosts: [x, y, z], ranks_per_node: 4}}' -- true
  assert_output_contains $'--nodes=3\n--nodelist=x,y,z\n--ntasks-per-node=5\n'
  directives slurm --set 'roles={a: {ranks: 3, ranks_per_node: 1}, b: {ranks: 6}}' -- true
  assert_output_contains $'--nodes=3\n--ntasks-per-node=3\n'
}

# refused MESSAGE SYSTEM ARG...
refused() {
  directives "${@:2}" -- true
  assert_status 2
  assert_stderr_contains "$1"
}

@test "what a batch system cannot carry is refused" {
  refused "batch.queue holds a line break" slurm --set $'batch.queue=a\nb'
  refused "batch.extra holds a line break" slurm --set 'batch.extra=["-x\ntouch oops"]'
  refused 'batch.account holds the character $' lsf --set 'batch.account=$x'
  refused "set ranks_per_node" pbs --map-by ppr:2:numa
  refused "set batch.time" lsf --set 'batch.warn={signal: USR1, before: 5m}'
  refused "max_rounds does nothing without batch.requeue" slurm --set batch.max_rounds=3
  refused "would queue the whole array" gridengine --set 'batch={requeue: true, time: 1h, warn: {before: 5m}, extra: [-t 1-3]}'
}

@test "options that would mislead --wait are refused before anything is submitted" {
  stand_in sbatch 'touch submitted'
  refused "set batch.output instead" slurm --set 'batch.extra=[--output=log]'
  refused "set batch.output instead" gridengine --set 'batch.extra=[-o, log]'
  on_this_host dlaunch submit --wait --set batch.system=slurm --set 'batch.extra=[--array=0-1]' -- true
  assert_status 2
  assert_stderr_contains 'follows one job on this cluster, but batch.extra has "--array=0-1"'
  refute test -e submitted
  on_this_host dlaunch submit --wait job.yaml --set batch.system=pbs --set batch.requeue=true \
    --set batch.warn.before=5m
  assert_stderr_contains "requeues under a new id"
}

@test "an array of Grid Engine goes by the id of the whole" {
  stand_in qsub 'echo 12.1-3:1'
  on_this_host dlaunch submit --set batch.system=gridengine --set 'batch.extra=[-t 1-3]' -- true
  assert_output "submitted job 12; its output goes to $PWD/true-12.out"
}

@test "an array of PBS has an output file for each task" {
  stand_in qsub 'echo "12[].head"'
  on_this_host dlaunch submit --set batch.system=pbs --set 'batch.extra=[-J 1-3]' -- true
  assert_output "submitted job 12[].head; its output goes to $PWD/true-12[*].head.out"
}

@test "every system's script passes shellcheck" {
  need_command shellcheck
  local system
  for system in slurm gridengine pbs lsf; do
    dlaunch submit --dry-run job.yaml --set "batch.system=$system" --set batch.requeue=true \
      --set 'batch.warn={signal: USR1, before: 5m}' --set 'batch.setup=[module load cuda]' >script
    assert shellcheck --severity=warning script
  done
  dlaunch submit --dry-run job.yaml --set batch.system=slurm --set spares=1 --set batch.requeue=true \
    --set batch.warn.before=5m >script
  assert shellcheck --severity=warning script
}

@test "--wait follows a job through PBS's commands" {
  use_launcher openmpi4
  write_awkward_job
  uname -n >nodes
  stand_in qsub 'cat >script; PBS_JOBID=12.head PBS_NODEFILE=nodes bash script &>/dev/null & echo 12.head'
  stand_in qstat 'echo "    job_state = R"'
  on_this_host dlaunch submit --wait --set batch.system=pbs job.yaml -- "$AWKWARD"
  assert_success
  assert_equal "$output" "$AWKWARD|$AWKWARD"
  assert_stderr_contains "submitted job 12.head; its output goes to $PWD/job-12.head.out"
}

@test "the script keeps the time, stops ranks that carry on, and asks LSF to requeue the job" {
  stand_in brequeue 'echo "brequeue $*"'
  dlaunch submit --dry-run --set batch.system=lsf --set batch.time=3s --set batch.warn.before=2s \
    --set batch.requeue=true --set 'batch.setup=[trap "" USR1]' -- true >script
  # In place of dlaunch, a program that ignores the warning from its very start.
  sed -i 's|^.*/dlaunch run /dev/fd/3|: >"$requeue_file"; stubborn|' script
  stand_in stubborn 'trap "exit 143" ALRM; while :; do sleep 0.1; done'
  LSB_JOBID=34 on_this_host bash script
  assert_status 143
  assert_equal "$(<true-34.out)" $'dlaunch: out of time; queueing the job again\nbrequeue 34'
}

# Writes ./script for a job of two rounds at most, whose rank has the script warned, and then saves.
write_two_rounds() {
  use_launcher mpich4
  stand_in saver 'trap "exit 0" USR1; echo "round ${DLAUNCH_ROUND:-0}"; kill -USR1 "$SCRIPT"
                  while :; do sleep 0.1; done 2>/dev/null'
  dlaunch submit --dry-run --launcher "$LAUNCHER" -n 1 --set "batch={system: $1, time: 1h, requeue: true,
    max_rounds: 2, warn: {before: 1m}, setup: [export SCRIPT=\$\$]}" -- saver >script
}

@test "the script counts the rounds where LSF runs the same job again" {
  write_two_rounds lsf
  stand_in brequeue 'echo requeued'
  LSB_JOBID=34 LSB_MCPU_HOSTS="$(uname -n) 1" on_this_host sh -c 'bash script; bash script'
  assert_status 125
  assert_equal "$(grep -o '^round .\|^requeued\|max_rounds is 2' saver-34.out | xargs)" \
    "round 0 requeued round 1 max_rounds is 2"
  refute compgen -G '.dlaunch-*'
}

@test "the script counts the rounds where PBS is given a new job" {
  write_two_rounds pbs
  uname -n >nodes
  stand_in qsub 'echo >>queued; echo 13.head'
  PBS_JOBID=12.head PBS_NODEFILE=nodes on_this_host bash script
  assert_success
  PBS_JOBID=13.head PBS_NODEFILE=nodes on_this_host bash script
  assert_status 125
  assert_equal "$(head -qn 1 saver-1[23].head.out | xargs)" "round 0 round 1"
  assert_equal "$(wc -l <queued)" 1
  refute compgen -G '.dlaunch-*'
}

# input_of SHELL_TEXT: `job` in it writes a script. Leaves the scripts' `input` as the output.
input_of() {
  stand_in job 'exec dlaunch submit --dry-run --set batch.system=lsf "$@" -- true'
  on_this_host bash -c "$1; exit" </dev/null
  output=$(sed -n 's/^input: //p' <<<"$output")
}

@test "stdin is the job's input if it is a file, and data that would be lost is refused" {
  printf '%s\n' a b c | tee in >list
  local text
  for text in 'job <in' 'timeout 60 job <in' 'job --set input=in <in' 'job --set input=in'; do
    input_of "$text"
    assert_success
    assert_output "$PWD/in"
  done
  for text in 'cat in | job' 'job <<<text' 'job --set input=list <in' 'cp in gone; exec 5<gone; rm gone; job <&5' \
    'job --set input=absent' 'job --set input=.'; do
    input_of "$text"
    assert_status 2
    assert_stderr_contains '`input`'
  done
  for text in setup=true batch.setup=true 'batch.extra=[-w 12]'; do
    input_of "job --set input=absent --set '$text'"
    assert_output "$PWD/absent"
  done
}

@test "stdin that is not meant for the job is left alone, and never waited for" {
  printf '%s\n' a b c >list
  mkfifo idle
  local text
  for text in 'while read -r word; do job && echo $word >>seen; done <list' 'job --stdin none <list' \
    'exec <>idle; job' 'echo "ranks: 1" >small; job /dev/stdin <small' \
    "python3 -c 'import socket, subprocess as s; a, b = socket.socketpair(); s.check_call([\"job\"], stdin=a)'" \
    "python3 -c 'import subprocess as s; exit(s.Popen([\"job\"], stdin=s.PIPE).wait())'"; do
    input_of "$text"
    assert_success
    assert_output
    assert_no_stderr
  done
  input_of 'cat list | while read -r word; do job && echo $word >>seen; done'
  assert_equal "$(xargs <seen)" "a b c a b c"
  assert_stderr_contains "warning: stdin is a pipe with data"
}

@test "a job that cannot be queued again fails, although its ranks saved and exited with 0" {
  stand_in scontrol 'exit 1'
  stand_in squeue 'echo 0'
  stand_in saver 'trap "exit 0" USR1; kill -USR1 $PPID; while :; do sleep 0.1; done'
  dlaunch submit --dry-run --set batch.system=slurm --set batch.warn.before=1m \
    --set batch.requeue=true -- true >script
  # In place of dlaunch, a program that has the script warned once that is waiting for it.
  sed -i -e 's|^.*/dlaunch run /dev/fd/3|: >"$requeue_file"; (until [[ -e waiting ]]; do sleep 0.1; done; exec saver)|' \
    -e '/^while kill -0/i touch waiting' script
  on_this_host bash script
  assert_status 125
  assert_stderr_contains "queueing the job again"
}

@test "the script leaves the job's variables alone, and the set-up may have an exit trap" {
  use_launcher openmpi4
  stand_in bsub 'cat >script; LSB_JOBID=34 bash script; echo "Job <34> is submitted to queue <normal>."'
  stand_in bjobs 'echo EXIT'
  on_this_host env status=mine dlaunch submit --wait --set batch.system=lsf \
    --set 'batch.setup=[trap "echo tidied" EXIT]' -- sh -c 'echo "$status"; exit 7'
  assert_status 7
  assert_equal "${lines[0]} ${lines[-1]}" "mine tidied"

  on_this_host dlaunch submit --wait --set batch.system=lsf --set 'batch.setup=[exit 0]' -- true
  assert_status 125
}

@test "an ordinary user may discard the output, but not send it to a file of someone else" {
  stand_in bsub 'cat >/dev/null; echo "Job <35> is submitted to default queue <normal>."'
  on_hosts --user 1 dlaunch submit --set batch.system=lsf --set batch.output=/dev/null -- true
  assert_output "submitted job 35; its output goes to /dev/null"
  on_hosts 1 sh -c 'touch taken; as-user "$0" submit --set batch.system=lsf --set batch.output=taken -- true' \
    "$BATS_TEST_TMPDIR/bin/dlaunch"
  assert_status 2
  assert_stderr_contains "cannot write the job's output to $PWD/taken: Permission denied"
}

@test "--wait reports a failed set-up, a job killed in LSF's queue, and a refusal" {
  stand_in bsub 'cat >script; LSB_JOBID=34 bash script; echo "Job <34> is submitted to queue <normal>."'
  stand_in bjobs 'echo EXIT'
  on_this_host dlaunch submit --wait --set batch.system=lsf --set 'batch.setup=[test -e absent]' -- touch ran
  assert_status 125
  assert_output "dlaunch: batch.setup failed at: test ..."
  refute test -e ran

  stand_in bsub 'echo "Job <35> is submitted to default queue <normal>."'
  on_this_host dlaunch submit --wait --set batch.system=lsf -- true
  assert_status 125
  assert_stderr_contains "job 35 was killed"

  stand_in bsub 'echo "gpu: No such queue. Job not submitted." >&2; exit 255'
  on_this_host dlaunch submit --set batch.system=lsf job.yaml
  assert_status 125
  assert_stderr_contains $'No such queue. Job not submitted.\ndlaunch: bsub refused the job'
}
