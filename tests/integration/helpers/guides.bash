# Takes a guide's own files and commands from its page, so that the tests run what the reader copies.

# save_guide_files GUIDE: saves each block of docs/guides/GUIDE.md that names itself, in a comment such
# as "# job.yaml" on its first line, or on its second after "#!". A later block replaces one of the same name.
save_guide_files() {
  python3 - "$ROOT/docs/guides/$1.md" <<'SCRIPT'
import pathlib, re, sys
page = pathlib.Path(sys.argv[1]).read_text(encoding="utf-8")
for block in re.findall(r"^```\w*\n(.*?)^```", page, re.M | re.S):
    named = re.match(r"(#!.*\n)?(?:#|//) ([\w-]+\.[\w.-]+)(?::.*)?\n", block)
    if named:
        file = pathlib.Path(named[2])
        file.write_text(block, encoding="utf-8")
        file.chmod(0o755 if named[1] else 0o644)
SCRIPT
}

# guide_commands GUIDE HEADING: prints the `sh` blocks below that heading. It fails if there is none.
guide_commands() {
  awk -v heading="$2" '
    /^```/ { is_code = !is_code; is_wanted = is_code && is_below && $0 == "```sh"; next }
    !is_code && sub(/^#+ /, "") { is_below = $0 == heading }
    is_wanted { print; found = 1 }
    END { exit !found }' "$ROOT/docs/guides/$1.md"
}
