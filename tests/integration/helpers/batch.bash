# For tests that take several steps under a scheduler. Load it after `helpers`.
# shellcheck disable=SC2034

# under SCHEDULER N: runs the script on standard input on the first of N hosts. It stops at the
# first failure, and can use the functions below.
under() {
  { declare -f await await_next_second submit queue_is_empty states is_in_state && echo 'set -euo pipefail' && cat; } >scenario.bash
  on_hosts --with "$1" "$2" bash scenario.bash </dev/null
}

# await COMMAND...: returns once the command succeeds. The watchdog limits the wait.
await() { until "$@" >/dev/null 2>&1; do sleep 0.1; done; }

# Slurm notes in whole seconds when a job was queued.
await_next_second() {
  local now=$EPOCHSECONDS
  while ((EPOCHSECONDS == now)); do sleep 0.1; done
}

# submit ARG...: submits a job and prints its id.
submit() { dlaunch submit "$@" | sed -E 's/^submitted job ([^;]+);.*/\1/'; }

queue_is_empty() { [[ -z $(squeue --noheader) ]]; }

# Writes ./checkpointer, which notes in files that it has started and that it was warned. It then
# exits, unless it is given an argument. Started for the second time, it says so and exits.
write_checkpointer() {
  cat >checkpointer <<'SCRIPT'
#!/bin/bash
if [[ -e warned.$RANK ]]; then echo "rank $RANK resumed" && exit; fi
trap 'touch "warned.$RANK"; (($#)) || exit 0' USR1
touch "started.$RANK"
while :; do sleep 0.1; done 2>/dev/null
SCRIPT
  chmod +x checkpointer
}

# Writes job.yaml, which prints an argument and a variable that a script could easily mangle.
write_awkward_job() {
  export AWKWARD=$'a "b" \'c\' $(touch oops) `touch oops` %j \\n\n#$ -h\n#BSUB -H\nEND_OF_FILE\nz'
  jq -n '{ranks: 1, env: {TEXT: (env.AWKWARD | gsub("[$]"; "$$"))},
          command: ["sh", "-c", "printf \"%s|%s\" \"$1\" \"$TEXT\"", "sh"]}' >job.yaml
}

# Prints the states of all jobs in `dlaunch ps`, the latest first, between commas.
states() { dlaunch ps --format json | jq -r '[.jobs[].state] | join(",")'; }

# is_in_state STATE [JOB]
is_in_state() { [[ $(dlaunch status "${@:2}" --format json | jq -r .state) == "$1" ]]; }
