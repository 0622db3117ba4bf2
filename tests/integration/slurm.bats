# Jobs inside the allocations of a real Slurm.

# bats file_tags=debian13

load helpers
load helpers/batch
load helpers/slurm

setup() { slurm_setup; }

@test "a job with only a command takes its shape from each kind of request" {
  use_launchers srun
  pretend_hardware "package:2 core:4 pu:1"
  echo "command: ./describe" >job.yaml
  TIME_LIMIT=300 under slurm 3 <<'SCRIPT'
salloc -Q -N2 ./each-launcher >plain
salloc -Q -N2 --exclusive ./each-launcher >exclusive
salloc -Q -N2 -c4 ./each-launcher >wide
salloc -Q -n11 ./each-launcher >uneven
SCRIPT
  assert_success
  assert_no_stderr
  assert_equal "$(ranks_on_each_host plain)" "1 node0 1 node1"
  assert_equal "$(ranks_on_each_host exclusive)" "8 node0 8 node1"
  assert_equal "$(sed -n 10p exclusive)" "9 node1 1 1/8 1/2 16 1"
  assert_equal "$(<wide)" $'0 node0 0-7 0/1 0/2 2 4\n1 node1 0-7 0/1 1/2 2 4'
  assert_equal "$(ranks_on_each_host uneven)" "8 node0 3 node1"
}

# salloc would round this request up to six tasks.
@test "a job has as many ranks as tasks where Slurm shows more slots" {
  use_launchers srun
  under slurm 3 <<'SCRIPT'
sbatch -Q -n5 --ntasks-per-node=2 -o out --wrap 'for launcher in $LAUNCHERS; do
  dlaunch --launcher "$launcher" -- ./describe; done'
await queue_is_empty
sort -u out
SCRIPT
  assert_success
  assert_equal "$(ranks_on_each_host)" "2 node0 2 node1 1 node2"
}

@test "every launcher gives the same layout on part of an allocation, with rank 0 on its last host" {
  use_launchers srun "${MPIRUNS[@]}"
  pretend_hardware "package:2 core:4 pu:1"
  echo "{command: ./describe, hosts: [node2, node1], ranks: 3, placement: {map_by: node}}" >job.yaml
  same_everywhere -N3 --exclusive
  assert_output "0 node2 0-3 0/2 0/2 3 4" "1 node1 0-7 0/1 1/2 3 8" "2 node2 4-7 1/2 0/2 3 4"
}

@test "Slurm's rank variables are true under every launcher, with more ranks than tasks" {
  use_launchers srun openmpi4 mpich5
  cat >job.yaml <<'YAML'
command: echo $RANK $SLURM_PROCID $SLURM_LOCALID $SLURM_NODEID $SLURM_NTASKS $SLURM_CPUS_PER_TASK
  $SLURM_HOSTFILE $SLURM_DISTRIBUTION
hosts: [node1, node0]
ranks_per_node: 2
YAML
  same_everywhere -N2 --ntasks-per-node=1 -c2
  assert_output "0 0 0 0 4 2" "1 1 1 0 4 2" "2 2 0 1 4 2" "3 3 1 1 4 2"
}

@test "sbatch, salloc and submit give the same job" {
  use_launchers srun openmpi5
  echo "{command: ./describe, nodes: 3, ranks_per_node: 2}" >job.yaml
  TIME_LIMIT=180 under slurm 3 <<'SCRIPT'
for launcher in $LAUNCHERS; do
  salloc -Q -N3 --ntasks-per-node=2 dlaunch --launcher "$launcher" job.yaml | sort >salloc.out
  sbatch -Q -N3 --ntasks-per-node=2 -o sbatch.out --wrap "dlaunch --launcher $launcher job.yaml"
  dlaunch submit --wait --launcher "$launcher" job.yaml | sort | diff salloc.out -
  await queue_is_empty
  sort sbatch.out | diff salloc.out -
done
cat salloc.out
SCRIPT
  assert_success
  assert_equal "$(ranks_on_each_host)" "2 node0 2 node1 2 node2"
}

