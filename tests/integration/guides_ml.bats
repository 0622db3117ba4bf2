# The guides for the Trainer, for a sweep, and for Ray and Dask, run from their own pages.

# bats file_tags=slow

load helpers
load helpers/batch
load helpers/slurm

setup() {
  common_setup
  export HOME=$BATS_TEST_TMPDIR PYTHONDONTWRITEBYTECODE=1
  TIME_LIMIT=240
}

# use_programs_of PREFIX [SCRIPT]: puts the prefix's programs last on PATH. `python` becomes its
# interpreter, which passes its arguments to SCRIPT if one is given.
use_programs_of() {
  use_python "$1"
  mkdir "$BATS_TEST_TMPDIR/bin"
  printf '#!/bin/sh\nexec "%s" %s "$@"\n' "$PYTHON" "${2:-}" >"$BATS_TEST_TMPDIR/bin/python"
  chmod +x "$BATS_TEST_TMPDIR/bin/python"
  PATH=$BATS_TEST_TMPDIR/bin:$PATH:${PYTHON%/*}
}

# assert_guide_shows GUIDE LINE
assert_guide_shows() { assert grep -qxF -- "$2" "$ROOT/docs/guides/$1.md"; }

# train_until_taken_away COMMANDS: the commands take the job away in step 25 of 60.
train_until_taken_away() {
  need_command slurmctld slurmd munged sbatch
  use_programs_of transformers "$ROOT/tests/integration/programs/watch_training.py"
  # Slurm then leaves the signalling of the ranks to dlaunch, as it does with cgroups.
  export SLURM_TEST_PROCTRACK=pgid HF_HUB_OFFLINE=1 HOLD_AT=25 TAKE_AWAY=$1
  save_guide_files trainer
  guide_commands trainer "Run it" >run.sh
  guide_commands trainer "Check your cluster" >check.sh
  # What a kill in the middle of a later save would leave.
  mkdir -p out/checkpoint-50
  echo half >out/checkpoint-50/model.safetensors
  under slurm 2 <<'SCRIPT'
scontrol update PartitionName=main PreemptMode=REQUEUE GraceTime=120
bash -e check.sh >settings
bash -e run.sh &
until [[ -e held.0 && -e held.1 ]]; do kill -0 $! && sleep 0.1 || exit; done
eval "$TAKE_AWAY"
wait $!
SCRIPT
  assert_success
}

assert_no_step_is_lost_or_repeated() {
  local expected
  expected=$(seq -f '0 %g' 25 && seq -f '1 %g' 26 60)
  assert_equal "$(<steps.0)" "$expected"
  assert_equal "$(<steps.1)" "$expected"
  assert cmp final/model.safetensors out/checkpoint-60/model.safetensors
}

@test "the Trainer saves when it is preempted, and goes on from that step" {
  train_until_taken_away 'scontrol create PartitionName=urgent Nodes=ALL PriorityTier=9
    sbatch -Q -p urgent -N2 --exclusive -o /dev/null --wrap "ls >between-rounds"'
  assert_no_step_is_lost_or_repeated
  assert test -s between-rounds
  refute grep -x final between-rounds
  assert_matches "$(xargs <settings)" "GraceTime=120 PreemptMode=REQUEUE KillWait = 5.* ProctrackType"
}

@test "the Trainer goes on past the time limit, to the same weights as a run that never stops" {
  full_suite_only
  export OMP_NUM_THREADS=1
  train_until_taken_away 'scancel --batch --signal=USR1 1'
  assert_no_step_is_lost_or_repeated
  mv final interrupted
  rm -r out
  unset HOLD_AT
  on_hosts 2 dlaunch job.yaml -H node0,node1
  assert_success
  assert cmp {final,interrupted}/model.safetensors
}

# follow_sweep_guide HEADING
follow_sweep_guide() {
  guide_commands sweep "$1" >step.sh
  on_this_host bash -e step.sh
}

@test "a sweep's failed variants are found, corrected and resumed" {
  need_command jq
  save_guide_files sweep
  follow_sweep_guide "Run the sweep"
  assert_status 1
  # Without the columns of the times and the hosts.
  table() { sed -n '/^VARIANT.*STATE/,/^ *5 /p' | awk '{ print $1, $2, $3, $4, $5, $NF }'; }
  assert_equal "$(table <<<"$output" | wc -l)" 7
  assert_equal "$(table <<<"$output")" "$(table <"$ROOT/docs/guides/sweep.md")"

  follow_sweep_guide "Find out why a variant failed"
  assert_success
  assert_guide_shows sweep "$output$stderr"

  follow_sweep_guide "Correct it and resume"
  assert_success
  assert_equal "$(grep -o '^\[[0-9]\] loss' <<<"$output" | sort | xargs)" "[4] loss [5] loss"

  follow_sweep_guide "Use the results"
  assert_success
  assert_guide_shows sweep "$output"
}

@test "the sweep runs as one batch job" {
  need_command slurmctld slurmd munged sbatch jq
  save_guide_files sweep
  guide_commands sweep "On a batch cluster" >step.sh
  on_hosts --with slurm 2 bash -e step.sh </dev/null
  assert_status 1
  assert_equal "$(jq -r '.variants[].state' runs/*/results.json | uniq -c | xargs)" "4 succeeded 2 failed"
}

