# A home folder on a real NFS server, which stops answering while a job runs.

load helpers

setup_file() {
  modprobe -a nfsd nfsv3
  mount -t nfsd nfsd /proc/fs/nfsd
  mount --mkdir -t tmpfs tmpfs /run/export
  mkdir /run/rpcbind
  rpcbind 3>&- 4>&-
  exportfs -o rw,no_root_squash,fsid=1 127.0.0.1:/run/export
  rpc.mountd 3>&- 4>&-
  rpc.nfsd --no-nfs-version 4
  mount --mkdir -t nfs -o vers=3,hard,nolock,timeo=10 127.0.0.1:/run/export /run/home
}

setup() {
  machine_setup
  use_launcher mpich4
  export LAUNCHER HOME=/run/home/$BATS_TEST_NUMBER
  unset XDG_CONFIG_HOME XDG_CACHE_HOME XDG_STATE_HOME
  mkdir "$HOME"
}

# With no threads the server keeps its files, but answers nothing.
teardown() { rpc.nfsd --no-nfs-version 4; }

# while_home_hangs [FLAG...] <SCRIPT: starts a job as $job, stops the server, and runs the script.
while_home_hangs() {
  scenario <<SCRIPT
dlaunch --launcher \$LAUNCHER -n 2 $* hold a &
job=\$!
await are_held 2
rpc.nfsd 0
$(cat)
SCRIPT
}

@test "a job ends although the home folder hangs, and is listed as ended once that is back" {
  while_home_hangs <<'SCRIPT'
touch go
wait $job
rpc.nfsd --no-nfs-version 4
await sh -c 'dlaunch ps | grep succeeded'
SCRIPT
  assert_success
  assert_no_stderr
}

@test "TERM ends a job whose logs are in that folder too, and the lost files are named" {
  while_home_hangs --set "output.dir=$HOME/logs" <<'SCRIPT'
kill $job
wait $job || echo $?
rpc.nfsd --no-nfs-version 4
SCRIPT
  assert_output 143
  assert_matches "$stderr" "lost, since $HOME/logs/.* does not answer"
}
