# The job's `setup` lines run once, before the launcher is looked for, and shape every rank.

load helpers
setup() { common_setup; }

# Runs dlaunch with its process id in FRONT.
NOTED=(sh -c 'export FRONT=$$; exec dlaunch "$@"' sh)

# write_job LINE...: a job with those lines as its setup.
write_job() {
  { echo 'setup: |' && printf '  %s\n' "$@"; } >job.yaml
}

@test "setup runs once, and what it exports or unsets holds for every rank" {
  use_launcher openmpi4
  write_job 'echo ran | tee -a runs' "export TEXT=\$'two\\nlines' TMPDIR=/var/tmp" 'unset GONE' \
    'umask 027' 'ulimit -Ss 4096' '[ -f absent ] && . absent'
  on_hosts 2 env GONE=1 dlaunch job.yaml --launcher "$LAUNCHER" -H node0,node1 -n 2 --map-by node \
    --set forward_env=none -- sh -c 'echo $RANK $TEXT $TMPDIR ${GONE-gone} $(umask); ulimit -s >stack$RANK'
  assert_success
  assert_sorted_output "0 two lines /var/tmp gone 0027" "1 two lines /var/tmp gone 0027"
  assert_equal "$(cat runs stack0 stack1)" $'ran\n4096\n4096'
}

@test "the example loads a module with Lmod, and starts with that module's launcher" {
  [[ -r /etc/profile.d/lmod.sh ]] || missing "needs Lmod"
  use_launcher mpich5
  mkdir modules
  echo "prepend_path('PATH', '${LAUNCHER%/*}')" >modules/mpich.lua
  # As from cron, where no profile has defined `module`.
  local job=(env -u 'BASH_FUNC_module%%' -u BASH_ENV MODULEPATH="$PWD/modules" dlaunch)
  on_hosts 2 "${job[@]}" "$ROOT/config/examples/modules.yaml" -H node0:1,node1:1 --verbose
  assert_success
  assert_sorted_output "rank 0 has mpich" "rank 1 has mpich"
  assert_stderr_contains "${LAUNCHER%/*}/mpi"

  on_this_host "${job[@]}" doctor "$ROOT/config/examples/modules.yaml" --oversubscribe
  assert_output_contains "it starts with MPICH 5"

  rm modules/mpich.lua
  on_this_host "${job[@]}" "$ROOT/config/examples/modules.yaml"
  assert_status 125
  assert_stderr_contains "setup failed with code 1 at its line 1: module ..."
}

@test "micromamba activate needs no shell hook" {
  need_command micromamba
  use_launcher mpich5
  write_job "micromamba activate ${LAUNCHER%/bin/*}"
  on_hosts 2 dlaunch job.yaml -H node0:1,node1:1 --verbose -- printenv CONDA_PREFIX
  assert_success
  assert_output "${LAUNCHER%/bin/*}" "${LAUNCHER%/bin/*}"
  assert_stderr_contains "${LAUNCHER%/*}/mpi"
}

@test "a setup that fails, leaves early or hangs starts no rank" {
  local lines_and_message
  for lines_and_message in 'test -d absent|code 1 at its line 5: test ...' 'exit 0|ended its shell early' \
    'echo "open|setup failed with code 2'; do
    write_job 'if true; then' '  true' 'fi' '' "${lines_and_message%|*}" 'touch went-on'
    on_this_host dlaunch job.yaml -n 1 -- touch started
    assert_status 125
    assert_stderr_contains "${lines_and_message#*|}"
  done
  write_job 'sleep 100'
  on_this_host dlaunch job.yaml -n 1 --set timeout=0.2 -- touch started
  assert_status 124
  write_job 'kill -TERM $FRONT; sleep 100'
  on_this_host "${NOTED[@]}" job.yaml -n 1 -- touch started
  assert_status 143
  assert_equal "$(ls)" job.yaml
}

