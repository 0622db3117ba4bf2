# dlaunch record and dlaunch-shim --record, beside what the ranks of the bare line say themselves.

load helpers
load helpers/bare

setup() {
  common_setup
  pretend_hardware "package:2 core:4 pu:1"
  export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
}

# recorded FIELD...: a line for each rank of r.json, with its number and those fields.
recorded() {
  local fields
  fields=$(printf ',.%s' "$@")
  jq -r ".ranks[] | [.rank$fields] | map(tostring) | join(\" \")" r.json
}

assert_recorded() { assert_equal "$(recorded host cpus)" "$(printf '%s\n' "$@")"; }

# records_what_it_runs LAUNCHER WORD...: with and without --run, the record is what where-am-i saw.
records_what_it_runs() {
  use_launcher "$1"
  cat >both <<'SCRIPT'
#!/bin/sh -e
dlaunch record --output probed.json -- "$@"
echo -- && dlaunch record --output r.json --run -- "$@"
dlaunch diff --hosts probed.json r.json
SCRIPT
  local bed=(2)
  if [[ $1 == srun ]]; then bed=(--with slurm 2); fi
  SLURM_TEST_BINDING=yes on_hosts "${bed[@]}" sh -e both "$LAUNCHER" "${@:2}"
  assert_success
  assert_equal "${lines[0]}" --
  assert_equal "$(recorded host cpus)" "$(tail -n +2 <<<"$output" | sort -n)"
}

@test "Open MPI 4: a colon form" {
  local program=$ROOT/tests/testbed/where-am-i
  records_what_it_runs openmpi4 --map-by socket --bind-to core -H node1:1 -n 1 "$program" : \
    -H node0:3 -n 3 "$program"
  assert_recorded "0 node1 0" "1 node0 0" "2 node0 4" "3 node0 1"
}

@test "Open MPI 5: a site's default, and a value that is also a program's name" {
  export PRTE_MCA_rmaps_default_mapping_policy=node
  records_what_it_runs openmpi5 --prtemca plm_ssh_agent ssh -H node0:2,node1:2 -n 3 \
    --bind-to core "$ROOT/tests/testbed/where-am-i"
  assert_recorded "0 node0 0" "1 node1 0" "2 node0 1"
}

@test "Hydra: a host list that wraps around" {
  records_what_it_runs mpich5 -launcher ssh -hosts node1,node0 -ppn 1 -bind-to user:1,0 -n 4 where-am-i
  assert_recorded "0 node1 1" "1 node0 1" "2 node1 0" "3 node0 0"
}

@test "Hydra: with -pmi-port, which does not tell the ranks how many they are" {
  use_launcher mpich4
  on_hosts 2 dlaunch record --output r.json -- "$LAUNCHER" -pmi-port -hosts node0,node1 -n 3 app
  assert_success
  assert_recorded "0 node0 0-7" "1 node1 0-7" "2 node0 0-7"
}

@test "Intel MPI: pinning by variables" {
  records_what_it_runs intelmpi -genv I_MPI_PIN_PROCESSOR_LIST 1,0 -hosts node0,node1 -ppn 2 -n 3 where-am-i
}

@test "srun: masks, and a job that is named like a program" {
  # shellcheck disable=SC2016
  records_what_it_runs srun -J test -N2 -n4 -m cyclic -c4 --cpu-bind=mask_cpu:0x3,0xc0 \
    sh -c 'RANK=$SLURM_PROCID where-am-i'
  assert_recorded "0 node0 0-1" "1 node1 0-1" "2 node0 6-7" "3 node1 6-7"
}

@test "srun: a heterogeneous job, GPUs, and output that goes elsewhere" {
  use_launcher srun
  on_hosts --with slurm 2 dlaunch record --output r.json -- \
    srun -o log -w node0 -n2 --gpus-per-task=2 absent : -w node1 -n1 absent
  assert_success
  assert_equal "$(recorded host visible_gpus)" $'0 node0 [0,1]\n1 node0 [2,3]\n2 node1 null'
}

