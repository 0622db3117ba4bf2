# dlaunch report: where it finds a job, its figures and its formats. These tests hold on a busy
# machine too. findings.bats has those that need an idle one.

load helpers

setup() {
  common_setup
  use_launcher mpich4
  export LAUNCHER
}

# field FILTER: of the JSON that the last command has printed.
field() { jq -c "$1" <<<"$output"; }

# The program is done when dlaunch has seen what FILTER asks for, so no test depends on a look's timing.
until_report_has() {
  echo "until dlaunch report --format json | jq '$1' | grep -q true; do sleep 0.2; done"
}

@test "a rank's memory is that of all its processes, and a page that they share counts once" {
  cat >workers.py <<'PROGRAM'
import os, subprocess, sys
shared = b"s" * (200 << 20)
readers = []
for _ in range(3):
    ready, end = os.pipe(), os.pipe()
    if os.fork() == 0:
        own = b"w" * (150 << 20)
        os.close(end[1])
        os.write(ready[1], b".")
        os.read(end[0], 1)
        os._exit(0)
    os.read(ready[0], 1)
subprocess.run(sys.argv[1], shell=True)
PROGRAM
  on_this_host dlaunch --launcher "$LAUNCHER" -n 1 --set output.dir=logs -- python3 workers.py \
    "$(until_report_has '.rows[0].peak_memory_bytes[0] > 650 * 1048576')"
  assert_success
  assert_equal "$(jq '.ranks[0].peak_memory_bytes / 1048576 | . > 650 and . < 800' logs/*/summary.json)" true
}

