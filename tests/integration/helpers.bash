# What every integration test loads. A test file looks like this:
#
#   load helpers
#   setup() { common_setup; }
#
#   @test "ranks are dealt to the hosts in turn" {
#     use_launcher openmpi5
#     pretend_hardware "package:2 core:2 pu:1"
#     on_hosts 2 dlaunch --launcher "$LAUNCHER" -H node0,node1 -n 2 -- where-am-i
#     assert_success
#     assert_sorted_output "0 node0 0-3" "1 node1 0-3"
#   }
#
# Run it with `bats tests/integration/FILE.bats`. DLAUNCH_BUILD names the build to test (./build).
#
#   helpers/needs.bash     launchers, frameworks and MPI programs; skipping when one is missing
#   helpers/running.bash   running a command here or on test hosts; pretend hardware
#   helpers/asserts.bash   checks that say what they saw
#   helpers/guides.bash    the files and commands of a guide in the manual

bats_require_minimum_version 1.5.0

ROOT=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")
DLAUNCH_BUILD=$(realpath "${DLAUNCH_BUILD:-$ROOT/build}")
export ROOT DLAUNCH_BUILD

source "$ROOT/tests/testbed/prefixes.bash"
source "$ROOT/tests/integration/helpers/asserts.bash"
source "$ROOT/tests/integration/helpers/guides.bash"
source "$ROOT/tests/integration/helpers/needs.bash"
source "$ROOT/tests/integration/helpers/running.bash"

# Puts the build and the test bed's tools on PATH, hides the user's own settings, and enters an
# empty folder that every test host sees.
common_setup() {
  export PATH=$DLAUNCH_BUILD:$ROOT/tests/testbed:$PATH
  export XDG_CONFIG_HOME=$BATS_TEST_TMPDIR/config XDG_CACHE_HOME=$BATS_TEST_TMPDIR/cache
  export XDG_STATE_HOME=$BATS_TEST_TMPDIR/state
  # Tests run side by side, and must not wait for each other's CPUs.
  export DLAUNCH_SHARING_GROUP=$BATS_TEST_TMPDIR
  mkdir "$BATS_TEST_TMPDIR/work"
  cd "$BATS_TEST_TMPDIR/work" || return
}
