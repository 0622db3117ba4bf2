# docs/run-records.md describes every kind of event that the source has, with its fields.

load helpers
setup() { common_setup; }

# compare_with_source PAGE: prints each kind on which the page and events.h disagree. The source's
# table does not say which kinds have `host` and `text`, so those two fields are not compared.
compare_with_source() {
  python3 - "$ROOT/launcher/run/core/events.h" "$1" <<'SCRIPT'
import pathlib, re, sys
header, page = (pathlib.Path(path).read_text() for path in sys.argv[1:])
in_source, in_page = {}, {}
for row in re.findall(r"^ +X\((.*)", header, re.M):
    kind, *fields = re.findall(r'"(\w+)"', row)
    in_source[kind] = {*fields, "rank"} if ", RANK," in row else set(fields)
for kinds, fields in re.findall(r"^\|(.*?)\|(.*?)\|", page.split("\n## events.jsonl\n")[1], re.M):
    for kind in set(re.findall(r"`(\w+)`", kinds)) - {"event"}:
        in_page[kind] = set(re.findall(r"`(\w+)`", fields)) - {"host", "text"}
for kind in sorted({*in_source, *in_page}):
    if kind not in in_page or kind not in in_source:
        print(f"{kind} is only in the {'page' if kind in in_page else 'source'}")
    elif in_source[kind] != in_page[kind]:
        print(f"{kind} differs in:", *sorted(in_source[kind] ^ in_page[kind]))
SCRIPT
}

@test "the manual lists every kind of event with its fields" {
  run compare_with_source "$ROOT/docs/run-records.md"
  assert_success
  assert_output
}

@test "a kind or a field that the manual gets wrong is caught" {
  sed 's/^| .stalled. /| `stuck` /; /^| .ready. /s/threads/cores/' "$ROOT/docs/run-records.md" >page.md
  run compare_with_source page.md
  assert_output "ready differs in: cores threads" "stalled is only in the source" "stuck is only in the page"
}
