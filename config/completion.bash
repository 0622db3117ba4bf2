# Bash completion for dlaunch. Subcommands, flags and keys are read from the program's own help.
# shellcheck shell=bash

# _dlaunch_offer WORD...: those that the current word begins.
_dlaunch_offer() {
  mapfile -t -O "${#COMPREPLY[@]}" COMPREPLY < <(compgen -W "$*" -- "$cur")
}

# Completes the value of the flag before the cursor, if that flag takes one. $help is the help text.
_dlaunch_flag_value() {
  local objects=(package numa l3cache l2cache l1cache core hwthread)
  case $prev in
    --map-by) _dlaunch_offer auto slot node seq "${objects[@]}" ;;
    --rank-by) _dlaunch_offer auto slot node fill span "${objects[@]}" ;;
    --bind-to) _dlaunch_offer auto none "${objects[@]}" ;;
    --launcher) _dlaunch_offer auto openmpi mpich intelmpi srun flux pals local ;;
    --best) _dlaunch_offer lowest highest time ;;
    --from | --to) _dlaunch_offer openmpi4 openmpi5 mpich intelmpi srun ;;
    --format)
      case $subcommand in
        plan) _dlaunch_offer table map json svg ;;
        report) _dlaunch_offer text json svg ;;
        run) _dlaunch_offer text csv json ;;
        *) _dlaunch_offer text json ;;
      esac
      ;;
    --hostfile | --layout | --output | --record | --topology) _filedir ;;
    --job) _filedir 'y?(a)ml' ;;
    --dir | --workdir) _filedir -d ;;
    --set)
      _dlaunch_offer "$("$program" help keys | sed -n 's/^\([a-z_.]*\):.*/\1=/p')"
      compopt -o nospace 2>/dev/null || :
      ;;
    -*) [[ $help =~ \ "$prev"(,\ --[a-z-]+)?\ [A-Z] ]] ;;
    *) false ;;
  esac
}

# _dlaunch_ends_flags INDEX: whether that word is --, a launcher or a program's path. All later words
# are then another program's.
_dlaunch_ends_flags() {
  local word=${words[$1]}
  case ${words[$1 - 1]} in --launcher | --from | --to | --program) return 1 ;; esac
  case ${word##*/} in
    *.yaml | *.yml) false ;;
    -- | mpirun* | mpiexec* | srun | flux | torchrun | python*) true ;;
    *) [[ $word == */* && -f $word && -x $word ]] ;;
  esac
}

_dlaunch() {
  local cur prev words cword program=$1 index
  _init_completion -n =: || return

  for ((index = 1; index < cword; index++)); do
    if _dlaunch_ends_flags "$index"; then
      _filedir
      return
    fi
  done

  local subcommands subcommand=run help
  subcommands=$("$program" --help | sed -n '/^Subcommands:/,/^$/s/^  \([a-z]*\) .*/\1/p')
  if ((cword > 1)) && grep -qxF -e "${words[1]}" <<<"$subcommands"$'\nhelp'; then
    subcommand=${words[1]}
  fi
  help=$("$program" help "$subcommand")

  if _dlaunch_flag_value; then
    return
  elif [[ $cur == -* ]]; then
    _dlaunch_offer "$(sed -n 's/^  [-A-Za-z, ]\{3\} \(--[a-z-]*\) .*/\1/p' <<<"$help")"
    return
  fi
  case $subcommand in
    help) _dlaunch_offer "$subcommands" keys ;;
    query) _dlaunch_offer host node ranks peers remote-peers leaders ;;
    import) _dlaunch_offer mpirun mpiexec srun torchrun && _filedir ;;
    record) _dlaunch_offer mpirun mpiexec srun ;;
    export) _filedir '@(json|y?(a)ml)' ;;
    diff) _filedir json ;;
    ps) ;;
    status | stacks | report | logs | attach | stop | signal)
      _dlaunch_offer "$("$program" ps | awk 'NR > 1 { print $1 }')"
      if [[ $subcommand == signal ]]; then _dlaunch_offer USR1 USR2 INT TERM HUP QUIT; fi
      ;;
    init) _dlaunch_offer pytorch mpi tensorflow jax ;;
    run)
      _dlaunch_offer mpirun mpiexec srun flux torchrun
      if [[ $cur == */* ]]; then _filedir; else _filedir 'y?(a)ml'; fi
      ;;
    *) _filedir 'y?(a)ml' ;;
  esac
  if ((cword == 1)); then _dlaunch_offer "$subcommands" help; fi
}

complete -F _dlaunch dlaunch
