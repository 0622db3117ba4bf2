# dlaunch export: the line is run by the real launcher, and the ranks say where they are.

load helpers

setup() {
  common_setup
  pretend_hardware "package:2 core:2 pu:2(indexes=0,4,1,5,2,6,3,7)"
  export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
  cat >report <<SCRIPT
#!/bin/sh
export RANK=\${OMPI_COMM_WORLD_RANK:-\${PMI_RANK:-\$SLURM_PROCID}}
echo "\$("$ROOT/tests/testbed/where-am-i") \${OMP_NUM_THREADS:--} \${CUDA_VISIBLE_DEVICES:--}" "\$@" >>seen
SCRIPT
  chmod +x report
}

# run_exported FILE ARGUMENT...: leaves the line in $line, and what ./report wrote in $output.
run_exported() {
  local target=${LAUNCHER_NAME/mpich?/mpich} bed=(3)
  if [[ $target == srun ]]; then bed=(--with slurm 3); fi
  on_this_host dlaunch export --to "$target" --dir "made here" "$@"
  assert_success
  line=$output
  refute_contains "$line" dlaunch
  rm -f seen
  # Open MPI 5 sometimes never returns after ranks that exit at once.
  on_hosts "${bed[@]}" sh -c "timeout -k 1 20 $LAUNCHER ${line#* }; cat seen"
}

# exports LAUNCHER OPTION: the first job is bound by that option, and the layout by taskset.
exports() {
  use_launcher "$1"
  echo '{command: ./report, hosts: [node1:2, node0:2], placement: {map_by: node, bind_to: core}}' >job.yaml
  run_exported job.yaml --topology "$HWLOC_SYNTHETIC"
  assert_contains "$line" "$2"
  assert_sorted_output "0 node1 0,4 1 -" "1 node0 0,4 1 -" "2 node1 1,5 1 -" "3 node0 1,5 1 -"

  cat >irregular.json <<'LAYOUT'
{"format": "dlaunch-layout", "version": 1, "ranks": [
 {"rank": 0, "host": "node1", "pus": "6-7", "cpus": "3,7", "threads": 2, "visible_gpus": [1, 0]},
 {"rank": 1, "host": "node0", "pus": "1", "cpus": "4", "threads": null, "visible_gpus": null},
 {"rank": 2, "host": "node0", "pus": null, "cpus": "0-7", "threads": 4, "visible_gpus": [2]},
 {"rank": 3, "host": "node1", "pus": "6-7", "cpus": "3,7", "threads": 2, "visible_gpus": [1, 0]}]}
LAYOUT
  run_exported irregular.json -- ./report "a 'b' \$c"
  assert_contains "$line" taskset
  assert_sorted_output "0 node1 3,7 2 1,0 a 'b' \$c" "1 node0 4 - - a 'b' \$c" \
    "2 node0 0-7 4 2 a 'b' \$c" "3 node1 3,7 2 1,0 a 'b' \$c"
}

@test "to Open MPI 4" { exports openmpi4 "--rankfile 'made here/job.openmpi4.rankfile'"; }
@test "to Open MPI 5" { exports openmpi5 "rankfile:file=made here/job.openmpi5.rankfile"; }
@test "to Hydra" { exports mpich5 "-bind-to user:0+4,1+5"; }
@test "to Intel MPI" { exports intelmpi "I_MPI_PIN_DOMAIN=[0x11,0x22]"; }
@test "to srun" { exports srun "taskset -c 0,4"; }

@test "srun's line works in part of an allocation" {
  use_launcher srun
  echo '{command: ./report, hosts: [node2:1, node0:2], placement: {bind_to: core}}' >job.yaml
  dlaunch export job.yaml --to srun --topology "$HWLOC_SYNTHETIC" >line 2>warning
  assert grep -q "allocation of whole hosts" warning
  on_hosts --with slurm 3 salloc --quiet -N3 --exclusive sh -ec '. ./line; cat seen'
  assert_sorted_output "0 node2 0,4 1 -" "1 node0 0,4 1 -" "2 node0 2,6 1 -"
}

@test "roles keep their commands, variables and folders" {
  use_launcher mpich5
  mkdir below
  cat >job.yaml <<'JOB'
hosts: [node0:3]
placement: {bind_to: core}
env: {WHO: all}
roles:
  first: {ranks: 1, command: [./report, one], env: {OMP_NUM_THREADS: 3}}
  second: {ranks: 2, command: 'cd .. && ./report $WHO "${OLDPWD##*/}"', workdir: below, env: {WHO: "${WHO}-of-us"}}
JOB
  run_exported job.yaml --topology "$HWLOC_SYNTHETIC"
  assert_sorted_output "0 node0 0,4 3 - one" "1 node0 1,5 1 - all-of-us below" "2 node0 2,6 1 - all-of-us below"
}

