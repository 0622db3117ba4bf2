# The schema, the manual and the man pages agree with the program, and completion knows the commands.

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
  sed 's/keys: input output wrap/keys: input output/' "$ROOT/docs/job-file.md" >page.md
  # shellcheck disable=SC2016
  on_this_host sh -c '"$1" manual <page.md' sh "$DLAUNCH_BUILD/launcher/spec/key_reference"
  assert_status 2
  assert_stderr_contains "no table of the manual has the key wrap.ranks"
}

@test "dlaunch help keys gives the defaults that the manual gives" {
  local shown
  shown=$(dlaunch help keys | awk '/^[a-z]/ { key = $1 } sub(/^    Default: /, "") { print key, $0 }' | sort)
  assert_contains "$shown" "grace: 10s; 30s when"
  assert_contains "$shown" "batch.system: the one on PATH."
  assert_equal "$shown" "$(sed -n '/^<!-- keys:/,/^$/p' "$ROOT/docs/job-file.md" | tr -d '`' |
    awk -F ' [|] ' 'NF == 4 && $3 != "" && $3 != "Default" { print substr($1, 3) ": " $3 "." }' | sort)"
}

# Prints the long flags in a text, once each.
flags_in() { grep -oE -- '(^|[ `*])--[a-z][a-z-]*' <<<"$1" | tr -d ' `*' | sort -u; }

# flags_of_help SUBCOMMAND HEADING: the long flags that the help lists under that heading.
flags_of_help() {
  dlaunch help "$1" | sed -n "/^$2/,/^\$/s/^  .\{4\}\(--[a-z-]*\) .*/\1/p" | sed '/^--help$/d' | sort
}

@test "commands.md and the man page list every subcommand, each with just its own flags" {
  local manual=$ROOT/docs/commands.md man=$ROOT/docs/man/dlaunch.1.scd subcommand row entry flags count=0
  for subcommand in $(dlaunch --help | sed -n '/^Subcommands:/,/^$/s/^  \([a-z]*\) .*/\1/p'); do
    flags=$(flags_of_help "$subcommand" Flags:)
    row=$(grep "^| \`${subcommand}[ \`]" "$manual")
    if [[ $subcommand == run ]]; then row=$(sed -n '/^## Flags of `run`/,/^## /p' "$manual"); fi
    entry=$(sed -n '/^# SUBCOMMANDS/,/^# /p' "$man" | sed -n "/^\*$subcommand\*/,/^\$/p")
    assert test -n "$entry"
    assert_equal "$(flags_in "$row")" "$flags"
    assert_equal "$(flags_in "$entry")" "$flags"
    count=$((count + $(wc -w <<<"$flags")))
  done
  assert test "$count" -gt 50
}

@test "commands.md and the man page list every flag that shapes a job" {
  local flags
  flags=$(flags_of_help run "Flags that shape")
  assert_contains "$flags" --ranks-per-node
  assert_equal "$(flags_in "$(sed -n '/^# FLAGS THAT SHAPE/,/^# /p' "$ROOT/docs/man/dlaunch.1.scd")")" "$flags"
  assert_equal "$(comm -13 <(flags_in "$(sed -n '/^## Flags that shape/,/^## /p' "$ROOT/docs/commands.md")") - <<<"$flags")" ""
}

@test "the installed manual has every file that its pages link to, and examples that run" {
  local manual=$PWD/stage/manual page link count=0
  make -s -C "$DLAUNCH_BUILD" install-data-hook DESTDIR="$PWD/stage" docdir=/manual
  for page in "$ROOT"/{README.md,docs/*.md,docs/guides/*.md}; do
    while read -r link; do
      # docs.bats reports the links that lead nowhere in the source either.
      [[ -e ${page%/*}/$link ]] || continue
      assert test -e "$(dirname "$manual${page#"$ROOT"}")/$link"
      count=$((count + 1))
    done < <(grep -oP '\]\(\K[^)#]+' "$page" | sort -u)
  done
  assert test "$count" -gt 100
  on_this_host dlaunch "$manual/config/examples/hello.yaml" --launcher local -n 1
  assert_output_contains "hello from rank 0 of 1"
  assert test -f "$manual/config/examples/train_pytorch.py"

  make -s -C "$DLAUNCH_BUILD" uninstall-hook DESTDIR="$PWD/stage" docdir=/manual
  assert_equal "$(find stage -type f)" ""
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
