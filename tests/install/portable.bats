# The archives and wheels of `scripts/package portable`, as an ordinary user meets them.

load helpers

GLIBC=$DLAUNCH_TEST_CACHE/glibc-2.28
DEBIAN_ARM=$DLAUNCH_TEST_CACHE/debian-arm64
PACKAGES=$BATS_FILE_TMPDIR

has_tools() { [[ $HOSTTYPE == x86_64 && -d $GLIBC ]] && hash aarch64-linux-gnu-gcc qemu-aarch64 patchelf; }

# bats cannot skip here, so setup does that.
setup_file() {
  "$ROOT/scripts/install-needs" test-install
  has_tools || return 0
  # Told where cmocka is, the Arm build's tree can build the unit tests too. Warnings are errors,
  # since only this compiler sees code that takes a char to be signed.
  enable_werror=yes CMOCKA_CFLAGS=-I$DEBIAN_ARM/usr/include \
    CMOCKA_LIBS="$DEBIAN_ARM/usr/lib/aarch64-linux-gnu/libcmocka.so -Wl,--allow-shlib-undefined" \
    "$ROOT/scripts/package" portable "$PACKAGES"
}

setup() {
  has_tools || missing "needs an x86_64 machine, and all of scripts/install-needs test-install"
  install_setup
  VERSION=$("$ROOT/configure" --version | sed -n '1s/.* //p')
}

# unpack MACHINE: sets TREE to the archive's folder.
unpack() {
  tar -xzf "$PACKAGES/dlaunch-$VERSION-linux-$1.tar.gz"
  TREE=$PWD/dlaunch-$VERSION-linux-$1
  open_to_ordinary_user
}

# assert_shim_and_line_work LAUNCHER...: the launcher's line starts one rank on each of two hosts.
assert_shim_and_line_work() {
  local bed=(2)
  if [[ $1 == srun ]]; then bed=(--with slurm 2); fi
  open_to_ordinary_user
  on_hosts "${bed[@]}" as-user "$@" "$TREE/bin/dlaunch-shim" ./identity
  assert_success
  assert_mpi_ranks "0 node0 1 node1"
  on_hosts "${bed[@]}" as-user "$TREE/bin/dlaunch" "$@" ./identity
  assert_success
  assert_mpi_ranks "0 node0 1 node1"
}

# emulate_arm ROOT [OPTION...]: puts scripts in place of the two programs of TREE, since the kernel
# cannot start those itself. ROOT has the loader and the libraries.
emulate_arm() {
  local program
  for program in "$TREE"/bin/dlaunch{,-shim}; do
    mv "$program" "$program.arm"
    printf '#!/bin/sh\nexec qemu-aarch64 -L %s %s "$@"\n' "$*" "$program.arm" >"$program"
    chmod +x "$program"
  done
}

@test "each archive is one small folder, has its licences, and needs nothing but glibc 2.28" {
  for machine in x86_64 aarch64; do
    archive=$PACKAGES/dlaunch-$VERSION-linux-$machine.tar.gz
    assert test "$(stat -c %s "$archive")" -lt 5000000
    assert_equal "$(tar -tzf "$archive" | cut -d/ -f1 | uniq)" "dlaunch-$VERSION-linux-$machine"
    unpack $machine
    for name in dlaunch hwloc jansson libyaml; do
      assert grep -qi copyright "$TREE/share/licenses/dlaunch/$name"*.txt
    done
    for file in "$TREE"/{bin/dlaunch,bin/dlaunch-shim,lib/libdlaunch.so}; do
      headers=$("$machine-linux-gnu-objdump" -p "$file")
      assert_equal "$(awk '$1 == "NEEDED" && $2 !~ /^(lib(c|m|dl|pthread)\.so|ld-linux)/' <<<"$headers")" ""
      assert_equal "$({ echo GLIBC_2.28 && grep -o 'GLIBC_.*' <<<"$headers"; } | sort -V | tail -n 1)" GLIBC_2.28
      refute grep -E 'RPATH|RUNPATH' <<<"$headers"
    done
  done
}