@test "threads and visible GPUs are recorded, and diff reports them where both files have them" {
  use_launcher mpich5
  export HWLOC_COMPONENTS=xml,stop HWLOC_XMLFILE=$ROOT/config/examples/machines/four-gpus.xml
  pretend_hardware "package:2 core:6 pu:2"
  on_this_host dlaunch record --output r.json -- OMP_NUM_THREADS=4,2 "$LAUNCHER" \
    -n 1 -env CUDA_VISIBLE_DEVICES 3,1 app : -n 1 env CUDA_VISIBLE_DEVICES= OMP_NUM_THREADS= true
  assert_success
  assert_equal "$(recorded threads visible_gpus gpus)" $'0 4 [3,1] [1,3]\n1 null [] []'
  jq '.ranks[0].threads = 2 | .ranks[1].visible_gpus = null' r.json >other.json
  on_this_host dlaunch diff r.json other.json
  assert_status 1
  assert_output "2 of 2 ranks differ: 1 in threads, 1 in visible_gpus" \
    "  rank 0:  threads 4 -> 2" "  rank 1:  visible_gpus none -> all"
  jq 'del(.ranks[].threads, .ranks[].visible_gpus)' other.json >plain.json
  on_this_host dlaunch diff r.json plain.json
  assert_success

  on_this_host dlaunch record --output r.json -- CUDA_VISIBLE_DEVICES=MIG-1234 "$LAUNCHER" -n 1 app
  assert_stderr_contains "CUDA_VISIBLE_DEVICES=MIG-1234, which names no whole GPUs"
}

@test "a rank that has the whole machine equals one that is planned onto all of it" {
  use_launcher mpich5
  on_this_host dlaunch record --output r.json -- "$LAUNCHER" -n 1 app
  assert_equal "$(recorded pus cpus)" "0 null 0-7"
  dlaunch plan -n 1 --topology "$HWLOC_SYNTHETIC" --format json >planned.json
  assert dlaunch diff r.json planned.json
}

@test "wrappers run before the probe, or are warned of" {
  use_launcher mpich5
  printf '#!/bin/sh\nexec taskset -c 5 "$@"\n' >bind && chmod +x bind
  on_this_host dlaunch record --output r.json -- "$LAUNCHER" -n 1 taskset -c 2 touch ran : -n 1 ./bind touch ran
  assert_stderr_contains './bind has "taskset -c" in it'
  assert_equal "$(recorded cpus)" $'0 2\n1 0-7'
  on_this_host dlaunch record --output r.json --program touch -- "$LAUNCHER" -n 1 ./bind touch ran
  assert_no_stderr
  assert_equal "$(recorded cpus)" "0 5"
  refute test -e ran
}

@test "options that dlaunch does not know pass through, and doubt about the program is not guessed away" {
  cat >mpiexec <<SCRIPT
#!/bin/sh
case \$1 in --novel-flag) shift ;; --novel-value) shift 2 ;; esac
exec $(launcher_path mpich4) "\$@"
SCRIPT
  chmod +x mpiexec
  use_launcher mpich4
  local words
  for words in "--novel-flag touch ran" "--novel-value word touch ran" "--novel-value 3 -n 1 touch ran"; do
    # shellcheck disable=SC2086
    on_this_host dlaunch record --output r.json -- ./mpiexec $words
    assert_success
  done
  on_this_host dlaunch record --output r.json -- ./mpiexec --novel-value test touch ran
  assert_status 2
  assert_stderr_contains "the program could be test or touch"
  refute test -e ran
}

@test "programs that are listed in a file are probed too" {
  printf '# two\n-n 1 touch ran\n-n 2 -x OMP_NUM_THREADS=3 touch ran\n' >apps
  use_launcher openmpi4
  on_this_host dlaunch record --output r.json -- "$LAUNCHER" --oversubscribe --app apps
  assert_success
  assert_equal "$(recorded threads)" $'0 null\n1 3\n2 3'
  printf -- '-n 1 touch ran\n-n 1 -env OMP_NUM_THREADS 2 touch ran\n' >apps
  use_launcher mpich5
  on_this_host dlaunch record --output r.json -- "$LAUNCHER" -configfile apps
  assert_equal "$(recorded threads)" $'0 null\n1 2'
  printf '0 touch ran\n1 env OMP_NUM_THREADS=5 touch ran\n' >apps
  on_hosts --with slurm 1 dlaunch record --output r.json -- srun -n2 --multi-prog apps
  assert_equal "$(recorded threads)" $'0 null\n1 5'
  refute test -e ran
}

