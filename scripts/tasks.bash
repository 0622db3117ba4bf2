# Runs tasks side by side and counts their results. A task that prints TAP counts once for each
# of its tests; any other counts as one test, judged by its exit status.

# A test spends about half of its time waiting, for ssh, a scheduler or a time limit.
tasks_at_once=$((2 * CORES))

# begin_tasks LOG_FOLDER
begin_tasks() {
  logs=$1
  rm -rf "$logs"
  mkdir -p "$logs"
  trap 'stop_tasks; exit 130' INT TERM
}

stop_tasks() {
  local task
  for task in $(jobs -pr); do kill -- "-$task"; done
}

# start_task NAME COMMAND...: waits first until fewer than tasks_at_once are running.
start_task() {
  [[ $1 =~ ${DLAUNCH_TEST_ONLY:-.} ]] || return 0
  while (($(jobs -pr | wc -l) >= tasks_at_once)); do wait -n || true; done
  # Job control, so that the task does not inherit an ignored SIGINT as background commands do.
  set -m
  run_task "$@" </dev/null &
  set +m
}

run_task() {
  local name=$1 log=$logs/${1//\//-}.log status=0 report
  shift
  SECONDS=0
  "$@" >"$log" 2>&1 || status=$?
  if ((status != 0)) && ! grep -q '^not ok' "$log"; then
    echo "not ok - $name exited with status $status" >>"$log"
  elif ! grep -qE '^(not )?ok ' "$log"; then
    echo "ok - $name" >>"$log"
  fi

  report=$(
    printf '%-36s %4d s   %s\n' "$name" $SECONDS "$(tally "$log" || true)"
    if tally "$log" >/dev/null; then grep -i '# skip' "$log" || true; else grep -v '^ok ' "$log"; fi
  )
  echo "$report"
}

# tally LOG...: fails if a test failed, or if there was none.
tally() {
  awk '/^(not )?ok .*# (skip|SKIP)/ { skipped++; next }
       /^ok / { passed++ }
       /^not ok / { failed++ }
       END {
         printf "%d passed, %d failed, %d skipped\n", passed, failed, skipped
         exit failed > 0 || passed + skipped == 0
       }' "$@" </dev/null
}

finish_tasks() {
  wait
  echo
  env --chdir="$logs" grep -r '^not ok ' | grep -v '# SKIP' || true
  tally "$logs"/*.log
}