@test "it runs from a path with a space and through a link, with the defaults in its own folder" {
  unpack x86_64
  mv "$TREE" "my tools"
  ln -s "my tools/bin/dlaunch" linked
  assert_jobs_run as-user ./linked
  assert_pmix_works as-user "$PWD/my tools/bin/dlaunch"
  assert_site_defaults_apply "my tools"
}

@test "its libraries and the user's stay apart" {
  unpack x86_64
  mkdir theirs
  touch theirs/lib{hwloc.so.15,yaml-0.so.2,jansson.so.4,iconv.so.2}
  local show=(sh -c 'env | grep -E "^(LD_|HWLOC_)"; grep -cE "hwloc|yaml|jansson" /proc/$$/maps /proc/$PPID/maps -h; :')
  on_hosts 1 as-user "$TREE/bin/dlaunch" --launcher mpiexec.mpich -n 1 -- "${show[@]}"
  assert_output 0 0
  on_hosts 1 as-user env "LD_LIBRARY_PATH=$PWD/theirs" "$TREE/bin/dlaunch" --launcher local -n 1 -- "${show[@]}"
  assert_output "LD_LIBRARY_PATH=$PWD/theirs" 0 0

  # hwloc_topology_init() is what would load another hwloc's plugins.
  refute grep -q HWLOC_PLUGINS_BLACKLIST "$TREE"/bin/*
}

@test "the shim alone and a line work under Open MPI 4" {
  unpack x86_64
  assert_shim_and_line_work "$LAUNCHER" -H node0,node1 -n 2
}

@test "the shim alone and a line work under Open MPI 5, in conda's LD_LIBRARY_PATH" {
  unpack x86_64
  use_launcher openmpi5
  mpi_compile openmpi5 -D_GNU_SOURCE -o identity "$ROOT/tests/integration/programs/identity.c"
  assert_shim_and_line_work "$LAUNCHER" -H node0,node1 -n 2
  on_hosts 2 as-user env "LD_LIBRARY_PATH=$DLAUNCH_TEST_CACHE/openmpi5/lib" \
    "$TREE/bin/dlaunch" --launcher "$LAUNCHER" -H node0,node1 -n 2 -- ./identity
  assert_success
  assert_mpi_ranks "0 node0 1 node1"
}

@test "the shim alone and a line work under srun --mpi=pmix" {
  unpack x86_64
  need_command slurmctld
  assert_shim_and_line_work srun --mpi=pmix -N 2
}

@test "the shim alone and a line use the PMIx that is inside a site's Open MPI 4.0" {
  unpack x86_64
  local mpirun=("$DLAUNCH_TEST_CACHE/openmpi4-own-pmix/bin/mpirun" -H "node0,node1" -n 2)
  mpi_compile openmpi4-own-pmix -D_GNU_SOURCE -o identity "$ROOT/tests/integration/programs/identity.c"
  assert_shim_and_line_work "${mpirun[@]}"

  on_hosts 2 as-user "${mpirun[@]}" "$TREE/bin/dlaunch-shim" \
    sh -c 'grep -oE "libpmix|mca_pmix_pmix3x" /proc/$PPID/maps | sort -u'
  assert_output mca_pmix_pmix3x mca_pmix_pmix3x
}

@test "it runs a job on a system that has only glibc 2.28 and a shell" {
  need_command busybox
  unpack x86_64
  mkdir -p system/{bin,usr/bin}
  cp -r "$GLIBC"/x86_64-conda-linux-gnu/sysroot/lib64 system
  cp "$GLIBC"/x86_64-conda-linux-gnu/sysroot/usr/bin/getconf system/usr/bin
  cp "$(command -v busybox)" system/bin/sh
  mkdir -m 1777 system/{dev,proc,sys,tmp}
  mv "$TREE" system/dlaunch
  cat >in-system <<'SCRIPT'
set -e
for folder in dev proc sys; do mount --rbind /$folder system/$folder; done
exec env -i PATH=/usr/bin HOME=/tmp /usr/sbin/chroot --userspec="$(id -u tester):$(id -u tester)" system "$@"
SCRIPT
  on_hosts 1 unshare --mount sh in-system /dlaunch/bin/dlaunch -n 1 -- getconf GNU_LIBC_VERSION
  assert_success
  assert_output "glibc 2.28"
}

@test "it runs an MPI job on two hosts with the loader and the libraries of glibc 2.28" {
  unpack x86_64
  # Debian's mpirun needs Debian's glibc, so only these two programs are pointed at the old one.
  local old=$GLIBC/x86_64-conda-linux-gnu/sysroot/lib64
  patchelf --set-interpreter "$old/ld-linux-x86-64.so.2" --force-rpath --set-rpath "$old" "$TREE"/bin/*
  assert_jobs_run as-user "$TREE/bin/dlaunch"
  on_hosts 2 as-user "$TREE/bin/dlaunch" -H node0,node1 -n 2 -- sh -c 'grep -om1 "libc-[0-9.]*so" /proc/$PPID/maps'
  assert_output libc-2.28.so libc-2.28.so
}

@test "a program builds against its libdlaunch, and finds it with no variable" {
  unpack x86_64
  assert_library_works "$TREE"
  assert_contains "$(ldd ping_leaders)" "libdlaunch.so.0 => $TREE/lib/"
}

@test "pip puts the wheel's programs in a virtual environment, where they need no Python" {
  cp "$PACKAGES"/*.whl .
  open_to_ordinary_user
  on_hosts 1 as-user python3 -m venv venv
  assert_success
  on_hosts 1 as-user venv/bin/pip install --no-index --find-links . dlaunch
  assert_success
  unpack x86_64
  for folder in bin include lib share; do
    assert_equal "$(diff -r "$TREE/$folder" "venv/$folder" 2>&1 | grep -v '^Only in venv/')" ""
  done
  assert_jobs_run as-user venv/bin/dlaunch
  assert_pmix_works as-user "$PWD/venv/bin/dlaunch"
  assert_site_defaults_apply venv

  on_hosts 1 as-user venv/bin/pip uninstall --yes dlaunch
  assert_success
  assert_equal "$(find venv -name '*dlaunch*' ! -type d)" ""
}

@test "a site links to the module file, and a user loads it" {
  unpack x86_64
  mkdir -p modules/dlaunch
  ln -s "$TREE/share/modulefiles/dlaunch/$VERSION" modules/dlaunch
  cat >with-module <<'SCRIPT'
source /usr/share/lmod/lmod/init/bash
module use "$PWD/modules" && module load dlaunch && exec "$@"
SCRIPT
  assert_jobs_run as-user bash with-module dlaunch
  on_hosts 1 as-user bash with-module sh -c 'man --where dlaunch; pkg-config --modversion dlaunch; manpath -q'
  assert_equal "${lines[*]:0:2}" "$TREE/share/man/man1/dlaunch.1 $VERSION"
  assert_contains "${lines[2]}" /usr/share/man
}

@test "the Arm build passes the unit tests under emulation" {
  local tree=$PACKAGES/portable/aarch64 tests
  tests=$(make -s -C "$tree" print-unit-tests)
  # Its simulations take four minutes of an emulated processor.
  if [[ ${DLAUNCH_TEST_FULL:-} != 1 ]]; then tests=${tests/tests\/unit\/test_tune/}; fi
  # The full suite's further random cases would take far longer still.
  DLAUNCH_TEST_FULL='' make -s -C "$tree" check TESTS="$tests" CFLAGS=-O0 CPPFLAGS= VERBOSE=1 \
    LOG_COMPILER="timeout 1200 qemu-aarch64 -L $DEBIAN_ARM"
}

@test "the Arm build runs an MPI job on two hosts under emulation, on glibc 2.28" {
  unpack aarch64
  emulate_arm "$GLIBC/aarch64-conda-linux-gnu/sysroot"
  assert_jobs_run as-user "$TREE/bin/dlaunch"
}

# With such pages, the emulator cannot load any program that needs more than libc from glibc 2.28.
@test "the Arm build works with Arm's PMIx and with pages of 64 KB, under emulation" {
  unpack aarch64
  emulate_arm "$DEBIAN_ARM" -p 65536
  assert_shim_and_line_work "$LAUNCHER" -H node0,node1 -n 2
}