@test "with --native, srun itself places and binds the ranks" {
  pretend_hardware "package:2 core:4 pu:1"
  SLURM_TEST_BINDING=yes under slurm 2 <<'SCRIPT'
native() { salloc -Q -N2 --exclusive dlaunch --native --launcher srun "$@" -- where-am-i | sort -V | paste -sd,; }
native -n 3 --map-by node --bind-to core
native -n 3 --map-by package --bind-to core
native --map-by ppr:2:node --set placement.cpus_per_rank=4
native -n 2 --map-by l2cache || echo refused
SCRIPT
  assert_success
  assert_output "0 node0 0,1 node1 0,2 node0 1" "0 node0 0,1 node0 4,2 node0 1" \
    "0 node0 0-3,1 node0 4-7,2 node1 0-3,3 node1 4-7" "" refused
  assert_stderr_contains "cannot express this placement.map_by"
}

@test "a job started from inside a bound step of several tasks gets all of that step" {
  use_launchers srun mpich4
  pretend_hardware "package:2 core:4 pu:1"
  SLURM_TEST_BINDING=yes TIME_LIMIT=120 under slurm 2 <<'SCRIPT'
for launcher in $LAUNCHERS; do
  salloc -Q -N2 --exclusive srun -N2 -n2 --cpu-bind=map_cpu:0 sh -c '[ $SLURM_PROCID != 0 ] || "$@"' sh \
    dlaunch --launcher "$launcher" -H node1 -n 2 -- where-am-i
done | sort -u
SCRIPT
  assert_success
  assert_output "0 node1 0-3" "1 node1 4-7"
}

@test "more than the allocation is refused with both numbers, and so is a second copy of a job" {
  under slurm 2 <<'SCRIPT'
salloc -Q -N2 -n4 dlaunch -n 5 -- echo ran || echo "too many: $?"
srun -N2 -n2 dlaunch -n 1 -- echo ran || echo "twice: $?"
SCRIPT
  assert_output "too many: 2" ran "twice: 2"
  assert_stderr_contains "asks for 5 ranks, but the Slurm allocation has room for 4 on node[0-1]"
  assert_stderr_contains "run dlaunch without srun before it"
}

@test "a heterogeneous job is refused unless it says where to run" {
  under slurm 2 <<'SCRIPT'
salloc -Q -N1 : -N1 dlaunch -- echo ran || echo "code $?"
printf '%s\n' '#!/bin/sh' 'dlaunch -- echo ran || echo "code $?"' \
  'dlaunch --launcher srun --set nodes=1 -- uname -n' >script
sbatch -Q -N1 -o out -e errors : -N1 script
await queue_is_empty
cat out
cat errors >&2
SCRIPT
  assert_output "code 125" "code 2" node0
  assert_stderr_contains "it is heterogeneous, and this shell belongs to none of its components"
  assert_stderr_contains "heterogeneous Slurm job has 2 components, but dlaunch can use only one, node0"
}

@test "every host keeps the job's TMPDIR, and a step's own network variables win over the caller's" {
  use_launchers srun mpich4 openmpi4
  printf '#!/bin/sh\necho export SLINGSHOT_VNIS=step\necho export PALS_APID=step\n' >prolog
  chmod +x prolog
  echo '{command: echo $TMPDIR $SLINGSHOT_VNIS $PALS_APID, hosts: [node1]}' >job.yaml
  TMPDIR=/dev/shm SLINGSHOT_VNIS=caller PALS_APID=caller SLURM_TASK_PROLOG=$PWD/prolog same_everywhere -N2
  assert_output "/dev/shm step step"
}

@test "host lists expand as scontrol expands them" {
  cat >lists.py <<'PYTHON'
import random
random.seed(5)
def numbers():
    low, width = random.randrange(120), random.choice([1, 1, 2, 3, 4])
    return f"{low:0{width}}" + random.choice(["", f"-{low + random.randrange(12):0{width}}"])
def brackets():
    return "[" + ",".join(numbers() for _ in range(random.randint(1, 3))) + "]"
def host(prefix):
    return prefix + random.choice(["", "7", brackets(), brackets(), brackets() + "n" + brackets()])
for _ in range(100):
    print(",".join(map(host, random.sample(["n", "gpu-", "r1c", "a.b"], random.randint(1, 3)))))
PYTHON
  python3 lists.py >lists
  under slurm 1 <<'SCRIPT'
while read -r list; do
  scontrol show hostnames "$list" | awk '!seen[$0]++' >>expected
  dlaunch plan --topology "core:1 pu:1" --format json -H "$list" --set ranks_per_node=1 -- true
done <lists | jq -r '.ranks[].host' >actual
SCRIPT
  assert_success
  assert diff expected actual
  assert test "$(wc -l <actual)" -gt 1000
}
