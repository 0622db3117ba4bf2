# Containers that need a kernel of our own: Podman, and images that are mounted through FUSE.
# They run as an ordinary user. The GPUs are imitations of the driver's files.

load helpers

setup_file() {
  APPTAINER=$(tool_path apptainer)
  export PATH=$PATH:/usr/sbin:${APPTAINER%/*} IMAGES=$BATS_FILE_TMPDIR
  modprobe fuse
  chmod 666 /dev/fuse
  mountpoint -q /dev/mqueue || mount --mkdir -t mqueue mqueue /dev/mqueue
  echo tester:100000:65536 | tee /etc/subuid >/etc/subgid
  make_root_folder "$IMAGES/root"
  chmod a+rx "$IMAGES" "${IMAGES%/*}"
}

# Jobs mount the host's /usr/lib, for their MPI library.
make_root_folder() {
  mkdir -p "$1"/{bin,dev,etc,home,proc,sys,tmp,usr/lib,var/tmp}
  cp /bin/busybox "$1/bin"
  chroot "$1" /bin/busybox --install -s /bin
  cp -a /lib64 "$1"
  [[ ! -d /usr/lib64 ]] || cp -a /usr/lib64 "$1/usr"
  ln -s usr/lib "$1/lib"
  touch "$1"/etc/{passwd,group,hosts,resolv.conf}
}

setup() {
  machine_setup
  cp "$ROOT/tests/integration/programs/signal-when-up" .
  cp -a "$IMAGES/root" .
}

teardown() {
  rm -rf /dev/nvidia* /dev/dri /etc/cdi
}

# with_podman HOSTS COMMAND...: Podman wants shared mounts, as systemd makes them, and a store on each
# host's own disk. Afterwards it must still work, and have no container on record. Its pause process
# is meant to outlive a job, so it is ended here.
with_podman() {
  cat >with-podman <<'SCRIPT'
hosts=$(seq -f node%g 0 $(($1 - 1)))
shift
export XDG_DATA_HOME=/tmp/store
[ ! -d driver ] || mount --bind driver /proc/driver
for host in $hosts; do on-host $host mount --make-rshared /; done
as-user env PATH="$BATS_TEST_TMPDIR/bin:$PATH" "$@"
code=$?
for host in $hosts; do
  on-host $host as-user sh -c 'kill -0 $(cat /tmp/podman-run-*/libpod/tmp/pause.pid) &&
    podman ps --all --quiet && kill $(cat /tmp/podman-run-*/libpod/tmp/pause.pid)' || code=98
done
exit $code
SCRIPT
  copy_build_for_ordinary_user
  chown -R 47000:47000 root
  on_hosts "$1" sh with-podman "$@"
}

# write_hard_job CONTAINER_KEYS [FIRST_COMMAND]: after USR1, rank 1 fails. Rank 0 does not end on TERM,
# and both leave a daemon.
write_hard_job() {
  cat >program <<'SCRIPT'
trap 'echo "$RANK got USR1"; touch usr1.$RANK' USR1
trap 'echo "$RANK got TERM"' TERM
setsid sleep 1000 &
echo "$RANK is $(id -un) on $(awk '/Cpus_allowed_list/ { print $2 }' /proc/self/status) with $TEXT"
touch up.$RANK
until [ $RANK = 1 ] && [ -e usr1.0 ] && [ -e usr1.1 ]; do sleep 0.3; done 2>/dev/null
exit 7
SCRIPT
  printf '%s\n' "hosts: [node0:2]" "launcher: ${LAUNCHER:-local}" "container: {$1}" "grace: 10" \
    "placement: {bind_to: hwthread, map_by: hwthread}" "env: {TEXT: a b}" "command: [sh, -c, '${2:-:}; exec sh program']" >job.yaml
}

# assert_hard_job_ended [OTHER_LINE...]
assert_hard_job_ended() {
  assert_status 7
  assert_sorted_output "0 got TERM" "0 got USR1" "0 is tester on 0 with a b" \
    "1 got USR1" "1 is tester on 1 with a b" "$@"
  assert_stderr_contains "had to kill 1 rank"
  assert_equal "$(grep -v -e '^dlaunch: ' -e '^  ' <<<"$stderr")" ""
}

