# What a job does to each host around its ranks: host_setup, host_cleanup, scratch and limits.

load helpers

setup() {
  common_setup
  PATH=$ROOT/tests/integration/programs:$PATH
  use_launcher mpich4
}

# write_job LINE...: four ranks on two hosts, with these further lines.
write_job() {
  printf '%s\n' "hosts: [node0:2, node1:2]" "launcher: $LAUNCHER" "$@" >job.yaml
}

check_order() {
  use_launcher "$1"
  rm -f log.*
  cat >rank <<'SCRIPT'
echo "rank of $(cat "$DLAUNCH_SCRATCH/data/host") $(stat -c %a "$DLAUNCH_SCRATCH")" >>log.$NODE_RANK
SCRIPT
  write_job "command: sh rank" 'env: {DATA: "${DLAUNCH_SCRATCH}/data"}' 'host_setup: |
  mkdir "$DATA" && hostname >"$DATA/host" && chmod a-w "$DATA"
  echo "setup$RANK" >>log.$NODE_RANK' 'host_cleanup: |
  sleep 0.2
  echo "cleanup of $(<"$DATA/host")" >>log.$NODE_RANK'
  on_hosts "${@:2}" --user 2 sh -ec 'dlaunch job.yaml; for h in node0 node1; do ssh $h ls /tmp; done'
  assert_success
  assert_no_stderr
  refute_contains "$output" dlaunch-scratch
  for i in 0 1; do
    assert_equal "$(<log.$i)" "$(printf '%s\n' setup "rank of node$i 700"{,} "cleanup of node$i")"
  done
}

@test "each host is set up once before its ranks, and cleaned up after them" {
  for name in mpich4 openmpi5; do check_order $name; done
}

@test "a host_setup that fails is quoted, no rank runs, and every host is cleaned up" {
  write_job "command: touch ran" 'host_cleanup: touch cleaned.$NODE_RANK' 'host_setup: |
  if [[ $NODE_RANK == 0 ]]; then sleep 1000; fi
  cat "no such file" | cat
  touch went-on'
  on_hosts 2 dlaunch job.yaml
  assert_status 125
  assert_matches "$stderr" "host_setup exited with code 1.*node1.*cat: 'no such file'"
  assert_equal "$(echo ./*)" "./cleaned.0 ./cleaned.1 ./job.yaml"
}

@test "host_setup has a time limit of its own" {
  write_job "command: 'true'" "host_setup: echo copying; sleep 1000" "host_setup_timeout: 0.3"
  on_hosts 2 dlaunch job.yaml
  assert_status 125
  assert_matches "$stderr" "host_setup did not end in 0.3 s \(host_setup_timeout\).*copying"
}

@test "host_setup may provide the command, and a service that lasts until host_cleanup" {
  write_job 'command: [./made]' 'host_setup: |
  (while echo chatter; do sleep 0.01; done) &
  echo $! >"$DLAUNCH_SCRATCH/pid"
  ln -sf /bin/true made.$NODE_RANK && mv made.$NODE_RANK made || true' \
    'host_cleanup: sleep 0.1; grep -q "^State:.[RSD]" /proc/$(<"$DLAUNCH_SCRATCH/pid")/status'
  on_hosts 2 dlaunch job.yaml
  assert_success
}

@test "a host_cleanup that fails gives 125, but stops no rank of another host" {
  write_job 'command: "[ $NODE_RANK = 1 ] || { until [ -e tried ]; do sleep 0.02; done; sleep 0.3; echo saved; }"' \
    'host_cleanup: "[[ $NODE_RANK == 0 ]] || { touch tried; echo disk full; exit 4; }"'
  on_hosts 2 dlaunch job.yaml
  assert_status 125
  assert_output saved saved
  assert_matches "$stderr" "host_cleanup exited with code 4.*node1.*disk full"
}