@test "a layout without the system's CPU numbers is completed on the hosts, and its line can be recorded" {
  use_launcher mpich5
  echo '{"format": "dlaunch-layout", "version": 1, "ranks": [{"rank": 0, "host": "a", "pus": "1"},
    {"rank": 1, "host": "b", "pus": "2-3"}]}' >bare.json
  # shellcheck disable=SC2016
  PATH=${LAUNCHER%/*}:$PATH on_hosts 2 sh -ec 'line=$(dlaunch export bare.json --to mpich --hosts node1,node0)
    eval "dlaunch record --output again.json -- $line app"'
  assert_success
  assert dlaunch diff bare.json again.json
  assert_equal "$(jq -r '.ranks[] | "\(.host) \(.cpus)"' again.json)" $'node1 4\nnode0 1,5'
}

@test "the line stays short for many ranks, and Open MPI is not trusted to number a cgroup's CPUs" {
  dlaunch plan -H "n[1-4096]:4" --map-by node --topology "$HWLOC_SYNTHETIC" --format json >wide.json
  on_this_host dlaunch export wide.json --to srun
  assert_success
  assert test "${#output}" -lt 400
  sed 's/}/, "restricted": true}/' wide.json | sed '$s/.*/]}/' >restricted.json
  on_this_host dlaunch export restricted.json --to openmpi4
  assert_output_contains "taskset -c 0,4"
}

# refused TEXT ARGUMENT...
refused() {
  on_this_host dlaunch export --dir made --topology "$HWLOC_SYNTHETIC" "${@:2}"
  assert_status 2
  assert_output
  assert_stderr_contains "$1"
  refute test -e made
}

@test "what cannot be expressed is refused by name, and leaves no file" {
  echo '{command: app, placement: {bind_memory: true}}' >memory.yaml
  refused placement.bind_memory memory.yaml --to mpich
  # shellcheck disable=SC2016
  echo '{command: app, env: {LOG: "log-${RANK}"}}' >identity.yaml
  refused RANK identity.yaml --to mpich
  echo '{command: app, container: {image: /x.sif}}' >image.yaml
  refused container image.yaml --to srun
  refused 'argument ":"' image.yaml --to openmpi4 -- app : other
  refused "openmpi4, openmpi5, mpich, intelmpi, srun" image.yaml --to lam
  echo '{"format": "dlaunch-layout", "version": 1, "ranks": [{"rank": 1}]}' >damaged.json
  refused "damaged.json:1: rank 0 should come here" damaged.json --to mpich
}

@test "no key is dropped silently" {
  echo '{command: app, host_cleanup: cp a b}' >cleanup.yaml
  refused host_cleanup cleanup.yaml --to mpich
  echo '{command: app, stdin: all}' >stdin.yaml
  refused stdin stdin.yaml --to mpich
  echo '{command: app, env: {A: b}, timeout: 1h, limits: {stack: unlimited}, health_check: "true",
    output: {buffering: block, file: out}, placement: {map_by: node},
    batch: {time: 2h, requeue: true, max_rounds: 3}}' >job.yaml
  on_this_host dlaunch export job.yaml --to mpich --topology "$HWLOC_SYNTHETIC"
  assert_success
  assert_stderr_contains "leaves out the job's timeout, limits.stack, health_check.command, output.buffering, batch.time, "
  assert_matches "$stderr" 'batch.requeue, batch.max_rounds$'
  on_this_host dlaunch export cleanup.yaml --to mpich --topology "$HWLOC_SYNTHETIC" -- other
  assert_success
  assert_stderr_contains "leaves out the job's host_cleanup"
  on_this_host dlaunch export job.yaml --to mpich --topology "$HWLOC_SYNTHETIC" -- other
  assert_matches "$output" ' other$'
  assert_stderr_contains output.file
}

@test "input goes to rank 0 alone, and output.file gets the output" {
  echo question >"it's in"
  echo "{command: cat, hosts: [node0:2], input: it's in, output: {file: seen}}" >job.yaml
  for name in openmpi4 srun; do
    use_launcher $name
    run_exported job.yaml --topology "$HWLOC_SYNTHETIC"
    assert_equal "$(<seen)" question
    assert_output question
  done
}

@test "an export replaces no file, and shares those that are the same" {
  echo '{command: app, hosts: [a:2]}' >job.yaml
  local export=(dlaunch export job.yaml --to openmpi4 --topology "$HWLOC_SYNTHETIC") first
  first=$("${export[@]}")
  cat job.openmpi4.* >before
  on_this_host "${export[@]}" --hosts b:2
  assert_output_contains "--hostfile ./job.openmpi4.2.hostfile --rankfile ./job.openmpi4.2.rankfile"
  assert_equal "$(<job.openmpi4.2.hostfile)" "b slots=2"
  assert_equal "$(cat job.openmpi4.{host,rank}file)" "$(<before)"
  on_this_host "${export[@]}"
  assert_output "$first"
  assert_no_stderr
}

@test "a job that inherits its thread count is given none" {
  use_launcher mpich5
  unset OMP_NUM_THREADS
  echo '{command: ./report, hosts: [node0:1], placement: {bind_to: core, omp_threads: inherit}}' >job.yaml
  run_exported job.yaml --topology "$HWLOC_SYNTHETIC"
  assert_output "0 node0 0,4 - -"
}

# shellcheck disable=SC2016
@test "a command that uses dlaunch's variables is refused, unless it sets them" {
  echo '{command: echo $RANK $LOCAL_RANK, ranks: 2}' >job.yaml
  refused 'the command uses $RANK' job.yaml --to mpich
  refused 'the command uses $MASTER_PORT' job.yaml --to mpich -- bash -ec 'app ${MASTER_PORT:-1}'
  echo '{command: RANK=$PMI_RANK; echo $RANK $RANKING, ranks: 2}' >own.yaml
  on_this_host dlaunch export own.yaml --to mpich --topology "$HWLOC_SYNTHETIC"
  assert_success
}
