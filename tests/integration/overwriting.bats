# A flag that names a file for a layout replaces only an earlier layout.

load helpers

setup() {
  common_setup
  use_launcher mpich4
  printf '%s\n' '# not a "dlaunch-layout"' 'command: touch ran' 'setup: touch ran' 'ranks: 1' 'hostfile: hosts' \
    "launcher: $LAUNCHER" >job.yaml
  echo localhost >hosts
}

@test "the job file, the hostfile and a link to either are refused before anything runs" {
  local file line before
  ln -s job.yaml link.json
  before=$(cat job.yaml hosts)
  for file in job.yaml hosts link.json; do
    for line in "dlaunch job.yaml --record $file" "dlaunch plan job.yaml --record $file" \
      "dlaunch submit job.yaml --dry-run --record $file" "dlaunch-shim --record $file touch ran" \
      "dlaunch record --output $file --run -- $LAUNCHER -n 1 touch ran"; do
      # shellcheck disable=SC2086
      on_this_host $line
      assert_equal "$(cat job.yaml hosts)" "$before"
      assert_status 2
      assert_stderr_contains "$file is not a layout file"
      refute test -e ran
    done
  done
  on_this_host "$LAUNCHER" -n 2 dlaunch-shim --record hosts touch ran
  assert_status 2
  assert_equal "$(cat job.yaml hosts)" "$before"
  refute test -e ran
}

@test "the file that gets the job's output is refused" {
  local way
  for way in '>out' '2>out' '--set output.file=out'; do
    rm -f out
    on_this_host sh -c "dlaunch --launcher $LAUNCHER -n 1 --record out $way -- touch ran"
    assert_status 2
    assert_contains "$stderr$(<out)" "name another file for --record"
    refute test -e ran
  done
}

@test "an earlier layout, an empty file and a pipe are written to" {
  cp "$ROOT/tests/data/layouts-1/bound.json" earlier.json
  touch empty.json
  for file in earlier.json empty.json; do
    on_this_host dlaunch job.yaml --record $file
    assert_success
    assert_equal "$(jq '.ranks | length' $file)" 1
  done
  on_this_host dlaunch job.yaml --record /dev/stdout
  assert_equal "$(jq '.ranks | length' <<<"$output")" 1
}
