# What the scripts share: the root of the checkout, and building out of tree.

ROOT=$(realpath "$(dirname "${BASH_SOURCE[0]}")/..")
CORES=$(nproc)

say() {
  echo "${0##*/}: $*" >&2
}

# Prints the comment that opens the running script, and exits.
usage() {
  sed -n '2,/^[^#]/s/^# \?//p' "$0" >&2
  exit 2
}

# quietly COMMAND...: shows the command's output, on stderr, only if it fails.
quietly() {
  local log status=0
  log=$("$@" 2>&1 </dev/null) || status=$?
  if ((status != 0)); then echo "$log" >&2; fi
  return $status
}

# fill_once FOLDER COMMAND...: unless FOLDER exists, gives the command an empty folder as its last
# argument. That folder becomes FOLDER only if the command succeeds.
fill_once() {
  local folder=$1
  shift
  if [[ -d $folder ]]; then return; fi
  say "making $folder"
  rm -rf "$folder.partial"
  mkdir -p "$folder.partial"
  "$@" "$folder.partial"
  mv "$folder.partial" "$folder"
}

bootstrap() {
  [[ -x $ROOT/configure && -f $ROOT/Makefile.in ]] || quietly autoreconf --install "$ROOT"
}

# configure_in FOLDER [OPTION...]: a folder that is configured already is left as it is.
configure_in() {
  local folder=$1
  shift
  if [[ -f $folder/Makefile ]]; then return; fi
  bootstrap && mkdir -p "$folder" && quietly env --chdir="$folder" "$ROOT/configure" "$@"
}

# build_in FOLDER [OPTION...]
build_in() {
  configure_in "$@" && quietly make -s -C "$1" -j"$CORES"
}
