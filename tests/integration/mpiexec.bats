# dlaunch where people and tools expect an mpiexec.
# shellcheck disable=SC2016

load helpers
setup() {
  common_setup
  export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
  printf '#!/bin/sh\nprintf "%%s\\n" "$RANK$(printf " [%%s]" "$@")"\n' >words
  chmod +x words
}

# run_here ARGUMENT...: must succeed.
run_here() {
  on_this_host dlaunch --launcher local "$@"
  assert_success
}

# refused MESSAGE ARGUMENT...
refused() {
  on_this_host dlaunch "${@:2}"
  assert_status 2
  assert_output
  assert_stderr_contains "$1"
}

@test "a program needs no --, and every word after it is its own" {
  run_here -n 2 ./words --help -n 7 -- '' job.yaml
  assert_sorted_output {0,1}" [--help] [-n] [7] [--] [] [job.yaml]"
  run_here -np 1 printf '%s\n' -h
  assert_output -h
  run_here -n 1 words here
  assert_output "0 [here]"
  mkdir printf sub && mv words sub
  run_here -n 1 printf 'not the folder\n'
  assert_output "not the folder"
  run_here -n 1 -wdir sub ./words there
  assert_output "0 [there]"
  echo 'env: {A: from-file}' >job.yaml
  run_here --job job.yaml -n 1 printenv A
  assert_output from-file
}

@test "a job file stays one, whatever its name and mode" {
  local name first_line
  for name in job hostname mpirun-job job.yaml; do
    for first_line in '' '#!/usr/bin/env dlaunch' '#!/bin/sh'; do
      printf '%s\n' "$first_line" 'command: echo job' 'output: {tag: false}' >"$name"
      chmod +x "$name"
      run_here "$name" -n 1 -- : ran
      assert_output "job : ran"
    done
  done
  printf 'comand: echo job\n' >job
  refused 'did you mean "command"?' -n 1 ./job
}

@test "what is no program gets a message, and nothing runs" {
  refused 'did you mean "status"?' stat .
  refused "cannot read jbo.yaml" -n 2 jbo.yaml
  refused "cannot read ./wrods" -n 2 ./wrods --help
  refused "every rank would run mpirun" --tag nice mpirun -n 2 ./words
  refused "dlaunch mpiexec -soft" -n 2 -soft 1:2 ./words
  refused "put it first: time dlaunch mpirun" time mpirun -n 2 ./words
  refused "plan takes a job file" plan mpirun -n 2 ./words
  echo 'command: hostname' >job.yaml
  refused "the job has a command already" --job job.yaml ./words
}

@test "the colon form gives each program the MPI_APPNUM and the folder that mpiexec does" {
  local name expected
  mkdir sub
  for name in openmpi4 mpich4; do
    use_launcher $name
    use_mpi_program appnum
    local program=(sh -c 'echo $("$0") $PWD $1' "$MPI_PROGRAM")
    local rest=("${program[@]}" a : -n 2 -wdir "$PWD" "${program[@]}" b : -np 1 "${program[@]}" c)
    OMPI_MCA_rmaps_base_oversubscribe=1 on_this_host "$LAUNCHER" -n 1 -wdir sub "${rest[@]}"
    assert_success
    expected=$(sort <<<"$output")
    assert_contains "$expected" "3 2 $(uname -n) $PWD c"
    on_this_host dlaunch -n 1 -wdir sub "${rest[@]}"
    assert_success
    assert_equal "$(sort <<<"$output")" "$expected"
  done
}

@test "variables and hosts in the colon form" {
  local show=(sh -c 'echo $RANK $ROLE_NAME $A,$B,$C,$D')
  run_here -genv A '${a}' -x B=b -env C=c -n 1 -- "${show[@]}" : -n 1 -x D=d -- "${show[@]}"
  assert_sorted_output '0 app0 ${a},b,c,' '1 app1 ${a},b,,d'
  on_this_host dlaunch plan --topology 'core:4 pu:1' --format json \
    -n 1 -host b ./words : -n 2 -host a ./words
  assert_equal "$(jq -r '.ranks[].host' <<<"$output" | xargs)" "b a a"
  on_this_host dlaunch plan --topology 'core:4 pu:1' --format json \
    -hosts a,b -ppn 2 -n 1 ./words : -n 3 ./words
  assert_equal "$(jq -r '.ranks[].host' <<<"$output" | xargs)" "a a b b"
}

@test "a colon is run as a separator, passed on as asked, or refused" {
  on_this_host dlaunch -n 1 echo --launcher mpirun : -n 1 echo b
  assert_status 2
  assert_stderr_contains "could be meant for mpirun or for dlaunch"
  refused '"./words" has no -n' -- ./words : -n 1 ./words
  refused "--one-program" -n 1 -- tr : x
  refused "--one-program" -n 1 cut -d : -f1
  refused "a program is missing" -n 1 ./words :
  refused "--bind-to applies to the whole job" -n 1 ./words : -n 1 --bind-to core ./words
  refused "only some of the programs" -n 1 ./words : -n 1 -host a ./words
  run_here -n 1 --one-program ./words : -n 1 x
  assert_output "0 [:] [-n] [1] [x]"
  cp words mpirun
  run_here -n 1 -- ./mpirun -n 1 a : -n 1 b
  assert_output "0 [-n] [1] [a] [:] [-n] [1] [b]"
}

@test "several ranks that would each start a script's launcher get a warning" {
  local run=(dlaunch --launcher local --oversubscribe)
  # The scripts end early, since only their text matters.
  printf '%s\n' '#!/bin/sh' 'exit 0' 'time mpirun -np 2 ./heat | tee log' >run.sh
  printf '%s\n' '#!/bin/sh' 'exit 0' '# mpirun ./heat' 'echo srun' 'torchrun train.py' >rank.sh
  chmod +x run.sh rank.sh
  on_this_host "${run[@]}" -n 2 ./run.sh
  assert_success
  assert_stderr_contains "each of the 2 ranks runs ./run.sh, which starts mpirun itself on line 3"
  on_this_host "${run[@]}" -n 2 --set 'command=bash run.sh'
  assert_stderr_contains "put dlaunch in front of mpirun in the script"
  on_this_host "${run[@]}" -n 1 ./run.sh
  assert_no_stderr
  on_this_host "${run[@]}" -n 2 ./rank.sh
  assert_no_stderr
}