@test "a host is cleaned up after its last rank, however the job ends" {
  write_job "command: sh $ROOT/tests/integration/programs/victim.sh" 'host_cleanup: |
  read -r rank _ <up.$((NODE_RANK * 2 + 1))
  grep -qs "^State:.[RSD]" /proc/$rank/status || echo "$DLAUNCH_SCRATCH" >cleaned.$NODE_RANK'
  for fault in kill-rank kill-shim kill-relay kill-dlaunch; do
    rm -f cleaned.*
    on_hosts 2 sh -c 'inject $0 dlaunch job.yaml
      for i in 0 1; do
        until [ -s cleaned.$i ] && on-host node$i test ! -e "$(cat cleaned.$i)"; do sleep 0.02; done
      done' $fault
    assert_success
  done
}

@test "the caller's soft limits hold on every host, unless the job sets them" {
  write_job 'command: echo $(ulimit -s) $(ulimit -n) $(ulimit -l)' "limits: {locked_memory: 32K}"
  on_hosts 2 sh -c 'ulimit -Ss unlimited; ulimit -Sn 321; dlaunch job.yaml'
  assert_success
  assert_output "unlimited 321 32"{,,,}
  assert_no_stderr
}

@test "a limit too low for dlaunch's own processes holds for the program alone" {
  write_job "command: 'true'" "limits: {open_files: 2}"
  on_hosts 2 dlaunch job.yaml
  assert_status 127
  assert_stderr_contains "error while loading shared libraries"
}

@test "the scratch folder goes, though its owner could not read what is in it" {
  write_job 'command: echo $DLAUNCH_SCRATCH' "env: {TMPDIR: $PWD}" \
    'host_setup: cd $DLAUNCH_SCRATCH; mkdir -p a/b/c; chmod 0 a/b a'
  on_hosts --user 2 dlaunch job.yaml
  assert_success
  refute test -e "${lines[0]}"
}

@test "an env.TMPDIR that a host lacks is an error that names the folder" {
  for lines in "env: {TMPDIR: $PWD/typo}" 'env: {TMPDIR: typo}' "env: {TMPDIR: $PWD/typo}"$'\nhost_setup: mkdir -p tmp'; do
    write_job "command: touch ran" "$lines"
    on_hosts 2 dlaunch job.yaml
    assert_status 125
    assert_stderr_contains "cannot write in $PWD/typo, which is the job's env.TMPDIR: No such file"
    [[ ! -e ran ]]
  done
}

@test "a TMPDIR may be missing at first if it is inherited, made by host_setup, or named after a rank" {
  on_this_host env TMPDIR="$PWD/absent" dlaunch --launcher "$LAUNCHER" -n 1 -- sh -c 'echo ${DLAUNCH_SCRATCH%/*}'
  assert_output /tmp
  on_this_host env TMPDIR="$PWD/absent" dlaunch --launcher "$LAUNCHER" -n 1 -x TMPDIR -- true
  assert_success
  for folder in "$PWD/made" '${DLAUNCH_SCRATCH}/tmp'; do
    write_job "command: mktemp" "env: {TMPDIR: '$folder'}" 'host_setup: mkdir -p "$TMPDIR"'
    on_hosts 2 dlaunch job.yaml
    assert_success
  done
  write_job 'command: mkdir "$TMPDIR"' "env: {TMPDIR: '$PWD/rank\${RANK}'}"
  on_hosts 2 env TMPDIR="$PWD/absent" dlaunch job.yaml
  assert_success
}

@test "what is mounted in the scratch folder, or on it, is left exactly as it is" {
  local lines_of_setup before
  mkdir -p data/locked tmp && echo precious | tee data/file >data/locked/file && chmod 500 data/locked data
  before=$(ls -lR --full-time data)
  for lines_of_setup in 'mkdir -p a/b; touch a/own; mount --bind $DATA a/b' 'mount --bind $DATA .' \
    'touch own file; mount --bind $DATA/file file'; do
    write_job "command: 'true'" "env: {TMPDIR: $PWD/tmp, DATA: $PWD/data}" \
      "host_setup: cd \$DLAUNCH_SCRATCH; $lines_of_setup"
    on_hosts 1 dlaunch job.yaml -H node0:1
    assert_equal "$(ls -lR --full-time data)" "$before"
    assert_equal "$(stat -c %a data)" 500
    assert_status 125
    assert_stderr_contains "unmount that in host_cleanup"
    assert_equal "$(find tmp -name own)" ""
  done
}

