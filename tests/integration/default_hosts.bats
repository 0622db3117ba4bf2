# Hosts that come from a launcher's own setting, such as HYDRA_HOST_FILE.

load helpers

setup() {
  common_setup
  export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
  printf '%s\n' "node1 slots=2" "node2 slots=1" >slots
  printf '%s\n' node1:2 node2:1 >colons
  # For three ranks of a bare launcher. Open MPI 5 may never return if a rank ends before the
  # others have started, so they wait for each other.
  cat >meet <<'SCRIPT'
#!/bin/sh
uname -n | tee -a arrived
until [ $(($(wc -l <arrived) % 3)) -eq 0 ]; do sleep 0.02; done
SCRIPT
  chmod +x meet
}

# check_variable LAUNCHER NAME=VALUE: the bare launcher, run and plan all use the variable's hosts,
# and the job's own hosts win.
check_variable() {
  use_launcher "$1"
  cat >cases <<'SCRIPT'
"$1" -n 3 ./meet | sort | xargs
dlaunch --launcher "$1" -- uname -n | sort | xargs
dlaunch plan --launcher "$1" -- true | awk 'NR > 1 { print $2 }' | xargs
dlaunch plan --launcher "$1" --topology "core:4 pu:1" -- true | awk 'NR > 1 { print $2 }' | xargs
dlaunch --launcher "$1" -H node2:1,node0:1 -- sh -c 'echo $RANK:$(uname -n)' | sort | xargs
SCRIPT
  on_hosts 3 env "$2" bash cases "$LAUNCHER" </dev/null
  local hosts="node1 node1 node2"
  assert_output "$hosts" "$hosts" "$hosts" "$hosts" "0:node2 1:node0"
}

@test "Open MPI 4's default hostfile" { check_variable openmpi4 "OMPI_MCA_orte_default_hostfile=$PWD/slots"; }
@test "Open MPI 4's default host list" { check_variable openmpi4 OMPI_MCA_orte_default_dash_host=node1:2,node2:1; }
@test "Open MPI 5's default hostfile" { check_variable openmpi5 "PRTE_MCA_prte_default_hostfile=$PWD/slots"; }
@test "MPICH's default hostfile" { check_variable mpich4 HYDRA_HOST_FILE=colons; }
@test "Intel MPI's default hostfile" { check_variable intelmpi I_MPI_HYDRA_HOST_FILE=colons; }

# check_user_file LAUNCHER FOLDER PARAMETER
check_user_file() {
  mkdir -p "home/$2"
  cp slots home/mine
  local line
  for line in "$3 = ~/mine" "--mca $3 \"$PWD/slots\""; do
    printf '%s\n' "$3 = nowhere" "$line" "# $3 = none" "# --mca $3 none" >"home/$2/mca-params.conf"
    check_variable "$1" "HOME=$PWD/home"
  done
}

@test "Open MPI 4's parameter file" { check_user_file openmpi4 .openmpi orte_default_hostfile; }
@test "Open MPI 5's parameter file" { check_user_file openmpi5 .prte prte_default_hostfile; }

# check_site LAUNCHER FOLDER STEM PARAMETER: the folder is replaced for this test's processes alone.
check_site() {
  use_launcher "$1"
  cp -r "$2" site
  cat >cases <<'SCRIPT'
mount --bind site "$2" || exit
both() { "$1" -n 3 --bind-to none ./meet | sort | xargs && dlaunch --launcher "$1" -- uname -n | sort | xargs; }
cp slots "site/$3-default-hostfile"
both "$1"
echo "node2 slots=3" >other
printf '\n%s\n' "$4 = $PWD/other" >>"site/$3-mca-params.conf"
both "$1"
SCRIPT
  on_hosts 3 unshare --mount bash cases "$LAUNCHER" "${@:2}" </dev/null
  assert_output "node1 node1 node2" "node1 node1 node2" "node2 node2 node2" "node2 node2 node2"
}

@test "the site's files of Open MPI 4" { check_site openmpi4 /etc/openmpi openmpi orte_default_hostfile; }
@test "the site's files of Open MPI 5" {
  check_site openmpi5 "$DLAUNCH_TEST_CACHE/openmpi5/etc" prte prte_default_hostfile
}

