# The keys input and output.file do what `<in >out` does on a launcher's command line.

load helpers

setup() {
  common_setup
  use_launcher mpich4
  DLAUNCH=(dlaunch --launcher "$LAUNCHER" --oversubscribe)
}

@test "input and output.file are found beside the job file, and stderr stays where it was" {
  mkdir case
  printf 'one\r\ntwo' >case/in
  echo "an older and much longer result" >case/out
  echo '{command: "cat; echo note >&2", ranks: 2, input: in, output: {file: out}}' >case/job.yaml
  on_this_host "${DLAUNCH[@]}" case/job.yaml <<<"not this"
  assert_success
  assert_output
  assert_equal "$stderr" $'note\nnote'
  assert cmp case/in case/out
}

@test "output.file keeps every rank's lines, from every try, and each try reads the input anew" {
  echo word >in
  on_this_host "${DLAUNCH[@]}" -n 2 --stdin all --set input=in --set output.file=out \
    --set restarts=1 -- sh -c 'echo "$DLAUNCH_RESTART_COUNT $RANK $(cat)"; touch "said.$RANK"
      until [ -e said.0 ] && [ -e said.1 ]; do sleep 0.02; done; [ "$DLAUNCH_RESTART_COUNT" = 1 ]'
  assert_success
  assert_equal "$(sort out | xargs)" "0 0 word 0 1 word 1 0 word 1 1 word"
}

@test "a job that cannot start, or is only shown, leaves the earlier output alone" {
  echo precious >out
  on_this_host "${DLAUNCH[@]}" -n 1 --set output.file=out -- no-such-program
  assert_status 127
  on_this_host "${DLAUNCH[@]}" -n 1 --set output.file=out --dry-run -- true
  assert_output_contains dlaunch-shim
  on_this_host "${DLAUNCH[@]}" -n 1 --set input=missing --set output.file=out -- cat
  assert_status 2
  assert_stderr_contains "cannot open input $PWD/missing: No such file"
  assert_equal "$(<out)" precious
}

@test "output.file never empties the job's input or the job file" {
  echo precious >in
  on_this_host "${DLAUNCH[@]}" -n 1 --set input=in --set output.file=./in -- cat
  assert_status 2
  on_this_host "${DLAUNCH[@]}" -n 1 --set output.file=in -- cat <in
  assert_status 2
  assert_equal "$(<in)" precious
  echo '{command: "true", output: {file: job.yaml}}' | tee job.yaml >copy
  on_this_host "${DLAUNCH[@]}" job.yaml
  assert_status 2
  assert cmp job.yaml copy
}

@test "output.file never empties another file that the job needs, in a run or from the queue" {
  local case
  echo localhost >hosts
  echo "rank 0=localhost slot=0" >rankfile
  echo '{command: "true"}' >job.yaml
  printf '#!/bin/sh\n' >program && chmod +x program
  on_this_host "${DLAUNCH[@]}" -n 1 --record layout -- true
  for case in '--layout layout -- true:layout' '--layout rankfile -- true:rankfile' \
    '--hostfile hosts -- true:hosts' '-- ./program:program' job.yaml:job.yaml; do
    local words=()
    read -ra words <<<"--set batch.system=slurm --set output.file=${case#*:} ${case%:*}"
    on_this_host dlaunch "${words[@]}"
    assert_stderr_contains "output.file would empty $PWD/${case#*:}"
    on_this_host dlaunch submit --dry-run "${words[@]}" </dev/null
    assert_stderr_contains "output.file would empty $PWD/${case#*:}"
    assert test -s "${case#*:}"
  done
}

@test "output.file gets its folder, and submit says at once what is wrong with its path" {
  local submit=(dlaunch submit --dry-run --set batch.system=slurm)
  on_this_host "${submit[@]}" --set output.file=new/deep/out -- true </dev/null
  assert_success
  on_this_host "${DLAUNCH[@]}" -n 1 --set output.file=new/deep/out -- echo kept
  assert_equal "$(<new/deep/out)" kept
  on_this_host "${submit[@]}" --set output.file=new/deep/out/below -- true </dev/null
  assert_status 2
  on_this_host "${submit[@]}" --set output.file=new -- true </dev/null
  assert_status 2
  on_this_host "${submit[@]}" --set 'output.file=o.${SLURM_JOB_ID}.%j' -- true </dev/null
  assert_stderr_contains "in output.file are not expanded"
}

@test "a command in which several ranks would overwrite one file is refused, and the file is kept" {
  echo precious >out
  echo '{command: printenv RANK >out, ranks: 2}' >job.yaml
  on_this_host "${DLAUNCH[@]}" job.yaml
  assert_status 2
  assert_stderr_contains "2 ranks would each write out from its start"
  assert_stderr_contains "set output.file: out"
  on_this_host "${DLAUNCH[@]}" -n 2 -- sh -c 'printenv RANK | tee out'
  assert_status 2
  assert_equal "$(<out)" precious
  on_this_host "${DLAUNCH[@]}" job.yaml -n 1
  assert_success
  assert_equal "$(<out)" 0
}

@test "a command that may well overwrite a file runs, with one warning" {
  local command
  touch e.sh
  for command in 'nproc >out; uname' 'uname 2>out; uname' 'source ./e.sh; uname >out'; do
    on_this_host "${DLAUNCH[@]}" -n 2 --set restarts=1 --set "command=$command; exit 7"
    assert_status 7
    assert_equal "$(grep -c 'warning: 2 ranks may each write out' <<<"$stderr")" 1
  done
}

@test "ranks may each write a file of their own, or append to one" {
  echo '{command: "printenv RANK >$OWN; (flock 9; printenv RANK >>all) 9>lock", ranks: 2,
         env: {OWN: "out.${RANK}"}}' >job.yaml
  on_this_host "${DLAUNCH[@]}" job.yaml
  assert_success
  assert_no_stderr
  assert_equal "$(cat out.0 out.1 | xargs), $(sort all | xargs)" "0 1, 0 1"
}

@test "submit refuses, before the wait in the queue, what would overwrite output" {
  echo '{command: printenv RANK >out, nodes: 2, batch: {system: slurm}}' >job.yaml
  on_this_host dlaunch submit --dry-run job.yaml </dev/null
  assert_status 2
  assert_stderr_contains "2 ranks would each write out from its start"
  echo '{command: "true", output: {file: out}, batch: {system: slurm, extra: [--array=0-1]}}' >job.yaml
  on_this_host dlaunch submit --dry-run job.yaml </dev/null
  assert_status 2
  assert_stderr_contains "each task of the array would empty output.file"
}
