# dlaunch tune. A printed result judges wherever it can, so that no test depends on timing.

load helpers
load helpers/batch
load helpers/sharing
load helpers/slurm

# ./model notes each run, and prints a cost that is lowest with two ranks a host of two threads.
setup() {
  sharing_setup
  unset OMP_NUM_THREADS OMP_PLACES OMP_PROC_BIND
  pretend_hardware "package:2 core:2 pu:1"
  cat >model <<'SCRIPT'
#!/bin/bash
cpus=$(where-am-i | cut -d' ' -f3)
echo "$RANK $cpus $OMP_NUM_THREADS ${OMP_PLACES:--}"
((RANK == 0)) || exit 0
echo "$WORLD_SIZE x $OMP_NUM_THREADS" >>"${0%/*}/runs"
cost=$((100 + 50 * (LOCAL_WORLD_SIZE - 2) ** 2 + 60 * (OMP_NUM_THREADS - 2) ** 2))
[[ $cpus == 0-1 ]] || cost=$((cost + 40))
[[ ! $OMP_PLACES ]] || cost=$((cost + 30))
echo "cost $((cost * (NNODES == 1 ? 20 : 11)))"
SCRIPT
  chmod +x model
}

# write_job LINE...: job.yaml, for the quickest start.
write_job() { printf '%s\n' "mpi: false" "launcher: local" 'result: cost (\d+)' "$@" >job.yaml; }

# row_of RANKS THREADS BINDING FIELD: from the JSON in the output.
row_of() {
  jq -r --arg binding "$3" ".candidates[] | select(.ranks == $1 and .threads == $2 and .binding == \$binding) | .$4" <<<"$output"
}

@test "the winner's file gives the winner's layout from any folder and any shell" {
  mkdir jobs out
  write_job 'command: ./model && echo "$NOTE"' 'workdir: ..' 'env: {NOTE: "${OMP_NUM_THREADS} of ${WHO}"}' \
    'batch: {time: 2h, memory: 1500M, extra: [--qos=high], warn: {signal: USR2}}'
  mv job.yaml jobs
  WHO=tuner OMP_NUM_THREADS=1 on_this_host dlaunch tune jobs/job.yaml --output out/best.yaml
  assert_success
  assert_matches "${lines[1]}" '^[0-9]+ +2 +2 +1 package +[3-7] +2000 +0.0% +best$'
  assert_output_contains "It is 4.00 times as good as the job as written."
  assert_stderr_contains "assuming that a lower result is better"
  refute_contains "$output$stderr" "cost 2000"
  assert_equal "$(head -2 runs | xargs)" "4 x 1 4 x 1"

  cd out
  WHO=runner OMP_NUM_THREADS=1 on_this_host dlaunch best.yaml
  assert_sorted_output "0 0-1 2 -" "1 2-3 2 -" "2 of runner" "2 of runner" "cost 2000"
  on_this_host dlaunch submit best.yaml --dry-run --set batch.system=slurm
  assert_matches "$output" 'per-node=2.*per-task=2.*--mem=1500M.*--time=02:00:00.*B:USR2@.*--qos=high'
}

@test "--best says which result wins, and a rate is taken to be better high" {
  write_job 'command: ./model' 'ranks: 2'
  on_this_host dlaunch tune job.yaml --best highest --format json
  assert_equal "$(jq -c '[.best, .file, .candidates[0].threads, ([.candidates[].ranks] | unique)]' <<<"$output")" \
    '["highest","job-tuned.yaml",1,[2]]'
  refute_contains "$stderr" assuming

  on_this_host dlaunch tune job.yaml --set 'command=echo 5 ns/day' --set 'result=(\d+) ns/day' --cpus-per-rank 2
  assert_stderr_contains "assuming that a higher result is better"
  assert_output_contains "That is the job as written."
  assert_output_contains "Candidate 0 ties with candidate"
  assert_output_contains "The winner's job file is job-tuned-2.yaml"
}

