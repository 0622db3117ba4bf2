# What the benchmark's rows share. A row is a script whose second line says what it measures.
set -euo pipefail
shopt -s inherit_errexit

source "$(dirname "${BASH_SOURCE[0]}")/../testbed/prefixes.bash"
export LC_ALL=C OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1

# enter_cluster N [OPTION...]: starts the row again on test hosts, and sets HOSTS to their names.
enter_cluster() {
  [[ -d /run/cluster ]] || exec cluster "${@:2}" "$1" "$0"
  mapfile -t HOSTS < <(seq -f 'node%g' 0 $(($1 - 1)))
}

# start_bare LAUNCHER RANKS_PER_HOST COMMAND...: what a user of that launcher would type for HOSTS.
# Told that the hosts' slots are free, Open MPI does not refuse for want of cores. IN_FRONT names a
# program to put before the line.
start_bare() {
  local name=$1 per_host=$2 hosts
  shift 2
  hosts=$(printf "%s:$per_host," "${HOSTS[@]}")
  case $name in
    openmpi*) set -- -H "${hosts%,}" --bind-to none "$@" ;;
    *) set -- -hosts "$(IFS=, && echo "${HOSTS[*]}")" -ppn "$per_host" "$@" ;;
  esac
  timeout --foreground -s KILL "$TIME_LIMIT" ${IN_FRONT:+"$IN_FRONT"} "${LAUNCHERS[$name]}" \
    -n $((per_host * ${#HOSTS[@]})) "$@"
}

# start_dlaunch LAUNCHER RANKS_PER_HOST COMMAND...: the same job through dlaunch, with FLAGS.
start_dlaunch() {
  local name=$1 per_host=$2 hosts
  shift 2
  hosts=$(printf "%s:$per_host," "${HOSTS[@]}")
  timeout --foreground -s KILL "$TIME_LIMIT" dlaunch --launcher "${LAUNCHERS[$name]}" -H "${hosts%,}" \
    -n $((per_host * ${#HOSTS[@]})) "${FLAGS[@]}" -- "$@"
}

TIME_LIMIT=20
HOSTS=(localhost)
FLAGS=()
declare -A LAUNCHERS
for name in "${MPIRUNS[@]}"; do LAUNCHERS[$name]=$(launcher_path "$name") || true; done

# milliseconds_since EPOCHREALTIME
milliseconds_since() {
  local microseconds=$((${EPOCHREALTIME/./} - ${1/./}))
  printf '%d.%03d\n' $((microseconds / 1000)) $((microseconds % 1000))
}

# timed COMMAND...: prints the milliseconds that it took, if it succeeded.
timed() {
  local start=$EPOCHREALTIME
  "$@" >/dev/null || return
  milliseconds_since "$start"
}

# peak_megabytes COMMAND...: the most memory that any one of its processes held.
peak_megabytes() {
  python3 -c 'import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss // 1024)' "$@"
}

median() {
  sort -g | awk '{ sample[NR] = $1 } END { print (sample[int((NR + 1) / 2)] + sample[int(NR / 2) + 1]) / 2 }'
}

# report LABEL TEXT
report() {
  printf '  %-24s %s\n' "$1" "$2"
}

# race LABEL ROUNDS OURS PEER: each of the two command lines prints a sample, in milliseconds.
# After a round that warms caches, they take turns at going first. A failed run is no sample: the
# bare launchers do sometimes hang or lose output, and the report says how often.
race() {
  local label=$1 rounds=${BENCH_ROUNDS:-$2} round side sample notes=""
  local commands=("$3" "$4") names=(dlaunch peer) samples=("" "") failures=(0 0) medians=()
  for ((round = 0; round <= rounds; round++)); do
    for side in $((round % 2)) $((1 - round % 2)); do
      if ! sample=$(eval "${commands[side]}" 2>"stderr.$side"); then
        failures[side]=$((failures[side] + 1))
      elif ((round > 0)); then
        samples[side]+=$sample$'\n'
      fi
    done
  done

  if [[ -n ${samples[0]} && -z ${samples[1]} ]]; then
    report "$label" "dlaunch $(printf %s "${samples[0]}" | median) ms, failed ${failures[0]} of $((rounds + 1))   the peer failed every run"
    return
  fi
  for side in 0 1; do
    if [[ -z ${samples[side]} ]]; then
      report "$label" "every run failed: ${commands[side]}"
      tail -n 5 "stderr.$side" >&2
      return 1
    fi
    medians[side]=$(printf %s "${samples[side]}" | median)
    if ((failures[side] > 0)); then notes+="   ${names[side]} failed ${failures[side]} of $((rounds + 1))"; fi
  done
  report "$label" "$(awk -v ours="${medians[0]}" -v peer="${medians[1]}" 'BEGIN {
    printf "dlaunch %7.1f ms   peer %7.1f ms   ratio %.3f (1 / %.1f)", ours, peer, ours / peer, peer / ours
  }')$notes"
}

# race_start_up ROUNDS RANKS_PER_HOST: `true` through dlaunch and bare, under every launcher.
race_start_up() {
  local name status=0
  for name in "${MPIRUNS[@]}"; do
    race "$name" "$1" "timed start_dlaunch $name $2 true" "timed start_bare $name $2 true" || status=1
  done
  return $status
}

# race_placements LAUNCHER ROUNDS RANKS OPTIONS FILTER COMMAND...: a program on this host, through
# dlaunch and bare: both with the placement OPTIONS, and then each with its own default. FILTER turns
# the program's output into milliseconds.
race_placements() {
  local name=$1 rounds=$2 filter=$5 options label start
  local limit="timeout --foreground -s KILL $TIME_LIMIT"
  for options in "$4" ""; do
    local ours="$limit dlaunch --launcher ${LAUNCHERS[$name]} -n $3 $options --"
    local bare="$limit ${LAUNCHERS[$name]} -n $3 $options"
    label=${options:+same layout}
    race "$name, ${label:-defaults}" "$rounds" "$ours ${*:6} | $filter" "$bare ${*:6} | $filter" || return
    label=CPUs:
    for start in "$ours" "$bare"; do
      label+=" [$($start grep Cpus_allowed_list /proc/self/status | cut -f2 | sort -V | xargs)]"
    done
    report "" "$label"
  done
}

# write_melt STEPS: an input for LAMMPS, a Lennard-Jones melt of 32,000 atoms.
write_melt() {
  cat >melt <<INPUT
units lj
lattice fcc 0.8442
region box block 0 20 0 20 0 20
create_box 1 box
create_atoms 1 box
mass 1 1.0
velocity all create 1.44 87287
pair_style lj/cut 2.5
pair_coeff 1 1 1.0 1.0
fix 1 all nve
run $1
INPUT
}

# Turns the output of LAMMPS into milliseconds.
loop_time() { awk '/^Loop time of/ { print $4 * 1000; found = 1 } END { exit !found }'; }
