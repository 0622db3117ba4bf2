# What is derived from the key table agrees with it, and completion knows the commands.

load helpers
setup() { common_setup; }

check_keys() {
  /usr/bin/python3 -c 'import jsonschema, yaml' || missing "needs python3-jsonschema and python3-yaml"
  on_this_host /usr/bin/python3 "$ROOT/tests/integration/programs/check_keys.py" "$1" "$ROOT"
  assert_success
}

@test "the schema and the parser accept and refuse the same files" { check_keys parser; }
@test "the schema and the parser accept every example, and the sample defaults" { check_keys examples; }

@test "the manual's tables of keys are those that make key-tables writes" {
  "$DLAUNCH_BUILD/launcher/spec/key_reference" manual <"$ROOT/docs/job-file.md" >fresh.md
  diff -u "$ROOT/docs/job-file.md" fresh.md
}

@test "a key that no table of the manual would hold is an error" {
  sed 's/keys: input wrap/keys: input/' "$ROOT/docs/job-file.md" >page.md
  # shellcheck disable=SC2016
  on_this_host sh -c '"$1" manual <page.md' sh "$DLAUNCH_BUILD/launcher/spec/key_reference"
  assert_status 2
  assert_stderr_contains "no table of the manual has the key wrap.ranks"
}

@test "the man page of dlaunch has every subcommand and flag" {
  local page subcommand flag count=0
  page=$(<"$ROOT/docs/man/dlaunch.1.scd")
  for subcommand in $(dlaunch --help | sed -n '/^Subcommands:/,/^$/s/^  \([a-z]*\) .*/\1/p'); do
    assert_contains "$page" "## $subcommand"
    for flag in $(dlaunch help "$subcommand" | sed -n 's/^  .\{4\}\(--[a-z-]*\) .*/\1/p'); do
      assert_contains "$page" "*$flag*"
      count=$((count + 1))
    done
  done
  assert test "$count" -gt 50
}

# complete_line TEXT: prints what Tab offers at the end of TEXT.
complete_line() {
  local library=/usr/share/bash-completion/bash_completion
  [[ -f $library ]] || missing "needs bash-completion"
  # shellcheck disable=SC2016
  on_this_host bash -c 'source "$1"; source "$2"
    COMP_LINE=$3 COMP_POINT=${#3}
    read -ra COMP_WORDS <<<"$3"
    if [[ $3 == *" " ]]; then COMP_WORDS+=(""); fi
    COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
    _dlaunch dlaunch
    printf "%s\n" "${COMPREPLY[@]}"' bash "$library" "$ROOT/config/completion.bash" "$1"
}

@test "completion offers subcommands, job files, flags, keys and policies" {
  touch imagenet.yaml imagenet.py
  complete_line "dlaunch im"
  assert_sorted_output imagenet.yaml import
  complete_line "dlaunch submit im"
  assert_output imagenet.yaml
  complete_line "dlaunch imagenet.yaml --rank"
  assert_sorted_output --rank-by --ranks --ranks-per-node
  complete_line "dlaunch import --"
  assert_sorted_output --from --help --topology
  complete_line "dlaunch --bind-to n"
  assert_sorted_output none numa
  complete_line "dlaunch --set output.ta"
  assert_output output.tag=
  complete_line "dlaunch -n "
  assert_output
  complete_line "dlaunch --tag im"
  assert_output imagenet.yaml
  complete_line "dlaunch -- python imagenet.p"
  assert_output imagenet.py
  complete_line "dlaunch --tag torchr"
  assert_output torchrun
  complete_line "dlaunch torchrun imagenet.p"
  assert_output imagenet.py
  complete_line "dlaunch mpirun --ra"
  assert_output
}
