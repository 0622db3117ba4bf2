# scripts/check-folders, on a small tree in which each test plants one violation.

load helpers

setup() {
  common_setup
  mkdir docs
  cat >docs/architecture.md <<'PAGE'
## Folders

| Folder | Holds |
|---|---|
| `launcher/low` | What `launcher/high` builds on. |
| `plugins/middle` | |
| `launcher/high/inner`, `launcher/high` | |

## Another table

| `launcher/unlisted` | |
PAGE
  includes launcher/low/a.h
  includes launcher/low/b.h low/a.h
  includes launcher/low/b.c low/b.h stdio.h
  includes plugins/middle/m.h low/b.h
  includes launcher/high/inner/i.h middle/m.h
  includes launcher/high/h.h high/inner/i.h low/a.h
}

# includes FILE [HEADER...]: adds those includes to the file, which is made if need be.
includes() {
  local header
  mkdir -p "${1%/*}"
  for header in "${@:2}"; do echo "#include \"$header\""; done >>"$1"
}

check() { run timeout 60 "$ROOT/scripts/check-folders" .; }

@test "folders in the stated order pass" {
  check
  assert_success
  assert_output
}

@test "an include from a later folder fails, however it is spelled" {
  includes launcher/low/quoted.c middle/m.h
  includes launcher/low/relative.c ../../plugins/middle/m.h
  echo '#  include <middle/m.h>' >launcher/low/angled.c
  check
  assert_status 1
  for file in quoted relative angled; do
    assert_output_contains "launcher/low/$file.c includes plugins/middle/m.h, but plugins/middle does not come before launcher/low"
  done
}

@test "a subfolder has a place of its own in the order" {
  includes launcher/high/inner/j.c high/h.h
  check
  assert_status 1
  assert_output_contains "launcher/high does not come before launcher/high/inner"
}

@test "a folder that the table lacks fails, and so does one that it invents or repeats" {
  includes launcher/unlisted/u.c
  includes launcher/low/below/u.c
  # shellcheck disable=SC2016
  sed -i 's/^| `plugins.middle`/&, `launcher\/gone`, `launcher\/low`/' docs/architecture.md
  check
  assert_status 1
  assert_output_contains "launcher/unlisted is not in the table"
  assert_output_contains "launcher/low/below is not in the table"
  assert_output_contains "lists launcher/gone, which holds no C source"
  assert_output_contains "lists launcher/low more than once"
}

@test "modules of one folder that include each other fail, even through a .c file" {
  includes launcher/low/c.h low/b.h
  includes launcher/low/a.c low/a.h c.h
  check
  assert_status 1
  assert_output "modules include each other in a circle: launcher/low/a -> launcher/low/c -> launcher/low/b -> launcher/low/a"
}
