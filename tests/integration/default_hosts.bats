# Hosts that come from a launcher's own variable, such as HYDRA_HOST_FILE.

load helpers

setup() {
  common_setup
  export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
  printf '%s\n' "node1 slots=2" "node2 slots=1" >slots
  printf '%s\n' node1:2 node2:1 >colons
}

# check_variable LAUNCHER NAME=VALUE: the bare launcher, run and plan all use the variable's hosts,
# and the job's own hosts win.
check_variable() {
  use_launcher "$1"
  cat >cases <<'SCRIPT'
"$1" -n 3 uname -n | sort | xargs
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
  printf '%s\n' "$3 = nowhere" "$3 = $PWD/slots" "# $3 = none" >"home/$2/mca-params.conf"
  check_variable "$1" "HOME=$PWD/home"
}

@test "Open MPI 4's parameter file" { check_user_file openmpi4 .openmpi orte_default_hostfile; }
@test "Open MPI 5's parameter file" { check_user_file openmpi5 .prte prte_default_hostfile; }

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
