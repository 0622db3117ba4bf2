# Cloud platforms. The hosts and launchers are real; the variables are as the platforms' own code
# sets them.

load helpers

setup() { common_setup; }

# Writes ./train, which runs its arguments on both hosts as SageMaker does, and prints each code.
write_sagemaker_job() {
  cat >train <<'SCRIPT'
#!/bin/bash
start() {
  on-host "$1" env SM_HOSTS='["node0","node1"]' SM_CURRENT_HOST="$1" SM_NUM_GPUS=8 SM_MODEL_DIR=/model \
    SM_CURRENT_INSTANCE_GROUP_HOSTS="${GROUP:-[\"node0\",\"node1\"]}" \
    SM_TRAINING_ENV="{\"current_host\":\"$1\",\"is_master\":true}" "${@:2}"
  echo "$1 exited $?$([[ -e finished ]] || echo ' early')"
}
start node1 "$@" &
start node0 "$@"
wait
SCRIPT
  chmod +x train
}

@test "on SageMaker, the other hosts' copies stay until the job ends, and ranks have their own SM_*" {
  write_sagemaker_job
  use_launcher openmpi4
  cat >rank <<'SCRIPT'
echo "$RANK $SM_CURRENT_HOST ${SM_NUM_GPUS:-none} $SM_MODEL_DIR ${SM_TRAINING_ENV:-none}"
until ss -tnH state established 'sport = 29399 or dport = 29399' | grep -q .; do sleep 0.05; done
touch finished
SCRIPT
  local job=(dlaunch --launcher "$LAUNCHER" --set ranks_per_node=1 -- sh rank)
  local first='0 node0 8 /model {"current_host":"node0","is_master":true}'
  on_hosts 2 ./train "${job[@]}"
  assert_sorted_output "$first" '1 node1 8 /model {"current_host":"node1","is_master":false}' \
    "node0 exited 0" "node1 exited 0"

  # What describes the first host's kind of instance is not passed to another kind.
  GROUP='["node0"]' on_hosts 2 ./train "${job[@]}"
  assert_sorted_output "$first" "1 node1 none /model none" "node0 exited 0" "node1 exited 0"
}

@test "the launcher pod of a Kubeflow TrainJob runs on the hosts of its hostfile" {
  printf '%s\n' "node1 slots=2" "node2 slots=1" >hostfile
  local name
  for name in openmpi4 openmpi5; do
    use_launcher "$name"
    # The address is only a sign of a pod: nothing is sent to it.
    on_hosts 3 env KUBERNETES_SERVICE_HOST=127.0.0.1 OMPI_MCA_orte_default_hostfile="$PWD/hostfile" \
      OMPI_MCA_orte_keep_fqdn_hostnames=true OMPI_MCA_orte_set_default_slots=2 \
      dlaunch --launcher "$LAUNCHER" -- sh -c 'echo $RANK $(uname -n)'
    assert_success
    assert_sorted_output "0 node1" "1 node1" "2 node2"
  done
}

@test "under a stand-in for LSF, ranks that see more GPUs than were granted are stopped" {
  use_launcher mpich4
  mkdir -p bin
  printf '#!/bin/sh\n[ "$*" = "-noheader -o gpu_alloc 7" ] && echo "$GRANT"\n' >bin/bjobs
  chmod +x bin/bjobs
  local job=(env "PATH=$PWD/bin:$PATH" LSB_JOBID=7 "LSB_MCPU_HOSTS=node0 2 node1 4" "CUDA_VISIBLE_DEVICES=1,3"
    "HWLOC_XMLFILE=$ROOT/config/examples/machines/four-gpus.xml" dlaunch --launcher "$LAUNCHER" --bind-to none
    --set "launcher.args=[-launcher, ssh]" --set placement.gpus_per_rank=1 -- sh -c 'echo $(uname -n):$DLAUNCH_GPUS')
  GRANT="node0:1,3,1,3;node1.lab:0,1,2,3" on_hosts 2 "${job[@]}"
  assert_success
  assert_sorted_output node0:1 node0:3 node1:0 node1:1 node1:2 node1:3
  GRANT="node0:1,3;node1:0,2" on_hosts 2 "${job[@]}"
  assert_status 125
  assert_stderr_contains "LSF granted 2 GPUs on node1, but the ranks there see 4"
}
