# Accelerate on hosts with no accelerator, where it must be told to join the ranks; and the GPU that it takes.

# bats file_tags=slow

load helpers
load helpers/examples

# ./with-cards HOST COMMAND...: of node0 and node1, only HOST shows a card on its PCI bus.
setup() {
  common_setup
  if [[ -e /dev/nvidiactl || -e /dev/kfd || -e /dev/dxg || -e /dev/accel ]]; then skip "this machine has a GPU"; fi
  mkdir -p none gpu/0000:3b:00.0
  echo 0x030200 >gpu/0000:3b:00.0/class
  echo 0x10de >gpu/0000:3b:00.0/vendor
  cat >with-cards <<'SCRIPT'
#!/bin/sh -e
for host in node0 node1; do
  [ $host = "$1" ] && cards=gpu || cards=none
  [ ! -d /sys/bus/pci/devices ] || on-host $host mount --bind $cards /sys/bus/pci/devices
done
shift
exec "$@"
SCRIPT
  chmod +x with-cards
}

@test "a stock Accelerate script trains as one job on hosts with no GPU" {
  use_framework torch
  use_launcher mpich5
  on_hosts 2 ./with-cards none dlaunch --launcher "$LAUNCHER" -H node0:1,node1:1 -- \
    python "$EXAMPLES/train_accelerate.py"
  assert_all_reduced 2
}

@test "a host's GPU and the user's own setting are left alone" {
  [[ -d /sys/bus/pci/devices ]] || skip "this machine has no PCI bus"
  use_launcher mpich5
  cat >cases <<'SCRIPT'
show() { dlaunch --launcher "$launcher" "$@" -- sh -c 'echo $RANK=${ACCELERATE_USE_CPU-unset}' | sort | xargs; }
launcher=$1
show -H node0:1,node1:1
ACCELERATE_USE_CPU=false show -H node0:1,node1:1
show -H node0:1,node1:1 --set env.ACCELERATE_USE_CPU=no
PJRT_DEVICE=TPU show -H node0:1,node1:1
show -H node0:1,node1:1 --set env.ACCELERATE_USE_DEEPSPEED=true
show -H node0:1,node1:1 --set env.CUDA_VISIBLE_DEVICES=-1
show -H node0:1
# What a host with no GPU got does not reach a host with one through a job that its rank starts.
dlaunch --launcher "$launcher" -H node0:1,node1:1 -- sh -c \
  '[ $RANK = 1 ] || dlaunch --launcher "$0" -H node1:1 -- sh -c "echo \${ACCELERATE_USE_CPU-unset}"' "$launcher"
SCRIPT
  on_hosts 2 ./with-cards node1 bash cases "$LAUNCHER" </dev/null
  assert_output "0=true 1=unset" "0=false 1=false" "0=no 1=no" "0=unset 1=unset" \
    "0=unset 1=unset" "0=true 1=true" "0=unset" unset
}

# The frameworks choose the device. Only CUDA's count of devices is a stand-in.
@test "Accelerate and Lightning take one of the rank's own two GPUs under gpu_mask: local_rank" {
  use_framework torch
  on_this_host dlaunch plan --env 1 --gpus-per-rank 2 --set placement.gpu_mask=local_rank \
    --topology "$ROOT/config/examples/machines/four-gpus.xml" -- true
  assert_success
  local variables
  mapfile -t variables < <(grep -E '^(CUDA_VISIBLE_DEVICES|DLAUNCH_GPUS|LOCAL_RANK|RANK|WORLD_SIZE)=' <<<"$output")
  cat >device.py <<'SCRIPT'
import os
from unittest import mock
import accelerate
import torch
from lightning.fabric.plugins.environments import TorchElasticEnvironment
from lightning.fabric.strategies import DDPStrategy

shown = os.environ["CUDA_VISIBLE_DEVICES"].split(",")
gpus = accelerate.DistributedType.MULTI_GPU
with mock.patch.multiple(torch.cuda, device_count=lambda: len(shown), set_device=mock.DEFAULT), \
        mock.patch.object(accelerate.PartialState, "_prepare_backend", return_value=("nccl", gpus)), \
        mock.patch.multiple(torch.distributed, is_initialized=lambda: True,
                            get_world_size=lambda: 2, get_rank=lambda: 1):
    device = accelerate.PartialState().device
strategy = DDPStrategy(parallel_devices=[torch.device("cuda", i) for i in range(2)],
                       cluster_environment=TorchElasticEnvironment())
print(os.environ["DLAUNCH_GPUS"], shown[device.index], shown[strategy.root_device.index])
SCRIPT
  on_this_host env "${variables[@]}" python device.py
  assert_output "2,3 2 2"
}

@test "plan does not take this machine's devices for the rank's" {
  on_this_host dlaunch plan --env 0 --topology "core:2 pu:1" -H elsewhere -n 2 -- true
  assert_output_contains "ACCELERATE_USE_CPU=<true, if the host has no accelerator>"
}
