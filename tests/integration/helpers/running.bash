# Runs commands under the test bed's watchdog. Whatever a command's own status, the test fails if
# it outlasts TIME_LIMIT seconds or leaves a process behind. It gets the caller's standard input,
# and leaves $status, $output, ${lines[@]} and $stderr for the asserts.

: "${TIME_LIMIT:=60}"

# on_this_host COMMAND...: needs no root.
on_this_host() {
  capture watchdog "$TIME_LIMIT" "$@"
}

# on_hosts [OPTION...] N COMMAND...: runs the command on node0 of the hosts node0 ... node<N-1>.
#
#   --with SCHEDULER          start tests/testbed/with-SCHEDULER first, as in --with slurm
#   --user                    run as an ordinary user, who gets a copy of the build on PATH
#   --debian13                run Debian 13's programs; DLAUNCH_TEST_SYSTEM=debian13 does so for all
#   --ipv6, --docker-bridge, --loopback-name   see tests/testbed/cluster
on_hosts() {
  local options=() scheduler=() user=() system=() name
  if [[ ${DLAUNCH_TEST_SYSTEM:-} == debian13 ]]; then set -- --debian13 "$@"; fi
  need_cluster
  while [[ $1 == --* ]]; do
    case $1 in
      --with) scheduler=("with-$2") && shift ;;
      --debian13)
        [[ -d $DLAUNCH_TEST_CACHE/debian13 ]] || missing "needs Debian 13: see scripts/install-needs" || return
        system=(with-debian13)
        ;;
      --user)
        copy_build_for_ordinary_user
        user=(as-user env "PATH=$BATS_TEST_TMPDIR/bin:$PATH")
        ;;
      *) options+=("$1") ;;
    esac
    shift
  done
  for name in ASAN_OPTIONS UBSAN_OPTIONS LSAN_OPTIONS "${pretend_variables[@]}"; do
    if [[ -v $name ]]; then options+=(--login-env "$name"); fi
  done
  capture "${system[@]}" cluster "${options[@]}" "$1" "${scheduler[@]}" \
    watchdog "$TIME_LIMIT" "${user[@]}" "${@:2}"
}

# pretend_hardware DESCRIPTION [HOST]: from here on, commands see an hwloc synthetic machine of up
# to 128 hardware threads, such as "package:2 core:4 pu:2", on every host; a later call can give
# one HOST another. They can bind to it: `taskset` and `where-am-i` show the result.
pretend_hardware() {
  local library=$DLAUNCH_BUILD/test-programs/pretend_affinity.so name=HWLOC_SYNTHETIC
  compile_once "$library" "$ROOT/tests/testbed/pretend_affinity.c" cc -shared -fPIC
  if (($# > 1)); then name=PRETEND_HARDWARE_$2; fi
  export "$name=$1" HWLOC_THISSYSTEM=1 LD_PRELOAD=$library
  export ASAN_OPTIONS=${ASAN_OPTIONS:+$ASAN_OPTIONS:}verify_asan_link_order=0
  pretend_variables+=("$name" HWLOC_THISSYSTEM LD_PRELOAD)
}

# The checkout may lie in a folder that only its owner can enter.
copy_build_for_ordinary_user() {
  mkdir -p "$BATS_TEST_TMPDIR/bin"
  cp "$DLAUNCH_BUILD"/dlaunch{,-shim} "$BATS_TEST_TMPDIR/bin"
  open_to_ordinary_user
}

open_to_ordinary_user() {
  chmod a+x "$BATS_RUN_TMPDIR"
  chmod -R a+rwX "$BATS_TEST_TMPDIR"
}

capture() {
  last_command=$*
  status=0
  output=$("$@" 2>"$BATS_TEST_TMPDIR/stderr" 3>&- 4>&-) || status=$?
  stderr=$(<"$BATS_TEST_TMPDIR/stderr")
  # Tests that run side by side crowd each other's CPUs, and any long run may rightly say so.
  if [[ ! -v RUNS_ALONE && $stderr == *"; see dlaunch report "* ]]; then
    stderr=$(sed '/^dlaunch: .*; see dlaunch report [0-9a-f]*$/d' <<<"$stderr")
  fi
  mapfile -t lines < <(printf '%s' "$output")
  if ((status == 99)); then fail "the watchdog objects"; fi
}
