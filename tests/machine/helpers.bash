# What every test on the emulated machine loads. Run a file with `tests/machine/run FILE`.
#
# The machine has 2 packages of 2 cores of two threads: CPUs 0-3 and 4-7. It is slow, so each test
# starts few jobs.

[[ ${IN_TEST_MACHINE:-} == 1 ]] || { echo "run this file with tests/machine/run" >&2 && exit 1; }

load ../integration/helpers
load ../integration/helpers/batch
load ../integration/helpers/sharing
TIME_LIMIT=400

machine_setup() {
  common_setup
  PATH=$ROOT/tests/integration/programs:$PATH
  # Eight emulated CPUs share a few real ones, so ranks that spin would starve the others.
  export OMPI_MCA_mpi_yield_when_idle=1
  cat >describe <<'SCRIPT'
#!/bin/sh
while read -r name value; do [ "$name" != Cpus_allowed_list: ] || cpus=$value; done </proc/$$/status
echo "$RANK $cpus $OMP_NUM_THREADS"
SCRIPT
  chmod +x describe
}

# new_cgroup FOLDER [FILE=VALUE...]: sets IN_CGROUP to the words that run a command in that group.
new_cgroup() {
  local setting
  mkdir -p "$1"
  for setting in "${@:2}"; do echo "${setting#*=}" >"$1/${setting%%=*}"; done
  IN_CGROUP=(sh -c 'echo $$ >"$0/cgroup.procs" && exec "$@"' "$1")
}

# The kernel counts a killed process as finished a moment before it frees the last batch of its
# pages. With huge pages that batch is the whole cgroup's memory, and the out-of-memory killer may
# then take dlaunch as a second victim.
switch_off_huge_pages() { echo never >/sys/kernel/mm/transparent_hugepage/enabled; }
