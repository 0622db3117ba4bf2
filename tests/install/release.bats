# The release tarball and the Debian package made from it.

load helpers

setup_file() {
  need_command dh
  DEB_BUILD_OPTIONS="nocheck noopt terse" "$ROOT/scripts/package" "$BATS_FILE_TMPDIR"
}

setup() { install_setup; }

@test "the Debian package installs, and an ordinary user runs jobs with it" {
  # The machine is left as it was: the package goes into an overlay that ends with the namespace.
  cat >with-package <<'SCRIPT'
set -e
mount -t tmpfs tmpfs layers
for folder in /usr /etc /var; do
  mkdir -p "layers$folder/upper" "layers$folder/work"
  mount -t overlay overlay -o "lowerdir=$folder,upperdir=layers$folder/upper,workdir=layers$folder/work" "$folder"
done
dpkg --no-triggers --path-include='/usr/share/*' --install dlaunch_*.deb >&2
exec "$@"
SCRIPT
  mkdir layers
  cp "$BATS_FILE_TMPDIR"/dlaunch_*.deb .
  need_cluster
  # shellcheck disable=SC2317
  cluster() { unshare --mount sh with-package cluster "$@"; }

  assert_jobs_run as-user dlaunch
  assert_pmix_works as-user dlaunch
  on_hosts 1 man --where dlaunch dlaunch-shim
  assert_success
  refute test -e /usr/bin/dlaunch
}

@test "the tarball builds where libiconv is apart from libc, and installs through DESTDIR" {
  # This prefix has conda's hwloc, and GNU libiconv with its header.
  use_launcher openmpi5
  local conda=$DLAUNCH_TEST_CACHE/openmpi5
  tar -xf "$BATS_FILE_TMPDIR"/dlaunch-*.tar.gz
  (cd dlaunch-* && ./configure --prefix=/opt/dlaunch CPPFLAGS="-I$conda/include" \
    LDFLAGS="-L$conda/lib -Wl,-rpath,$conda/lib" && make install DESTDIR="$OLDPWD/stage")
  rm -r dlaunch-*
  assert_equal "$(echo stage/*/*)" stage/opt/dlaunch
  assert test -f stage/opt/dlaunch/share/man/man1/dlaunch.1
  assert grep -q libiconv.so stage/opt/dlaunch/bin/dlaunch

  assert_jobs_run as-user stage/opt/dlaunch/bin/dlaunch
  assert_library_works "$PWD/stage/opt/dlaunch"
  assert_pmix_works as-user stage/opt/dlaunch/bin/dlaunch
}
