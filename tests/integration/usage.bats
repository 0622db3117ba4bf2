# The command line, the layers of defaults, and the limits on input.

load helpers
setup() { common_setup; }

# refused MESSAGE ARGUMENT...
refused() {
  on_this_host dlaunch "${@:2}"
  assert_status 2
  assert_output
  assert_stderr_contains "$1"
}

# resolve ARGUMENT...: a batch script carries the whole job, so it shows what the layers came to.
resolve() {
  on_this_host dlaunch submit --dry-run --set batch.system=slurm "$@"
  assert_success
}

@test "help and version" {
  on_this_host dlaunch --version
  assert_matches "$output" '^dlaunch [0-9]+\.[0-9]+\.[0-9]+$'
  local subcommand
  for subcommand in run plan diff import submit query; do
    assert_contains "$(dlaunch --help)" "  $subcommand "
    on_this_host dlaunch "$subcommand" --help
    assert_success
    assert_output_contains "Usage: dlaunch $subcommand "
    assert_equal "$(dlaunch help "$subcommand")" "$output"
  done
  on_this_host sh -c 'dlaunch --help >/dev/full'
  assert_status 125
  assert_stderr_contains "No space left"
}

@test "a mistake on the command line is named" {
  echo 'command: hostname' >job.yaml
  refused "Usage: dlaunch"
  refused 'did you mean "submit"?' sumbit job.yaml
  refused "did you mean --map-by?" job.yaml --mapby core
  refused "-n needs a value" job.yaml -n
  refused "--hosts needs a value" --hosts -- hostname
  refused '-n: ranks must be a whole number from 1 to 16777216, not "many"' -n many -- hostname
  refused "--tag takes no value" job.yaml --tag=no
  refused "--set takes KEY=VALUE" job.yaml --set ranks
  refused '--set: unknown key "tags" in output; did you mean "tag"?' job.yaml --set output.tags=true
  refused "the hosts are stated twice" job.yaml -H a --hostfile hosts
  refused "-x: NOT_SET is not set" job.yaml -x NOT_SET
  refused "arguments for the command go after --" job.yaml extra
  refused "nothing to run" -n 2
  refused "put -- before it" -n 2 ./absent
  refused "cannot read absent.yaml" absent.yaml
}

@test "flags have mpirun's spellings, and words after -- stay text" {
  # shellcheck disable=SC2016
  PRICE='$5' resolve -np 4 -N2 --map_by=node -x PRICE -x 'LOG=${RANK}' -- echo --help -n
  assert_output_contains "command: [echo, --help, -n]"
  assert_output_contains $'nodes: 2\nranks: 4'
  assert_output_contains "map_by: node"
  assert_output_contains $'PRICE: $$5\n  LOG: ${RANK}'
}

@test "the user's defaults lie under the job file, and flags over it" {
  mkdir -p "$XDG_CONFIG_HOME/dlaunch"
  printf 'grace: 1s\nrestarts: 1\nranks_per_node: 8\nenv: {A: user, B: user}\n' \
    >"$XDG_CONFIG_HOME/dlaunch/defaults.yaml"
  printf 'command: hostname\nranks: 2\nrestarts: 2\nenv: {B: job}\n' >job.yaml
  resolve job.yaml --set restarts=3
  assert_output_contains "grace: 1s"
  assert_output_contains "restarts: 3"
  assert_output_contains $'A: user\n  B: job'
  refute_contains "$output" ranks_per_node

  echo 'grase: 1s' >"$XDG_CONFIG_HOME/dlaunch/defaults.yaml"
  refused "dlaunch/defaults.yaml:1:1: unknown key" job.yaml
  resolve job.yaml --no-defaults
}

@test "the site's defaults are found beside a program that has moved" {
  grep -qx 'sysconfdir = .{prefix}/etc' "$DLAUNCH_BUILD/Makefile" || skip "sysconfdir is fixed"
  mkdir -p moved/bin moved/etc/dlaunch "$XDG_CONFIG_HOME/dlaunch"
  cp "$DLAUNCH_BUILD/dlaunch" moved/bin
  echo 'env: {A: site, B: site}' >moved/etc/dlaunch/defaults.yaml
  echo 'env: {B: user}' >"$XDG_CONFIG_HOME/dlaunch/defaults.yaml"
  PATH=$PWD/moved/bin:$PATH resolve -n 1 -- hostname
  assert_output_contains $'A: site\n  B: user'
}

