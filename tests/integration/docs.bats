# The commands that the manual shows do what it says.

load helpers
setup() { common_setup; }

@test "every command in the manual behaves as shown" {
  use_launcher openmpi4
  export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 LC_ALL=C.UTF-8
  # A copy, so that what the commands write stays out of the checkout.
  cp -r "$ROOT"/{config,docs,launcher,tests} .
  chmod -R u+w .
  TIME_LIMIT=300 on_this_host run-console-blocks "$ROOT"/README.md "$ROOT"/docs/*.md "$ROOT"/docs/guides/*.md
  assert_success
  assert_matches "$output" '^[1-9][0-9]* commands behave'
}

@test "a page that shows the wrong output, or a command that fails, is caught" {
  printf '%s\n' '```console' '$ seq 3' 1 ... '$ echo two' one '$ false' '```' >page.md
  run run-console-blocks page.md
  assert_status 1
  assert_output_contains "1 commands behave as shown, 2 do not"
}

@test "every link in the manual leads to a file and a heading, and every page is listed" {
  run python3 - "$ROOT" <<'SCRIPT'
import pathlib, re, sys
root = pathlib.Path(sys.argv[1])
for page in [root / "README.md", *root.glob("docs/**/*.md")]:
    for path, anchor in re.findall(r'(?:\]\(|<img src=")(?!http)([^)#"]*)#?([^)"]*)', page.read_text()):
        target = page.parent / path if path else page
        headings = re.findall(r"^#+ (.*)", target.read_text(), re.M) if anchor and target.exists() else []
        anchors = [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
        if not target.exists() or anchor not in ["", *anchors]:
            print(f"{page.name}: {path}#{anchor}")
    if page.name != "README.md" and page.name + ")" not in (root / "docs/README.md").read_text():
        print(f"{page.name} is not listed")
SCRIPT
  assert_success
  assert_output
}