@test "a link in the scratch folder is removed, and not followed" {
  mkdir data tmp && touch data/file
  write_job "command: 'true'" "env: {TMPDIR: $PWD/tmp}" 'host_setup: ln -s $PWD/data $DLAUNCH_SCRATCH/link'
  on_hosts 2 dlaunch job.yaml
  assert_success
  assert_equal "$(echo data/* tmp/dlaunch-*)" "data/file tmp/dlaunch-*"
}

@test "a failure in host_setup has its line number, and a command there reads no input" {
  write_job "command: 'true'" 'host_setup: |
  cat
  no-such-program'
  on_hosts 1 dlaunch job.yaml -H node0:1
  assert_matches "$stderr" $'last output:\n    host_setup: line 2: no-such-program: command not found$'
}

@test "a relay with too few descriptors for its ranks says so" {
  printf '#!/bin/sh\nulimit -n 40\nexec %s\n' "$DLAUNCH_BUILD/dlaunch-shim" >shim
  chmod +x shim
  on_this_host dlaunch --launcher "$LAUNCHER" --set launcher.shim=./shim -n 16 --oversubscribe -- true
  assert_status 125
  assert_matches "$stderr" "the limit of 40 open files is too low for more than [0-9]+ ranks"
}

@test "the relay and host_setup run on the CPUs of all the ranks, not of one" {
  (($(nproc) > 1)) || skip "needs two CPUs"
  printf '#!/bin/sh\nexec taskset -c $PMI_RANK %s\n' "$DLAUNCH_BUILD/dlaunch-shim" >shim
  chmod +x shim
  on_hosts 1 dlaunch --launcher "$LAUNCHER" --set launcher.shim=./shim -n 2 --bind-to none \
    --set 'host_setup=grep -h Cpus_allowed_list /proc/{self,$(pgrep -x dlaunch-relay)}/status >cpus' -- true
  assert_success
  assert_equal "$(cut -f2 cpus | xargs)" "0-1 0-1"
}

@test "a health_check that fails or outlasts its time is quoted" {
  write_job "command: 'true'" "health_check:" "  timeout: 0.3" \
    '  command: if [ $(hostname) = node0 ]; then sleep 1000; else echo GPU 3 is gone; exit 3; fi'
  on_hosts 2 dlaunch job.yaml -H node1:1
  assert_status 125
  assert_matches "$stderr" "health_check exited with code 3.*GPU 3 is gone"
  on_hosts 2 dlaunch job.yaml -H node0:1
  assert_stderr_contains "health_check did not end in 0.3 s"
}

@test "a hard limit that is too low is one warning, with the hosts and both numbers" {
  printf '#!/bin/sh\nulimit -s 4096\nexec %s\n' "$DLAUNCH_BUILD/dlaunch-shim" >shim
  chmod +x shim
  write_job 'command: ulimit -s' "limits: {stack: unlimited}"
  on_hosts 2 dlaunch job.yaml --set launcher.shim=./shim
  assert_success
  assert_output 4096{,,,}
  assert_equal "$(grep -c 'on node\[0-1\], limits.stack is 4096K, not unlimited' <<<"$stderr")" 1
}

@test "start_timeout and the grace cut neither set of lines short, and a failed job's clean-up is heard" {
  write_job "command: exit 3" "start_timeout: 2" "grace: 0.1" "host_setup: sleep 2.2" \
    "host_cleanup: sleep 2.4; echo too late; exit 1"
  on_hosts 2 dlaunch job.yaml
  assert_status 3
  assert_matches "$stderr" "on node1, host_cleanup exited with code 1.*too late"
}