@test "--app=FILE names a file before the program, and is the program's own word after it" {
  use_launcher openmpi5
  echo '-n 2 touch ran' >apps
  on_this_host dlaunch record --output r.json -- "$LAUNCHER" --oversubscribe --app=apps
  assert_equal "$(recorded threads)" $'0 null\n1 null'
  refute test -e ran
  on_this_host dlaunch record --run --output r.json -- "$LAUNCHER" -n 1 echo --app=x
  assert_output --app=x
}

@test "with --run, MPI works, and input, output and the exit code are the launcher's" {
  use_launcher openmpi4
  mpi_compile openmpi4 -fopenmp -o hybrid "$ROOT/config/examples/hybrid.c"
  on_this_host dlaunch record --output r.json --run -- OMP_NUM_THREADS=2 "$LAUNCHER" -n 2 hybrid
  assert_success
  assert_output_contains "rank 1 has 2 of the 4 threads"
  on_this_host dlaunch record --output r.json --run -- "$LAUNCHER" -n 1 sh -c 'cat; exit 7' <<<hello
  assert_status 7
  assert_output hello
  assert_equal "$(recorded cpus)" "0 0"
}

@test "a launcher that crashes spoils the record only if a rank has yet to report" {
  use_launcher openmpi4
  cat >mpirun <<SCRIPT
#!/bin/sh
case \$1 in -n) ;; *) exec "$LAUNCHER" "\$@" ;; esac
[ -e early ] || "$LAUNCHER" "\$@"
ulimit -c 0 && kill -SEGV \$\$
SCRIPT
  chmod +x mpirun
  on_this_host dlaunch record --output r.json -- ./mpirun -n 2 app
  assert_success
  assert_stderr_contains "mpirun was killed by SIGSEGV, but only after every rank had reported"
  assert_equal "$(recorded cpus)" $'0 0\n1 1'
  touch early
  on_this_host dlaunch record --output other.json -- ./mpirun -n 2 app
  assert_status 139
  assert_stderr_contains "other.json was not written"
}

@test "a record is written even if nobody reads what the launcher says" {
  use_launcher openmpi4
  on_this_host bash -c 'exec 2> >(true); wait $!; exec "$@"' - \
    dlaunch record --output r.json -- "$LAUNCHER" --report-bindings -n 2 app
  assert_success
  assert_equal "$(recorded cpus)" $'0 0\n1 1'
}

@test "a wrong line gives the launcher's message and code, and leaves the old file alone" {
  cp "$ROOT/tests/data/layouts-1/bound.json" r.json
  use_launcher openmpi4
  on_this_host dlaunch record --output r.json -- "$LAUNCHER" -n 999 app
  assert_status 1
  assert_stderr_contains "not enough slots"
  # Hydra 4 would wait for that host for ever.
  use_launcher mpich4
  on_hosts 1 dlaunch record --output r.json -- "$LAUNCHER" -hosts node0,node9 -n 2 app
  assert_stderr_contains "Could not resolve hostname node9"
  assert_stderr_contains "r.json was not written"
  assert_status 125
  on_this_host dlaunch record --output r.json -- "$LAUNCHER" -n 2
  assert_status 2
  on_this_host dlaunch record --output r.json -- touch ran
  assert_status 2
  on_this_host dlaunch record --output absent/r.json -- "$LAUNCHER" app
  assert_status 2
  assert_equal "$(ls) $(<r.json)" "r.json $(<"$ROOT/tests/data/layouts-1/bound.json")"
}

# shim_records LAUNCHER: alone it only records, and before a program it goes on to run that.
shim_records() {
  bare "$1"
  # shellcheck disable=SC2016
  on_hosts "${BED[@]}" sh -ec '"$@" --record alone.json; "$@" --record r.json printenv RANK' sh "${BARE[@]}"
  assert_success
  assert_sorted_output 0 1 2 3
  assert_equal "$(recorded host threads)" $'0 node0 null\n1 node1 null\n2 node0 null\n3 node1 null'
  assert dlaunch diff --hosts alone.json r.json
}

@test "the shim records by itself under Open MPI" { shim_records openmpi4; }
@test "the shim records by itself under Hydra" { shim_records mpich5; }
@test "the shim records by itself under srun" { shim_records srun; }

@test "the shim records with no launcher, and fails if it cannot write" {
  on_this_host taskset -c 1-2 dlaunch-shim --record r.json
  assert_equal "$(recorded pus)" "0 1-2"
  on_this_host dlaunch-shim --record absent/r.json touch ran
  assert_status 125
  refute test -e ran
}
