# Ranks in containers: Apptainer and Charliecloud for real, as an ordinary user, on Debian 13's root.

load helpers

setup() {
  common_setup
  IMAGE=$DLAUNCH_TEST_CACHE/debian13
  [[ -d $IMAGE ]] || missing "needs Debian 13: see scripts/install-needs"
  need_command ch-run
  APPTAINER=$(tool_path apptainer) || missing "needs apptainer: see scripts/install-needs"
  PATH=$PATH:${APPTAINER%/*}
  use_launcher mpich4
  cp "$ROOT"/tests/integration/programs/{saver,signal-when-up} .
}

# write_job CONTAINER_KEYS LINE...
write_job() {
  printf '%s\n' "hosts: [node0:2, node1:2]" "launcher: $LAUNCHER" "container: {image: '$IMAGE', $1}" \
    "${@:2}" >job.yaml
}

@test "a rank has its variables, folder, scratch and mounts, though the runtime cleans everything" {
  mkdir "it's, \"a\" \$(folder)" data
  echo mounted >data/file
  cp -r data "it's, \"a\" \$(folder)"
  cd "it's, \"a\" \$(folder)"
  for runtime in "apptainer, args: [--cleanenv, --contain, --pid]" "charliecloud, args: ['--unset-env=*']"; do
    write_job "mounts: ['data:/opt'], runtime: $runtime" 'env: {TEXT: "a  '"'"'b'"'"' `c`\n$(d)"}' \
      'host_setup: echo staged >"$DLAUNCH_SCRATCH/file"' \
      'command: echo $RANK $(cut -d. -f1 /etc/debian_version) $CALLERS $(cat /opt/file data/file "$DLAUNCH_SCRATCH/file"); printenv TEXT >text.$RANK'
    CALLERS=passed on_hosts --user 2 dlaunch job.yaml
    assert_success
    assert_no_stderr
    assert_sorted_output {0,1,2,3}" 13 passed mounted mounted staged"
    assert_equal "$(<text.3)" $'a  \'b\' `c`\n$(d)'
  done
}

# The image has MPICH 4.2 and Open MPI 5, which the programs find there.
@test "MPI ranks in containers are one job, and pass large messages on one host" {
  for name in mpich4 openmpi5; do
    use_launcher $name
    use_mpi_program ring
    cp "$MPI_PROGRAM" .
    for runtime in apptainer charliecloud; do
      write_job "runtime: $runtime" "command: ./ring"
      on_hosts --user 2 dlaunch job.yaml
      assert_success
      assert_no_stderr
      assert_sorted_output "rank "{0,1,2,3}" of 4"
    done
  done
}

@test "an MPI program that only the image has is stopped under another flavour's launcher" {
  use_mpi_program ring
  mkdir programs
  cp "$MPI_PROGRAM" programs
  use_launcher openmpi4
  write_job "runtime: charliecloud, mounts: ['programs:/opt']" "command: /opt/ring"
  on_hosts --user 2 dlaunch job.yaml
  assert_status 2
  assert_stderr_contains "cannot join a job launched by Open MPI"
}

@test "the host's MPI library does not count against a program that the image replaces" {
  mkdir hosts images
  use_mpi_program ring
  cp "$MPI_PROGRAM" images
  (use_launcher openmpi4 && use_mpi_program ring && cp "$MPI_PROGRAM" hosts)
  write_job "runtime: charliecloud, mounts: ['images:$PWD/hosts']" "command: hosts/ring"
  on_hosts --user 2 dlaunch job.yaml
  assert_success
  assert_sorted_output "rank "{0,1,2,3}" of 4"
}

@test "a job's own LD_LIBRARY_PATH does not hide the folder for Apptainer's GPU drivers" {
  touch libcuda.so.1
  write_job "runtime: apptainer, mounts: ['libcuda.so.1:/.singularity.d/libs/libcuda.so.1']" \
    "env: {LD_LIBRARY_PATH: /opt/lib}" "command: printenv LD_LIBRARY_PATH"
  on_hosts --user 2 dlaunch job.yaml -H node0:1
  assert_output /opt/lib:/.singularity.d/libs
}

@test "a host that lacks TMPDIR and USER starts its containers all the same" {
  write_job "runtime: charliecloud" 'command: echo $TMPDIR ${DLAUNCH_SCRATCH%/*}'
  on_hosts --user 2 env -u USER TMPDIR=/nowhere dlaunch job.yaml -H node0:1
  assert_output "/nowhere /tmp"
}

@test "env.TMPDIR may be a folder that only the container has, but not one that is nowhere" {
  mkdir disk
  write_job "runtime: charliecloud, mounts: ['$PWD/disk:/srv']" "env: {TMPDIR: /srv/tmp}" 'command: mktemp'
  on_hosts --user 2 dlaunch job.yaml -H node0:1
  assert_status 125
  assert_stderr_contains "env.TMPDIR is /srv/tmp, but neither the host nor the image can write"
  mkdir disk/tmp
  on_hosts --user 2 dlaunch job.yaml -H node0:1
  assert_success
  assert_matches "$output" ^/srv/tmp/
}

@test "PyTorch trains in containers" {
  use_python torch
  cp "$ROOT/config/examples"/{container.yaml,train_pytorch.py} .
  for runtime in apptainer charliecloud; do
    TIME_LIMIT=240 on_hosts --user 2 dlaunch container.yaml --launcher "$LAUNCHER" -H node0:1,node1:1 \
      --set container.image="$IMAGE" --set container.runtime=$runtime \
      --set container.mounts="${PYTHON%/bin/*}:/opt" --set env.PATH=/opt/bin
    assert_success
    assert_equal "$(grep -o 'of 2: weight 1.5' <<<"$output" | wc -l)" 2
    [[ ${DLAUNCH_TEST_FULL:-} == 1 ]] || break
  done
}

@test "signals arrive once, exit codes come back, and nothing is left" {
  for runtime in apptainer charliecloud; do
    rm -f usr1.*
    write_job "runtime: $runtime" "roles:" "  simple: {ranks: 2, command: ./saver 0.3}" \
      "  compound: {ranks: 2, command: './saver 0.3 | cat; echo went on'}"
    on_hosts --user 2 ./signal-when-up 4 "USR1 $(echo await:usr1.{0,1,2,3}) TERM" dlaunch job.yaml
    assert_status 143
    assert_sorted_output "rank "{0,1,2,3}" "{"got USR1",saved}
    write_job "runtime: $runtime" "grace: 1h" 'command: setsid sleep 1000 & [ $RANK != 3 ] || exit 7; wait'
    on_hosts --user 2 dlaunch job.yaml
    assert_status 7
  done
}

@test "a missing or broken image, or a missing runtime, is one message" {
  IMAGE=$PWD/lost.sif
  write_job "" "command: touch ran"
  on_hosts --user 2 dlaunch job.yaml
  assert_status 125
  assert_equal "$(grep -c 'cannot read the image .*lost.sif' <<<"$stderr")" 1
  echo broken >lost.sif
  on_hosts --user 2 dlaunch job.yaml
  assert_status 125
  assert_equal "$(grep -c 'apptainer, starting /bin/sh in .*lost.sif, exited with code' <<<"$stderr")" 1
  write_job "runtime: ./nowhere/podman" "command: touch ran"
  on_hosts --user 2 dlaunch job.yaml
  assert_status 125
  assert_stderr_contains "nowhere/podman to run the image"
  refute test -e ran
  on_hosts --user 2 dlaunch doctor job.yaml
  assert_status 1
  assert_output_contains "nowhere/podman to run the image"
}

@test "a command that the image lacks, or cannot run, is one message" {
  for command in "lost --now" "[lost]" "lost | cat"; do
    write_job "runtime: charliecloud" "command: $command"
    on_hosts --user 2 dlaunch job.yaml
    assert_status 127
    assert_stderr_contains "command not found in the image: lost"
    assert_equal "$(grep -c lost <<<"$stderr")" 1
  done
  on_hosts --user 2 dlaunch job.yaml --set command=./job.yaml
  assert_status 126
  assert_equal "$(grep -c 'cannot run ./job.yaml in the image' <<<"$stderr")" 1
}

# Podman itself runs in tests/machine, and Enroot nowhere. The stand-in notes its arguments, drops all
# variables, limits and CPU binding, and starts the command in a session of its own.
@test "Podman and Enroot get their command lines, and a rank gets back what they drop" {
  cat >podman <<'SCRIPT'
#!/bin/bash
echo "$*" >"arguments.${RANK-}"
[[ $1 != ps ]] || exit 0
[[ $1 != start ]] || entry=(/bin/sh "$3")
while [[ $1 != /bin/sh ]]; do shift; done
cd / && umask 022 && ulimit -S -n 300
exec setsid --wait taskset -c 0-1023 env -i "${entry[@]}" "$@"
SCRIPT
  chmod +x podman
  cp podman enroot
  IMAGE=registry.test/solver:1
  write_job "runtime: ./podman, mounts: ['/usr:/data:ro']" "limits: {open_files: 200}" \
    'command: echo $RANK $PWD $(env -u OMP_NUM_THREADS nproc) $(umask) $(ulimit -n)'
  on_hosts 2 sh -c 'umask 007; dlaunch job.yaml -H node0:1 --bind-to hwthread'
  assert_output "0 $PWD 1 0007 200"
  assert_matches "$(<arguments.0)" "^run --rm .*--ipc=host .*--preserve-fds=1 .*--volume=/usr:/data:ro .*-- $IMAGE /bin/sh"
  on_hosts 2 dlaunch job.yaml -H node0:1 --set container.runtime=./enroot
  assert_output_contains "0 $PWD "
  assert_matches "$(<arguments.0)" "^start --rc [^ ]* --env NVIDIA_VISIBLE_DEVICES=void --mount /usr:/data:none:x-create=auto,rbind,ro .*-- $IMAGE /bin/sh"
}

# The stand-in does with a configuration what Enroot does: it appends the output of environ() to the
# image's variables.
@test "Enroot gets a folder for its state, and CUDA's driver capabilities beside the image's own" {
  cat >enroot <<'SCRIPT'
#!/bin/bash
mkdir -p "${XDG_RUNTIME_DIR:-/run}/enroot" || exit
ENROOT_ENVIRON=variables.${RANK-}
printf '%s' "$IMAGE_VARIABLES" >"$ENROOT_ENVIRON"
source "$DLAUNCH_SCRATCH/.enroot.conf"
environ >>"$ENROOT_ENVIRON"
tail -n 1 "$ENROOT_ENVIRON"
SCRIPT
  chmod +x enroot
  IMAGE=solver
  write_job "runtime: ./enroot" "command: 'true'"
  on_hosts --user 1 env XDG_RUNTIME_DIR=/run/user/gone IMAGE_VARIABLES=$'NVIDIA_DRIVER_CAPABILITIES="video"\n' \
    dlaunch job.yaml -H node0:1
  assert_output NVIDIA_DRIVER_CAPABILITIES=compute,utility,video
  on_hosts --user 1 env -u XDG_RUNTIME_DIR dlaunch job.yaml -H node0:1
  assert_output NVIDIA_DRIVER_CAPABILITIES=compute,utility
}

# The driver's files are imitated: two GPUs, whose device files have the given modes.
@test "a container is given only the job's GPUs, and none that it would fail to start with" {
  ! command -v nvidia-ctk nvidia-container-cli || skip "needs a host without NVIDIA's container toolkit"
  cat >with-gpus <<'SCRIPT'
mount --mkdir -t tmpfs tmpfs dev && touch dev/null dev/nvidiactl && mount --bind /dev/null dev/null
mount --rbind dev /dev && mount -t tmpfs tmpfs /proc/driver
for gpu in 0 1; do
  install -m "$1" /dev/null /dev/nvidia$gpu && shift
  printf 'GPU UUID: \t GPU-%s\nDevice Minor: \t %s\n' $gpu $gpu >information
  install -D information /proc/driver/nvidia/gpus/$gpu/information
done
as-user env "$@" ../bin/dlaunch plan job.yaml -H node0:1 | grep -o -e 'nvidia.com[^ ]*' -e 'NVIDIA[^ ]*' -e --conf | xargs
SCRIPT
  # assert_options RUNTIME MODE MODE VARIABLE EXPECTED
  assert_options() {
    write_job "runtime: $1" "command: 'true'"
    on_hosts 1 sh -e with-gpus "$2" "$3" "$4"
    assert_no_stderr
    assert_output "$5"
  }
  install -D /bin/true toolkit/nvidia-container-cli
  copy_build_for_ordinary_user
  assert_options podman 666 666 CUDA_VISIBLE_DEVICES=0 nvidia.com/gpu=all
  assert_options podman 600 666 CUDA_VISIBLE_DEVICES=0 nvidia.com/gpu=GPU-1
  assert_options podman 600 600 CUDA_VISIBLE_DEVICES=0 ""
  assert_options podman 666 666 CUDA_VISIBLE_DEVICES= ""
  assert_options enroot 666 666 PATH="$PATH" NVIDIA_VISIBLE_DEVICES=void
  assert_options enroot 666 666 PATH="$PWD/toolkit:$PATH" "NVIDIA_VISIBLE_DEVICES=all --conf"
}

@test "the folder in which PALS describes the job is mounted" {
  mkdir ../spool
  echo described >../spool/apinfo
  write_job "runtime: apptainer, args: [--contain]" "env: {PALS_SPOOL_DIR: $BATS_TEST_TMPDIR/spool}" \
    'command: cat "$PALS_SPOOL_DIR/apinfo"'
  on_hosts --user 1 dlaunch job.yaml -H node0:1
  assert_output described
}

@test "plan shows the command line, even on a host without the runtime, and sets no host up" {
  write_job "runtime: podman, args: ['a b']" "command: 'true'" "host_setup: touch ran" \
    "env: {DATA: '\${DLAUNCH_SCRATCH}/data'}"
  on_hosts 2 dlaunch plan job.yaml --env 0
  assert_output_contains "DATA=<a private folder>/data"
  on_hosts 2 dlaunch plan job.yaml
  assert_success
  assert_matches "$output" "podman run --rm .* 'a b' --rootfs -- $IMAGE"
  refute test -e ran
}

@test "under srun, a host is set up, runs MPI in containers, and is cleaned up before the step ends" {
  use_mpi_program ring
  cp "$MPI_PROGRAM" .
  use_launcher srun
  printf '%s\n' "launcher: srun" "container: {image: $IMAGE, runtime: charliecloud}" "command: ./ring" \
    'host_cleanup: sleep 0.5; touch cleaned.$NODE_RANK' >job.yaml
  on_hosts --with slurm --user 2 salloc -Q -N2 -n4 dlaunch job.yaml
  assert_success
  assert_sorted_output "rank "{0,1,2,3}" of 4"
  assert test -e cleaned.0 -a -e cleaned.1
}
