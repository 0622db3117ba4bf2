# Other users of a host cannot read a job's text, whatever its secrets are called.

load helpers

setup() {
  common_setup
  use_launcher mpich4
  umask 022
}

@test "the text of setup, host_setup, host_cleanup and health_check is in no command line" {
  # Every process of the test hosts is in sight.
  echo 'echo $1 >>looked; cat /proc/[0-9]*/cmdline 2>/dev/null | xargs -0 >>command-lines' >look
  for key in setup host_setup host_cleanup health_check; do echo "$key: sh look $key; true hunter2"; done >job.yaml
  for name in mpich4 openmpi4 openmpi5 srun; do
    use_launcher $name
    rm -f looked command-lines
    if [[ $name == srun ]]; then
      on_hosts --with slurm 2 dlaunch submit --wait job.yaml --launcher srun -n 1 -- true
    else
      on_hosts 2 dlaunch job.yaml --launcher "$LAUNCHER" -H node1:1 -- true
    fi
    assert_success
    assert_equal "$(xargs <looked)" "setup health_check host_setup host_cleanup"
    assert grep -q "sh look host_cleanup" command-lines
    refute grep -q hunter2 command-lines
  done
}

@test "the cause of a failure quotes no script and no argument, on stderr or in the summary" {
  local key line
  for key in setup host_setup host_cleanup health_check command; do
    for line in 'false --password hunter2' 'TOKEN=hunter2 no-such-program hunter2'; do
      rm -rf logs
      on_this_host dlaunch --launcher "$LAUNCHER" -n 1 --set output.dir=logs --set command=true --set "$key=$line"
      refute test "$status" = 0
      refute_contains "$stderr" hunter2
      if [[ $key == host_* || $key == command ]]; then
        assert jq -e '.cause and (del(.command) | tostring | contains("hunter2") | not)' logs/*/summary.json
      fi
    done
  done
}

@test "only the owner can read a file that holds some of the job's text" {
  echo '{command: ./hunter2, ranks: 1, env: {ANY: hunter2, MINE: "${OWN}"}, output: {dir: logs}}' >job.yaml
  chmod 600 job.yaml
  export OWN=of-the-caller
  on_this_host dlaunch job.yaml --launcher "$LAUNCHER" --record recorded.json
  assert_status 127
  dlaunch export job.yaml --to openmpi4 --dir exported --topology "core:2 pu:1" >/dev/null
  assert_equal "$(grep -l hunter2 logs/*/* | xargs -n1 basename | xargs)" "events.jsonl job.yaml summary.json"
  refute grep -rq "$OWN" logs
  assert grep -rq hunter2 "$XDG_STATE_HOME"
  assert_equal "$(grep -rl hunter2 . "$XDG_STATE_HOME" "$XDG_CACHE_HOME" | xargs stat -c %a | sort -u)" 600
  assert_equal "$(stat -c %a logs/*/layout.json recorded.json exported/* | sort -u)" 644
}

@test "a job that an earlier release saved does not run with a mask for a secret" {
  local run=$ROOT/tests/data/run-1 subcommand
  export API_KEY=callers
  for subcommand in run plan doctor "submit --dry-run"; do
    # shellcheck disable=SC2086
    on_this_host dlaunch $subcommand "$run/job.yaml"
    assert_status 2
    assert_stderr_contains "put the value back in place of each REDACTED_BY_DLAUNCH"
  done
  grep -v ^setup "$run/job.yaml" >job.yaml
  on_this_host dlaunch export job.yaml --to mpich --topology "core:2 pu:1"
  assert_stderr_contains "put the value back"
  sed s/REDACTED_BY_DLAUNCH/back/g "$run/job.yaml" >job.yaml
  on_this_host dlaunch job.yaml --launcher "$LAUNCHER" --set output.dir=logs
  assert_success
  assert_output "callers back --token back"

  # Its events have every field that they had, with the same type.
  local shape='.event as $event | to_entries[] | [$event, .key, (.value | type)]'
  assert_equal "$(comm -23 <(jq -c "$shape" "$run/events.jsonl" | sort -u) <(jq -c "$shape" logs/*/events.jsonl | sort -u))" ""
}