# check_framework HEADING DRIVER: runs steps.sh and then that section. The Python on stdin is added to
# the driver. The watchdog objects to a daemon that is left.
check_framework() {
  use_programs_of "${1,,}"
  pretend_hardware "core:8 pu:1"
  save_guide_files ray-and-dask
  cat >>"$2"
  guide_commands ray-and-dask "$1" >>steps.sh
  # The test hosts have no route to any other address, and count each attempt to find one.
  echo 'for host in node0 node1; do on-host $host nstat -asz IpOutNoRoutes; done >routes' >>steps.sh
  on_hosts 2 bash -e steps.sh </dev/null
  assert_success
  assert_equal "$(grep -o 'sum .*' <<<"$output")" "sum 328350 from node0 node1"
  assert_equal "$(awk '/NoRoutes/ { print $2 }' routes | xargs)" "0 0"
}

@test "Ray works on both hosts, reaches no other, needs its token, and ends with its driver" {
  # To learn its own address, Ray always asks the kernel for a route to 8.8.8.8, and sends nothing.
  # Here that address is each test host itself.
  cat >steps.sh <<'SCRIPT'
on-host node0 ip route add local 8.8.8.8 dev eth0 src 10.77.0.1
on-host node1 ip route add local 8.8.8.8 dev eth0 src 10.77.0.2
SCRIPT
  check_framework Ray ray_driver.py <<'PYTHON'
import subprocess
print("CPUs", ray.cluster_resources()["CPU"])
for token in os.environ["RAY_AUTH_TOKEN"], "wrong":
    answer = subprocess.run(["ray", "health-check"], env=os.environ | {"RAY_AUTH_TOKEN": token})
    print("admitted" if answer.returncode == 0 else "refused")
PYTHON
  assert_equal "$(grep -oE 'CPUs .*|admitted|refused' <<<"$output" | xargs)" "CPUs 8.0 admitted refused"
}

@test "Dask works on both hosts, reaches no other, needs its certificate, and ends with its driver" {
  check_framework Dask dask_driver.py <<'PYTHON'
import ssl
connection = socket.create_connection((os.environ["MASTER_ADDR"], os.environ["MASTER_PORT"]))
without_certificate = ssl.create_default_context(cafile="dask.pem")
try:
    without_certificate.wrap_socket(connection, server_hostname="dask").recv(1)
except ssl.SSLError as error:
    print("refused:", error.reason)
PYTHON
  assert_output_contains "refused: TLSV13_ALERT_CERTIFICATE_REQUIRED"
  assert_equal "$(grep -cE 'Threads: +4$' <<<"$stderr")" 2
}
