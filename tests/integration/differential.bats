# Launch lines drawn by chance give the same layout bare, with dlaunch in front, recorded, replayed, exported and imported.
# bats file_tags=slow

load helpers

setup() {
  common_setup
  need_cluster
  need_command slurmctld slurmd munged
  local name
  for name in openmpi4 openmpi5 mpich4 mpich5 intelmpi srun; do use_launcher $name; done
}

# compare SECONDS ARGUMENT...
compare() {
  capture timeout "$1" "$ROOT/tests/differential/compare" --jobs 3 "${@:2}"
}

@test "a few dozen lines" {
  compare 900 --lines 4
  assert_success
}

@test "300 lines for each launcher, with 95% of the imports exact" {
  full_suite_only
  compare 14400 --lines 300 --least-imports 95 --flavour={openmpi4,openmpi5,mpich4,mpich5,srun}
  assert_success
}

@test "300 lines for Intel MPI, whose pinning import only warns of" {
  full_suite_only
  compare 3600 --lines 300 --flavour intelmpi
  assert_success
}

@test "a replay that binds otherwise is caught" {
  mkdir faulty
  cat >faulty/dlaunch <<SCRIPT
#!/bin/sh
if [ -e record.json ]; then sed -i 's/"pus": [^ ]*,/"pus": "5",/' record.json; fi
exec "$DLAUNCH_BUILD/dlaunch" "\$@"
SCRIPT
  chmod +x faulty/dlaunch
  DLAUNCH_BUILD=$PWD/faulty compare 300 --lines 1 --flavour mpich5 --only replay
  assert_status 1
  assert_output_contains "| mpich5 | 1 | 1 wrong |"
}