@test "a candidate that fails, or prints no result, is shown and loses" {
  write_job 'command: ./job.sh' 'restarts: 3' 'output: {file: precious, dir: logs}'
  printf '%s\n' '#!/bin/bash' 'case $WORLD_SIZE in 4) ((RANK == 0)) || exit 0; echo cost 1; echo no memory >&2; exit 9 ;; 1) exit ;; esac' ./model >job.sh
  chmod +x job.sh
  echo kept >precious
  on_this_host dlaunch tune job.yaml --best lowest --format json
  assert_success
  assert_equal "$(row_of 2 2 '1 package' verdict) $(row_of 4 1 '1 core' verdict)" "best failed"
  assert_contains "$(row_of 4 1 '1 core' cause)" "exited with code 9"
  assert_equal "$(row_of 1 4 '4 cores' cause)" "it printed no result"
  assert_stderr_contains "no memory"
  refute_contains "$stderr" restart
  assert_equal "$(cat precious) $(cat logs/*/0/rank-0.out)" "kept cost 1"
  assert_contains "$(cat job-tuned.yaml)" "restarts: 3"

  on_this_host dlaunch tune job.yaml --set 'command=exit 7' -n 2 --output none.yaml
  assert_status 7
  assert_stderr_contains "no candidate has succeeded"
  on_this_host dlaunch tune job.yaml --set command=no-such-program --output none.yaml --format json
  assert_status 127
  assert_equal "$(jq '[.candidates[].runs] | add' <<<"$output") $(ls none.yaml 2>/dev/null)" "1 "
}

@test "by wall time, a hopeless candidate is stopped, even if it then exits 0" {
  write_job 'command: if [ $OMP_NUM_THREADS = 1 ]; then trap "exit 0" TERM; sleep 600 & wait; fi' 'ranks: 2' \
    'placement: {bind_to: none}'
  on_this_host dlaunch tune job.yaml --best time
  assert_success
  assert_matches "${lines[1]}" '^0 as written +2 +2 .* best$'
  assert_matches "${lines[2]}" '^1 +2 +1 .* > [0-9.]+ s +- +stopped$'
}

@test "by a result, a candidate that hangs is stopped" {
  write_job 'command: if [ $OMP_NUM_THREADS = 1 ]; then sleep 600; fi; echo cost 5' 'ranks: 2' 'placement: {bind_to: none}'
  TIME_LIMIT=120 on_this_host dlaunch tune job.yaml --best lowest
  assert_success
  assert_matches "${lines[2]}" '^1 +2 +1 .* > [0-9.]+ s +- +stopped$'
}

@test "a pattern that matches nothing ends the tuning after one run" {
  write_job 'command: ./model'
  on_this_host dlaunch tune job.yaml --set 'result=price (\d+)'
  assert_status 1
  assert_stderr_contains 'printed no number that matches `result`: price'
  assert_equal "$(cat runs)" "4 x 1"
}

@test "no file is overwritten, and a wrong request is refused before any run" {
  write_job 'command: ./model && echo theirs >late.yaml.$RANK && mv late.yaml.$RANK late.yaml' 'ranks: 1' 'env: {OMP_NUM_THREADS: 1}'
  refused() {
    on_this_host dlaunch "${@:2}"
    assert_status 2
    assert_stderr_contains "$1"
  }
  refused "job.yaml exists already" tune job.yaml --output job.yaml
  refused "job.yaml exists already" submit --tune job.yaml --output job.yaml
  refused "cannot write no/best.yaml" tune job.yaml --output no/best.yaml
  refused "--best takes lowest, highest or time" tune job.yaml --best fast
  refused 'has no key `result`' tune --best lowest -- ./model
  refused "--budget" tune job.yaml --budget soon
  refused "needs two hosts or more" tune job.yaml --scaling
  refused "has a sweep" tune job.yaml --set 'sweep.env.A=[1, 2]'
  refused "--scaling needs --tune" submit job.yaml --scaling
  refused "batch.time ends the job after" submit --tune job.yaml --dry-run --budget 2h --set batch.time=10m
  assert_equal "$(echo *)" "job.yaml model"

  on_this_host dlaunch tune job.yaml --output late.yaml
  assert_success
  assert_equal "$(cat late.yaml)" theirs
  assert_contains "$(cat late-2.yaml)" "OMP_NUM_THREADS: 1"
}