@test "pages that a forked worker copies by writing to them count" {
  cat >workers.py <<'PROGRAM'
import os, subprocess, sys
def until_report_shows(megabytes):
    subprocess.run(sys.argv[1].replace("LEAST", str(megabytes << 20)), shell=True)
data = bytearray(b"s" * (200 << 20))
if os.fork() == 0:
    until_report_shows(200)
    data[::4096] = bytes(len(data) // 4096)
    until_report_shows(400)
    os._exit(0)
os.wait()
PROGRAM
  on_this_host dlaunch --launcher "$LAUNCHER" -n 1 -- python3 workers.py "$(until_report_has '.rows[0].peak_memory_bytes[0] > LEAST')"
  assert_success
}

@test "a file that a rank has mapped and let go does not count against the limit" {
  cat >maps.py <<'PROGRAM'
import mmap, subprocess, sys
with open("data", "wb") as out:
    out.truncate(300 << 20)
with open("data", "rb") as data, mmap.mmap(data.fileno(), 0, prot=mmap.PROT_READ) as pages:
    pages[::4096]
    subprocess.run(sys.argv[1], shell=True)
PROGRAM
  on_this_host dlaunch --launcher "$LAUNCHER" -n 1 -- python3 maps.py "$(until_report_has '.rows[0].peak_memory_bytes[0] > 300 * 1048576')"
  on_this_host dlaunch report --format json
  assert_equal "$(field '.memory.peak_bytes < 100 * 1048576')" true
}

@test "the figures of the shortest job are exact, and join the summary" {
  on_this_host dlaunch --launcher "$LAUNCHER" -n 2 --oversubscribe --set output.dir=logs -- \
    sh -c '[ $RANK = 0 ] || dd if=/dev/zero of=data bs=1M count=20 conv=fsync status=none'
  assert_success
  output=$(cat logs/*/summary.json)
  assert_equal "$(field '[.ranks[].written_bytes / 1048576 | floor]')" "[0,20]"
  assert_equal "$(field '[.report.format, .report.findings, .ranks[1].cores_used > 0]')" '["dlaunch-report",[],true]'
}

@test "a finished job is found by its name, and by its folder once the list has forgotten it" {
  on_hosts 2 dlaunch --launcher "$LAUNCHER" -H node0,node1 -n 2 --set name=melt --set output.dir=logs -- sh -c 'exit $RANK'
  assert_status 1
  on_this_host dlaunch report melt
  assert_matches "${lines[0]}" '^melt \([0-9a-f]{12}\): 2 ranks on 2 hosts, for .*; a rank failed or was stopped$'
  listed=$output
  rm -r "$XDG_STATE_HOME"
  on_this_host dlaunch report logs/melt-*
  assert_output "$listed"
}

@test "a launcher's own line has a report, and so has each variant of a sweep" {
  on_this_host dlaunch "$LAUNCHER" -n 3 true
  on_this_host dlaunch report --format json
  assert_equal "$(field .rank_count)" 3

  printf '%s\n' 'name: scan' 'command: "true"' "launcher: $LAUNCHER" 'output: {dir: logs}' 'sweep: {ranks: [1, 2]}' >scan.yaml
  on_this_host dlaunch scan.yaml
  on_this_host dlaunch report scan/1 --format json
  assert_equal "$(field .rank_count)" 2
  on_this_host dlaunch report scan
  assert_status 2
  assert_contains "$stderr" "name one of its variants, as in scan/0"
}

@test "the report is that of the last try" {
  on_this_host dlaunch --launcher "$LAUNCHER" -n 1 --set restarts=1 -- \
    sh -c 'dd if=/dev/zero of=data$DLAUNCH_RESTART_COUNT bs=1M count=$((9 - 6 * DLAUNCH_RESTART_COUNT)) conv=fsync; [ $DLAUNCH_RESTART_COUNT = 1 ]'
  assert_success
  on_this_host dlaunch report --format json
  assert_equal "$(field '.rows[0].written_bytes[0] / 1048576 | floor')" 3
}

@test "memory is held against Slurm's request, and the advice says what to ask for" {
  use_mpi_program planted
  on_hosts --with slurm 1 salloc --quiet -n1 --mem=300M dlaunch --launcher "$LAUNCHER" -- "$MPI_PROGRAM" 0.1 0 hold 260
  assert_success
  on_this_host dlaunch report
  assert_matches "$output" 'came near the memory limit: 2[67]. MiB of 300 MiB on one host'
  assert_matches "$output" 'next time, ask for batch.memory: ([5-9]00M|1[0-9]00M|[0-9]+G)'

  on_this_host dlaunch --launcher "$LAUNCHER" -n 1 --set batch.memory=999G -- sleep 2.1
  on_this_host dlaunch report
  assert_contains "$output" "the job asked for 999.0 GiB of memory on each host"
  assert_matches "$output" 'next time, ask for batch.memory: [0-9]+[MG]'
}

@test "where perf_event_open is forbidden, the report says what is missing" {
  use_mpi_program planted
  without_perf=$DLAUNCH_BUILD/test-programs/without_perf
  compile_once "$without_perf" "$ROOT/tests/integration/programs/without_perf.c" cc
  cat >scene <<SCRIPT
"$without_perf" dlaunch --launcher "$LAUNCHER" -n 2 --oversubscribe -- "$MPI_PROGRAM" 60 2>/dev/null &
$(until_report_has '.missing[0].ranks == "0-1"') 2>/dev/null
dlaunch report --format json >report.json
dlaunch report
dlaunch stop
wait
SCRIPT
  on_this_host bash scene
  assert_matches "$output" 'Not measured on [^:]*: waits in MPI, since the host refuses perf_event_open'
  assert_equal "$(jq -c '[.rows[].mpi_wait_share] | unique' report.json)" "[null]"
}

@test "watching interrupts no system call of the program's" {
  cat >waits.py <<'PROGRAM'
import ctypes, select, sys
ctypes.CDLL("libmpich.so.12")
libc = ctypes.CDLL(None)
events = select.epoll()
for _ in range(40):
    sum(range(200000))
    if libc.epoll_wait(events.fileno(), ctypes.create_string_buffer(64), 1, 30) != 0:
        sys.exit("interrupted")
PROGRAM
  on_this_host dlaunch --launcher "$LAUNCHER" -n 2 --oversubscribe -- python3 waits.py
  assert_success
  on_this_host dlaunch report --format json
  assert_equal "$(field '.rows[0].mpi_wait_share != null')" true
}

@test "threads that outnumber a rank's CPUs draw a warning at the start" {
  pretend_hardware "package:1 core:4 pu:2"
  on_this_host dlaunch --launcher "$LAUNCHER" -n 2 -x OMP_NUM_THREADS=16 -- true
  assert_success
  assert_equal "$stderr" "dlaunch: warning: OMP_NUM_THREADS is 16, but ranks 0-1 have only 4 CPUs each; lower OMP_NUM_THREADS, or raise placement.cpus_per_rank"
  on_this_host dlaunch --launcher "$LAUNCHER" -n 2 --bind-to none -x OMP_NUM_THREADS=5 -- true
  assert_contains "$stderr" "OMP_NUM_THREADS is 5"
  on_this_host dlaunch --launcher "$LAUNCHER" -n 2 -x OMP_NUM_THREADS=4 -- true
  assert_equal "$stderr" ""
}

@test "the picture is well-formed, and has each CPU and the job's name as text" {
  pretend_hardware "package:2 [numa] core:2 pu:1"
  on_this_host dlaunch --launcher "$LAUNCHER" -n 2 --set 'name=a<b>&c' -- true
  assert_success
  dlaunch report --format svg >report.svg
  on_this_host python3 -c 'import xml.etree.ElementTree as xml; print(*xml.parse("report.svg").getroot().itertext())'
  for part in 'a<b>&c' 'NUMA 1' 'CPU 3:' 'Cores in use'; do assert_contains "$output" "$part"; done
}

@test "a job without a report says why" {
  on_this_host dlaunch --launcher "$LAUNCHER" -n 1 --set report=false --set output.dir=logs -x OMP_NUM_THREADS=999 -- dlaunch report
  assert_status 2
  assert_contains "$stderr" 'has no report: the job has `report: false`'
  refute_contains "$stderr" OMP_NUM_THREADS
  on_this_host dlaunch report
  assert_status 2
  assert_contains "$stderr" '`report: false`'
  assert_equal "$(jq .report logs/*/summary.json)" null
  on_this_host dlaunch report --format pdf
  assert_status 2
  assert_contains "$stderr" "text, json or svg"
}

@test "a report is forgotten with its job" {
  on_this_host bash -c 'for _ in {1..125}; do dlaunch --launcher local -n 1 -- true; done'
  assert_success
  cd "$XDG_STATE_HOME/dlaunch/jobs"
  reports=(*.report) entries=(*.ended)
  assert_equal "${reports[*]%.report}" "${entries[*]%.ended}"
  ((${#entries[@]} < 125))
}

@test "the time in which a rank and its shim are suspended does not count" {
  cat >scene <<SCRIPT
dlaunch --launcher "$LAUNCHER" -n 1 --set output.dir=logs -- sh -c 'echo \$PPID >shim; until [ -e done ]; do sleep 0.1; done' &
$(until_report_has '.seconds > 0') 2>/dev/null
kill -STOP \$(<shim) && sleep 4 && kill -CONT \$(<shim)
seconds=\$(dlaunch report --format json | jq .seconds)
until [[ \$(dlaunch report --format json | jq .seconds) != "\$seconds" ]]; do sleep 0.1; done
touch done
wait
SCRIPT
  on_this_host bash scene
  assert_equal "$(jq '.seconds - .report.seconds > 3' logs/*/summary.json)" true
}
