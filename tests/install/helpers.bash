# What the tests of installing share. They build without optimisation, to save time.

source "$(dirname "${BASH_SOURCE[0]}")/../integration/helpers.bash"

# Unlike common_setup, this leaves the build under test off PATH.
install_setup() {
  DLAUNCH_BUILD=/nonexistent common_setup
  export PATH=$ROOT/tests/testbed:/usr/sbin:/usr/bin:/sbin:/bin CFLAGS=-O0
  use_launcher openmpi4
  use_mpi_program identity
  cp "$MPI_PROGRAM" "$ROOT/config/examples/hello.yaml" .
  echo '{command: ./identity, hosts: [node1:2, node0:1]}' >mpi.yaml
}

# assert_jobs_run COMMAND...: on test hosts, COMMAND starts dlaunch as an ordinary user.
assert_jobs_run() {
  open_to_ordinary_user
  on_hosts 1 "$@" hello.yaml
  assert_success
  assert test -n "$output"

  on_hosts 2 "$@" mpi.yaml
  assert_success
  assert_mpi_ranks "0 node1 1 node1 2 node0"
}

# assert_mpi_ranks "RANK HOST ...": what ./identity has printed. A bare launcher mixes the ranks' lines.
assert_mpi_ranks() {
  assert_equal "$(grep -oE '[0-9] node[01]' <<<"$output" | sort | xargs)" "$1"
}

# assert_pmix_works as-user DLAUNCH: the shim on its own is what needs PMIx.
assert_pmix_works() {
  on_hosts 1 "$1" mpirun.openmpi --oversubscribe -n 2 "$2-shim" printenv RANK
  assert_success
  assert_sorted_output 0 1
}

# assert_site_defaults_apply PREFIX
assert_site_defaults_apply() {
  echo 'env: {SITE: ours}' | install -D -m 644 /dev/stdin "$1/etc/dlaunch/defaults.yaml"
  on_hosts 1 as-user "$1/bin/dlaunch" -n 1 -- printenv SITE
  assert_output ours
}

# assert_library_works PREFIX: an example builds against that libdlaunch through pkg-config, and runs.
assert_library_works() {
  local flags
  read -ra flags <<<"$(PKG_CONFIG_PATH=$1/lib/pkgconfig pkg-config --cflags --libs dlaunch)"
  mpi_compile openmpi4 -o ping_leaders "$ROOT/config/examples/ping_leaders.c" "${flags[@]}"
  LD_LIBRARY_PATH=$1/lib on_hosts 2 "$1/bin/dlaunch" -H node0:1,node1:1 -- ./ping_leaders
  assert_success
  assert_output_contains "node0 to node1 and back"
}