@test "a signal or the budget still gives the table and the best so far" {
  write_job 'command: if [ $WORLD_SIZE = 1 ]; then hold tuned; else ./model; fi'
  scenario <<'SCRIPT'
dlaunch tune job.yaml --best lowest --output stopped.yaml >table 2>messages &
await are_held 1
dlaunch status job | grep -c ' running '
dlaunch stop job >/dev/null 2>&1
wait $! || echo "exit $?"
grep -c -e 'best$' -e 'A signal ended the search' table
grep cpus_per_rank stopped.yaml
SCRIPT
  assert_output 1 "exit 143" 2 "  cpus_per_rank: 2"

  on_this_host dlaunch tune job.yaml -n 1 --budget 1s --output none.yaml
  assert_status 124
  assert_stderr_contains "no run has finished within the budget"
  assert_matches "$stderr" 'candidate 0 \(1 rank .*\): the budget ended before its run did'
  on_this_host dlaunch tune job.yaml --budget 5s --format json
  assert_success
  assert_equal "$(jq -c '[.complete, .file]' <<<"$output")" '[false,"job-tuned.yaml"]'
}

@test "no candidate runs beside another job" {
  write_job 'command: test -e go && ./model' 'ranks: 2' 'placement: {cpus_per_rank: 1, bind_to: core}'
  scenario <<'SCRIPT'
dlaunch --launcher local -n 1 --cpus-per-rank 1 -- hold other &
await are_held 1
dlaunch tune job.yaml --format json >table 2>messages &
await grep "waiting for hold" messages
touch go
wait $!
wait
jq '[.candidates[].cause] | unique[]' table
SCRIPT
  assert_output null
}

@test "threads that the setup or the command sets stay fixed" {
  threads_are() {
    write_job "${@:2}"
    OMP_NUM_THREADS=1 on_this_host dlaunch plan --tune job.yaml --format json
    assert_equal "$(jq -c '[.candidates[].threads] | unique' <<<"$output")" "$1"
  }
  echo 'export OMP_NUM_THREADS=1' >site.sh
  threads_are '[1]' 'command: ./model' 'setup: . ./site.sh'
  threads_are '[2]' 'command: OMP_NUM_THREADS=2 ./model'
  threads_are '[2]' 'command: cd . && export OMP_NUM_THREADS="2"; ./model'
  threads_are '[2]' 'command: [env, OMP_NUM_THREADS=2, ./model]'
  threads_are '[null]' 'command: OMP_NUM_THREADS=$N ./model'
  threads_are '[1,2,4]' 'command: echo OMP_NUM_THREADS=2; env OMP_NUM_THREADS=$OMP_NUM_THREADS ./model'
  threads_are '[1,2,4]' 'command: ./model' 'setup: test $OMP_NUM_THREADS = 1'
  threads_are '[1]' 'command: ./model' 'setup: export OMP_NUM_THREADS=1'
  OMP_NUM_THREADS=1 on_this_host dlaunch tune job.yaml --best lowest
  assert_success
  assert_equal "$(cut -d' ' -f3 runs | sort -u)" 1

  write_job 'command: gmx mdrun -ntomp 2'
  on_this_host dlaunch plan --tune job.yaml --format json
  assert_equal "$(jq -c '[.candidates[].keys["env.OMP_NUM_THREADS"]] | unique' <<<"$output")" '[null]'
}

@test "the shell's pinning is shown, and goes into the winner's file" {
  write_job 'command: ./model' 'ranks: 2' 'setup: export OMP_PROC_BIND=spread'
  OMP_PLACES='{0,1},{2:2}' OMP_PROC_BIND=spread on_this_host dlaunch tune job.yaml --best lowest --format json
  assert_success
  assert_equal "$(jq -c '[.candidates[].binding | endswith("threads pinned")] | unique' <<<"$output")" '[true]'
  refute_contains "$(cat job-tuned.yaml)" omp_proc_bind
  on_this_host dlaunch job-tuned.yaml
  assert_output_contains "0 0-1 2 {0,1},{2:2}"

  write_job 'command: ./model' 'setup: unset OMP_PLACES'
  OMP_PLACES=cores OMP_PROC_BIND=false on_this_host dlaunch plan --tune job.yaml --format json
  assert_equal "$(jq -c '[.candidates[].keys | [.["placement.omp_places", "placement.omp_proc_bind"]]] | unique' <<<"$output")" \
    '[[null,"false"]]'
  refute_contains "$output" pinned
}

@test "plan lists the candidates of a described machine" {
  on_this_host dlaunch plan --tune -N 2 --topology "package:2 l3:2 core:4 pu:2" --format json
  assert_equal "$(row_of 8 4 '1 l3cache' keys | jq -c .)" \
    '{"ranks_per_node":"4","placement.cpus_per_rank":"4","env.OMP_NUM_THREADS":"4"}'
}