@test "paths start at the file that holds them, and at the current folder in a flag" {
  mkdir jobs
  printf 'command: hostname\nranks: 1\nworkdir: .\noutput: {dir: logs}\n' >jobs/job.yaml
  resolve jobs/job.yaml
  assert_output_contains "workdir: $PWD/jobs"$'\n'
  assert_output_contains "dir: $PWD/jobs/logs"
  resolve jobs/job.yaml --set output.dir=logs
  assert_output_contains "dir: $PWD/logs"
}

@test "a job file gives the same job however it was saved" {
  printf 'command: echo café\nranks: 2\nenv:\n  A: 1.10\n' >clean
  cp clean job.yaml
  resolve job.yaml
  local expected=$output conversion
  for conversion in 'sed s/$/\r/' 'tr \n \r' 'sed 1s/^/\xef\xbb\xbf/' 'iconv -f utf8 -t utf16' \
    'iconv -f utf8 -t utf16be' 'sed s/ranks/RANKS/' 'sed G'; do
    $conversion <clean >job.yaml
    refute cmp -s clean job.yaml
    resolve job.yaml
    assert_equal "$output" "$expected"
  done
}

# past_limit MESSAGE PYTHON: a job file with the text of that expression is refused within 256 MB.
past_limit() {
  local cap='ulimit -v 262144'
  # The address sanitizer reserves terabytes.
  if grep -q __asan_init "$DLAUNCH_BUILD/dlaunch"; then
    cap=:
  fi
  python3 -c "print('command: x\n' + $2)" >job.yaml
  on_this_host bash -c "$cap; exec dlaunch job.yaml"
  assert_status 2
  assert_stderr_contains "$1"
}

@test "input past a limit is refused" {
  past_limit "limit of 4 MiB" '"#" * 5000000'
  past_limit "limit of 16" '"env: " + "[" * 1000000'
  past_limit "limit of 300000 values" '"hosts: [" + "a," * 1000000 + "]"'
  past_limit "limit of 300000 values" \
    '"k0: &a0 x\n" + "".join(f"k{i+1}: &a{i+1} [" + f"*a{i}," * 9 + "]\n" for i in range(12))'
  past_limit "or 8 MiB" '"name: &a " + "x" * 1000000 + "\nhosts: [" + "*a," * 1000 + "]"'
  past_limit "more keys than the limit" '"env:\n" + "".join(f" A{i}: x\n" for i in range(2000))'
  past_limit "more anchors than" '"hosts:\n" + "".join(f"- &a{i} x\n" for i in range(2000))'
  past_limit "128 KiB" '"env: {A: " + "x" * 200000 + "}"'
  past_limit "more roles than" '"roles:\n" + "".join(f" r{i}: {{ranks: 1}}\n" for i in range(300))'
  past_limit "limit of 16 MiB" '"env:\n" + "".join(f" A{i}: " + "x" * 100000 + "\n" for i in range(30))
    + "roles:\n" + "".join(f" r{i}: {{ranks: 1}}\n" for i in range(200))'
  past_limit "limit of 262144 names" '"hosts: " + "n" * 230 + "[1-999999999999]"'
  past_limit "limit of 1048576 names" '"hosts: " + "n[1-1000]," * 100000'
  past_limit "limit of 32 MiB" '"hostfile: /dev/zero"'
  past_limit "from 1 to 16777216" '"ranks: 99999999999999999999"'
}

@test "the most roles, each extending 500 of 1,000 variables, are planned" {
  python3 -c 'print("command: x\nenv:\n" + "".join(f" V{i}: a\n" for i in range(1000)) + "roles:")
for role in range(256):
    print(f" r{role}:\n  ranks: 1\n  env:")
    print("".join(f"   V{i}: ${{V{i}}}:{role}\n" for i in range(500)))' >job.yaml
  on_this_host dlaunch plan job.yaml --oversubscribe --env 255
  assert_success
  assert_matches "$output" $'\nV499=a:255\n'
  assert_matches "$output" $'\nV500=a\n'
}

@test "host lists expand as scontrol's do" {
  need_command scontrol
  printf 'ClusterName=test\nSlurmctldHost=localhost\n' >slurm.conf
  local list count=0
  while read -r list; do
    # Slurm keeps a repeated name, which to a job is one more slot on the same host.
    assert_equal "$(dlaunch plan --topology 'core:1 pu:1' --format json -H "$list" \
      --map-by ppr:1:node | jq -r '.ranks[].host')" \
      "$(SLURM_CONF=slurm.conf scontrol show hostnames "$list" | awk '!seen[$0]++')"
    count=$((count + 1))
  done < <(python3 "$ROOT/tests/integration/programs/random_host_lists.py" 60)
  assert_equal "$count" 60
}