@test "a syntax error has the line number that bash alone gives it" {
  local script=('export A=1' 'export B=2' 'fi') bare
  bare=$(printf '%s\n' "${script[@]}" | bash 2>&1 | grep -o 'line .*token.*')
  write_job "${script[@]}"
  on_this_host dlaunch job.yaml -n 1 -- true
  assert_status 125
  assert_stderr_contains "$bare"
  refute_contains "$stderr" "its line"
  write_job true absent-program
  on_this_host dlaunch job.yaml -n 1 -- true
  assert_stderr_contains "setup: line 2: absent-program"
  assert_stderr_contains "at its line 2: absent-program"
}

@test "a sourced script may fail inside, and a cd is pointed out" {
  printf '%s\n' false 'export ARGUMENTS=$#' >vendor.sh
  write_job 'source vendor.sh' 'cd /'
  on_this_host dlaunch job.yaml -n 1 -- printenv ARGUMENTS
  assert_output 0
  assert_stderr_contains "set workdir: /"
}

@test "a signal that ends dlaunch during setup ends what setup has started" {
  local signal
  for signal in TERM HUP QUIT ALRM; do
    write_job "sleep 100 & kill -$signal \$FRONT" wait
    on_this_host env --default-signal=HUP,QUIT "${NOTED[@]}" job.yaml -n 1 -- true
    assert_stderr_contains "stopped by SIG${signal/ALRM/TERM} during setup" # as in a running job
  done
  write_job 'kill -HUP $FRONT' 'kill -QUIT $FRONT' 'sleep 0.2'
  on_this_host env --ignore-signal=HUP,QUIT "${NOTED[@]}" job.yaml -n 1 -- true
  assert_success
}

@test "what setup puts in the background lives as long as the job, and is gone when dlaunch returns" {
  write_job 'sleep 600 & echo $! >plain' "setsid -f sh -c 'echo \$\$ >daemon; exec sleep 600'" \
    'until [ -s daemon ]; do sleep 0.02; done'
  on_this_host sh -c 'dlaunch job.yaml -n 1 -- sh -c "kill -0 \$(cat plain daemon)" || exit
    for pid in $(cat plain daemon); do if [ -e /proc/$pid ]; then kill $pid; echo alive; fi; done'
  assert_success
  assert_output
}

@test "it does not hold the reader of a dlaunch that was killed, failed or only planned" {
  local ending
  write_job 'sleep 600 &' 'setsid -f sleep 600' 'eval "$THEN"'
  for ending in 'kill -KILL $FRONT; wait' 'kill -KILL -$FRONT; wait' false; do
    THEN=$ending TIME_LIMIT=20 on_this_host sh -c 'setsid -w "$@" 2>&1 | cat' sh "${NOTED[@]}" job.yaml -n 1 -- touch ran
    refute test -e ran
  done
  TIME_LIMIT=20 on_this_host sh -c '"$@" 2>&1 | cat' sh "${NOTED[@]}" job.yaml -n 1 -- \
    sh -c 'touch ran; kill -KILL $FRONT; exec sleep 600'
  assert test -e ran
  TIME_LIMIT=20 on_this_host sh -c '"$@" 2>&1 | cat' sh dlaunch plan job.yaml -n 1 --set command=true
  assert_output_contains RANK
}

@test "plan runs setup, but not with --topology" {
  write_job 'touch ran'
  on_this_host dlaunch plan job.yaml -n 1 --set command=true --topology "core:2 pu:1"
  assert_success
  refute test -e ran
  on_this_host dlaunch plan job.yaml -n 1 --set command=true
  assert test -e ran
}

@test "a submitted job runs setup once, inside its allocation" {
  write_job 'echo "$SLURM_JOB_ID" >>runs' 'export FROM_SETUP=yes'
  on_hosts --with slurm 2 dlaunch submit --wait job.yaml --set nodes=2 -n 2 --map-by node -- \
    sh -c 'echo $FROM_SETUP >rank$RANK'
  assert_success
  assert_equal "$(cat runs rank0 rank1)" $'1\nyes\nyes'
}
