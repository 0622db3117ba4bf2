# For tests of jobs that run at once. Load it after `helpers` and `helpers/batch`.

sharing_setup() {
  common_setup
  export PATH=$ROOT/tests/integration/programs:$PATH
  pretend_hardware "package:2 core:4 pu:1"
}

# scenario [OPTION...] [N]: runs the script on standard input here, or as on_hosts does on N hosts.
# It stops at the first failure, and can use `await` and the functions below.
scenario() {
  { declare -f await are_held held states is_in_state submit queue_is_empty && echo 'set -euo pipefail' && cat; } >scenario.bash
  if (($# == 0)); then on_this_host bash scenario.bash </dev/null; else on_hosts "$@" bash scenario.bash </dev/null; fi
}

# are_held COUNT: whether so many ranks of programs/hold have started.
are_held() { (($(find . -maxdepth 1 -name 'held.*' | wc -l) >= $1)); }

# held [NAME]: what the ranks of programs/hold have, in order, between commas.
held() { cat held."${1:-}"* | sort -V | paste -sd,; }

# Every host then has just what the test bed's Slurm grants: eight cores and four GPUs. Two cores of
# each NUMA domain are left, as a cgroup would leave them.
pretend_slurms_own_hosts() {
  pretend_four_gpus
  taskset -pc 0-1,6-7,12-13,18-19 $BASHPID >/dev/null
}
