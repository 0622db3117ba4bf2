# The conda recipe, built by rattler-build with conda-forge's compiler and libraries.

load helpers

setup() {
  full_suite_only
  need_command micromamba
  MICROMAMBA=$(command -v micromamba)
  "$ROOT/scripts/package" conda "$BATS_FILE_TMPDIR"
  install_setup
}

@test "an ordinary user installs the conda package, and runs jobs with it" {
  need_root
  cp -r "$BATS_FILE_TMPDIR/conda" channel
  open_to_ordinary_user
  # The test hosts cannot reach conda-forge, so this user is one of the machine's.
  setpriv --reuid=nobody --regid=nogroup --clear-groups env HOME="$PWD" MAMBA_ROOT_PREFIX="$PWD/mamba" \
    timeout 600 "$MICROMAMBA" create --yes --prefix "$PWD/environment" \
    --override-channels -c "file://$PWD/channel" -c conda-forge dlaunch

  assert_jobs_run as-user "$PWD/environment/bin/dlaunch"
  assert_pmix_works as-user "$PWD/environment/bin/dlaunch"
  assert_site_defaults_apply environment
}