# Two of NVIDIA's GPUs and two of another kind. Only root may open the first of each. The test hosts
# have a /proc of their own, so with_podman mounts the folder `driver` there.
pretend_gpus() {
  mkdir /dev/dri
  mknod -m 666 /dev/nvidiactl c 1 3
  for gpu in 0 1; do
    mkdir -p driver/nvidia/gpus/0000:0$gpu:00.0
    printf 'GPU UUID: \t GPU-%s\nDevice Minor: \t %s\n' abc$gpu $gpu >driver/nvidia/gpus/0000:0$gpu:00.0/information
    mknod -m $((gpu ? 666 : 600)) /dev/nvidia$gpu c 1 3
    mknod -m $((gpu ? 666 : 600)) /dev/dri/renderD$((128 + gpu)) c 1 3
  done
  mkdir /etc/cdi
  cat >/etc/cdi/nvidia.yaml <<'YAML'
cdiVersion: 0.5.0
kind: nvidia.com/gpu
devices:
  - {name: GPU-abc0, containerEdits: {deviceNodes: [{path: /dev/nvidia0}]}}
  - {name: GPU-abc1, containerEdits: {deviceNodes: [{path: /dev/nvidia1}]}}
  - {name: all, containerEdits: {deviceNodes: [{path: /dev/nvidia0}, {path: /dev/nvidia1}]}}
YAML
}

@test "under Podman, ranks keep their CPUs, GPUs, variables, MPI, signals and exit codes, and nothing is left" {
  use_launcher mpich4
  use_mpi_program ring
  cp "$MPI_PROGRAM" .
  pretend_gpus
  write_hard_job "image: root, runtime: podman, mounts: ['/usr/lib:/usr/lib:ro']" \
    './ring; echo sees /dev/nvidia? /dev/dri/*'
  with_podman 1 ./signal-when-up 2 USR1 dlaunch job.yaml
  assert_hard_job_ended "rank "{0,1}" of 2" "sees /dev/nvidia1 /dev/dri/renderD129"{,}
}

@test "so they do in a SquashFS image under Charliecloud, though it has no variables of its own" {
  mksquashfs root image.sqfs -quiet -no-progress -noD
  write_hard_job "image: image.sqfs, runtime: charliecloud"
  on_hosts --user 1 ./signal-when-up 2 USR1 dlaunch job.yaml
  assert_hard_job_ended
}

@test "so they do in a SIF file under Apptainer" {
  full_suite_only
  apptainer --quiet build image.sif root
  write_hard_job "image: image.sif"
  on_hosts --user 1 ./signal-when-up 2 USR1 dlaunch job.yaml
  assert_hard_job_ended
}

@test "a SquashFS image's own variables hold under Charliecloud" {
  full_suite_only
  mkdir root/ch
  echo OWN=image >root/ch/environment
  mksquashfs root image.sqfs -quiet -no-progress -noD
  on_hosts --user 1 dlaunch --launcher local -n 1 --set container.image=image.sqfs \
    --set container.runtime=charliecloud -- sh -c 'echo $OWN'
  assert_output image
}

@test "Apptainer looks an image's name up once a host" {
  full_suite_only
  tar -C root -cf layer.tar .
  printf '{"architecture": "amd64", "os": "linux", "config": {}, "rootfs": {"type": "layers", "diff_ids": ["sha256:%s"]}}' \
    "$(sha256sum layer.tar | cut -d' ' -f1)" >config.json
  echo '[{"Config": "config.json", "Layers": ["layer.tar"]}]' >manifest.json
  tar -cf image.tar manifest.json config.json layer.tar
  printf '%s\n' '#!/bin/sh' 'echo "$*" >>calls' "exec $(command -v apptainer) \"\$@\"" >apptainer
  chmod +x apptainer
  on_hosts --user 1 dlaunch --launcher local -n 2 --set container.runtime=./apptainer \
    --set container.image="docker-archive://$PWD/image.tar" -- sh -c 'echo $RANK'
  assert_sorted_output 0 1
  assert_equal "$(grep -c docker-archive: calls)" 1
}

@test "Open MPI's ranks under Podman are one job on two hosts, in an image from each host's store" {
  full_suite_only
  use_launcher openmpi4
  use_mpi_program ring
  cp "$MPI_PROGRAM" .
  tar -C root -cf image.tar .
  printf '%s\n' "hosts: [node0:1, node1:1]" "launcher: $LAUNCHER" "command: ./ring" \
    "host_setup: podman import --quiet image.tar solver" \
    "container: {image: solver, mounts: ['/usr/lib:/usr/lib:ro', '/usr/share:/usr/share:ro']}" >job.yaml
  with_podman 2 dlaunch job.yaml
  assert_success
  assert_sorted_output "rank "{0,1}" of 2"
}

@test "under Podman, an interrupted job saves, and Podman adds no words of its own" {
  full_suite_only
  printf '%s\n' "launcher: local" "ranks: 2" "grace: 1h" "container: {image: root, runtime: podman}" \
    "command: [sh, -c, 'trap \"echo saved; exit\" TERM; touch up.\$RANK; sleep 1000 & wait']" >job.yaml
  with_podman 1 ./signal-when-up 2 TERM dlaunch job.yaml
  assert_status 143
  assert_sorted_output saved saved
  assert_equal "$(grep -v -e '^dlaunch: ' -e '^  dlaunch stopped' <<<"$stderr")" ""
}