@test "--scaling runs the winner on fewer hosts, and draws the picture" {
  use_launcher mpich5
  printf '%s\n' 'name: a<b' 'command: ./model' 'result: cost (\d+)' "launcher: $LAUNCHER" 'hosts: node[0-2]' 'ranks: 6' \
    'placement: {cpus_per_rank: 2, bind_to: core}' >job.yaml
  TIME_LIMIT=120 on_hosts 3 dlaunch tune job.yaml --best lowest --scaling --output best.yaml
  assert_success
  assert_matches "$output" $'\n1 +2 +3 +2000 +0.0% +1.00 +100%\n2 +4 +3 +1100 +0.0% +1.82 +91%\n3 +6 +3 +1100 +0.0% +1.82 +61%\n'
  assert_output_contains "More hosts than 2 are not worth using"
  run python3 -c 'import xml.etree.ElementTree as x; print(*x.parse("best.svg").getroot().itertext())'
  assert_matches "$output" 'How a<b scales.*91%'
}

@test "--scaling fills every host alike, and says why a size has failed" {
  use_launcher mpich5
  printf '%s\n' 'command: test $NNODES != 1 || exit 5; echo cost $((1200 / WORLD_SIZE))' 'result: cost (\d+)' \
    "launcher: $LAUNCHER" 'hosts: node[0-2]' 'ranks: 4' 'placement: {cpus_per_rank: 2, bind_to: core}' >job.yaml
  TIME_LIMIT=120 on_hosts 3 dlaunch tune job.yaml --best lowest --scaling
  assert_success
  assert_matches "$output" $'\n1 +2 +1 +failed[ -]+\n2 +4 +3 +300 .*\n3 +6 +3 +200 +0.0% +1.50 +100%\n'
  assert_matches "$output" 'The run on 1 host failed: .*exited with code 5'
}

@test "each batch system is asked for whole hosts in a way that it accepts" {
  write_job 'command: ./model'
  asks() {
    on_this_host dlaunch submit --tune job.yaml --dry-run --set "batch.system=$1" "${@:3}"
    assert_success
    assert_matches "$output" "$2"
  }
  local sized=(--set nodes=2 --set ranks_per_node=4)
  asks slurm $'--nodes=2\n#SBATCH --exclusive' "${sized[@]}"
  asks flux '--nodes=2.*--exclusive.*--nslots=2' "${sized[@]}"
  asks pbs 'select=2:ncpus=4:mpiprocs=4.*place=scatter:excl' "${sized[@]}"
  asks lsf '-n 8.*ptile=4.*#BSUB -x' "${sized[@]}"
  asks gridengine '-pe [^ ]+ 8' "${sized[@]}"

  asks slurm $'--nodes=1\n#SBATCH --exclusive' -n 4
  assert_stderr_contains "one host for all 4 ranks"
  asks flux '--nodes=1.*--exclusive' -n 4
  asks pbs 'select=1:ncpus=4:mpiprocs=4.*place=scatter:excl' -n 4
  asks lsf '-n 4.*ptile=4.*#BSUB -x' -n 4
  asks gridengine '-pe [^ ]+ 4' -n 4

  on_this_host dlaunch submit --tune job.yaml --dry-run --set batch.system=pbs --set nodes=2
  assert_status 2
  assert_stderr_contains "how many cores the tuning needs"
}

@test "a submitted tuning takes whole hosts, and its winner runs in another allocation" {
  need_command slurmctld slurmd munged sbatch
  pretend_hardware "package:4 core:2 pu:1"
  printf '%s\n' 'command: ./model' 'result: cost (\d+)' 'launcher: srun' 'mpi: false' 'nodes: 2' \
    'env: {OMP_NUM_THREADS: 2}' 'placement: {omp_places: cores, bind_memory: true}' 'batch: {time: 10m}' >job.yaml
  TIME_LIMIT=180 scenario --with slurm 3 <<'SCRIPT'
dlaunch submit --tune job.yaml --wait --best lowest --scaling --output 'the best.yaml' >table 2>&1
grep -o -e 'Best by.*' -e 'scales well on 2' table
salloc --quiet --nodes=2 --exclusive --exclude=node0 dlaunch 'the best.yaml' | grep -v cost | sort
SCRIPT
  assert_success
  assert_matches "${lines[0]}" 'with 4 ranks x 2 threads, bound to 1 package, half-filled'
  assert_equal "${lines[*]:1}" "scales well on 2 0 0-1 2 cores 1 2-3 2 cores 2 0-1 2 cores 3 2-3 2 cores"
}