# check_options LAUNCHER OPTIONS...: each of OPTIONS gives the same hosts as on the bare line.
check_options() {
  use_launcher "$1"
  echo "roles: {a: {ranks: 1, command: uname -n}, b: {ranks: 2, command: uname -n}}" >roles.yaml
  cat >cases <<'SCRIPT'
"$1" $2 -n 3 ./meet | sort | xargs
dlaunch --launcher "$1" --set "launcher.args=[${2// /, }]" -- uname -n | sort | xargs
dlaunch --launcher "$1" --set "launcher.args=[${2// /, }]" roles.yaml | sort | xargs
SCRIPT
  local options hosts="node1 node1 node2"
  for options in "${@:2}"; do
    on_hosts 3 bash cases "$LAUNCHER" "$options" </dev/null
    assert_output "$hosts" "$hosts" "$hosts"
  done
}

@test "a default hostfile in launcher.args" {
  check_options openmpi4 "--mca orte_default_hostfile slots" "--default-hostfile slots"
  check_options openmpi5 "--prtemca prte_default_hostfile slots" --default-hostfile=slots
}

@test "a variable in the job's env counts like the caller's" {
  use_launcher intelmpi
  cat >cases <<'SCRIPT'
"$1" -genv I_MPI_HYDRA_HOST_FILE colons -n 3 uname -n | sort | xargs
dlaunch --launcher "$1" -x I_MPI_HYDRA_HOST_FILE=colons -- uname -n | sort | xargs
dlaunch --launcher openmpi --set 'env.OMPI_MCA_orte_default_hostfile=${PWD}/slots' -- uname -n | sort | xargs
SCRIPT
  on_hosts 3 bash cases "$LAUNCHER" </dev/null
  assert_output "node1 node1 node2" "node1 node1 node2" "node1 node1 node2"
}

@test "a setting that the launcher of dlaunch's choice does not read is pointed out" {
  use_launcher openmpi4
  use_mpi_program identity
  export HYDRA_HOST_FILE=colons
  on_this_host dlaunch -n 1 -- "$MPI_PROGRAM"
  assert_success
  assert_stderr_contains "does not read HYDRA_HOST_FILE"
  on_this_host dlaunch -n 1 --launcher openmpi -- "$MPI_PROGRAM"
  assert_no_stderr
  on_this_host dlaunch -n 1 -H localhost -- "$MPI_PROGRAM"
  assert_no_stderr
}

@test "plan and export take the hosts of a launcher that need not be installed" {
  export HYDRA_HOST_FILE=colons
  on_this_host dlaunch plan --topology "core:4 pu:1" --launcher intelmpi -- ./absent
  assert_success
  assert_equal "$(awk 'NR > 1 { print $2 }' <<<"$output" | xargs)" "node1 node1 node2"

  echo "{command: uname -n, ranks: 1}" >job.yaml
  echo five >five
  echo four >four
  export OMPI_MCA_orte_default_hostfile=four PRTE_MCA_prte_default_hostfile=five
  local pair
  for pair in mpich:node1 intelmpi:node1 openmpi4:four openmpi5:five srun:node0; do
    on_this_host dlaunch export job.yaml --topology "core:4 pu:1" --to "${pair%:*}" --dir "${pair%:*}"
    assert_success
    assert grep -q "${pair#*:}" - "${pair%:*}"/* <<<"$output"
  done
}

@test "a variable that gives the launcher no host leaves the job on this machine" {
  use_launcher openmpi4
  printf '# no host\n\n' >comments
  local setting
  for setting in HYDRA_HOST_FILE=colons OMPI_MCA_orte_default_hostfile={,none,comments}; do
    on_this_host env "$setting" dlaunch --launcher "$LAUNCHER" -n 1 -- uname -n
    assert_success
    assert_output "$(uname -n)"
  done
}

@test "a default hostfile that is missing or too short is refused, unless the job names hosts" {
  use_launcher openmpi4
  export OMPI_MCA_orte_default_hostfile=$PWD/slots
  on_this_host dlaunch --launcher "$LAUNCHER" --set nodes=3 -- true
  assert_status 2
  assert_stderr_contains "OMPI_MCA_orte_default_hostfile names 2 hosts"
  rm slots
  on_this_host dlaunch --launcher "$LAUNCHER" -- true
  assert_status 2
  assert_stderr_contains "they come from OMPI_MCA_orte_default_hostfile"
  on_this_host dlaunch --launcher "$LAUNCHER" -H localhost:1 -- printenv OMPI_MCA_orte_default_hostfile
  assert_success
  assert_output "$PWD/slots"
}

@test "an allocation wins over a default hostfile" {
  use_launcher openmpi4
  need_command slurmctld slurmd munged salloc
  OMPI_MCA_orte_default_hostfile=$PWD/slots on_hosts --with slurm 2 \
    salloc -Q -N2 dlaunch --launcher "$LAUNCHER" -- uname -n
  assert_success
  assert_sorted_output node0 node1
}
