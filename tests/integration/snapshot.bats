# `snapshot: true`, and the git commit in a summary.

load helpers
load helpers/batch
load helpers/sharing

# A project whose program prints its own version, its module's and its data, and writes results.
setup() {
  sharing_setup
  mkdir -p project/{pkg,data,results}
  cd project || return
  cat >main.py <<'PYTHON'
import os, sys, pkg.model
print("main-1", pkg.model.VERSION, open("data/input.bin").read(), flush=True)
name = os.environ.get("N", "out")
os.makedirs("new/deep", exist_ok=True)
for folder in ".", "pkg", "results", "new/deep", "..":
    open(f"{folder}/{name}.txt", "w").write("result")
PYTHON
  echo 'VERSION = "model-1"' >pkg/model.py
  printf data-1 >data/input.bin
  printf '%s\n' 'command: hold a${N:-}; python3 main.py' 'ranks: 1' 'mpi: false' 'launcher: local' 'snapshot: true' >job.yaml
  printf '%s\n' data results logs 'held.*' go scenario.bash >.gitignore
}

make_repository() {
  need_command git
  git init -q
  git add .
  git -c user.name=test -c user.email=test@example.org commit -qm first
}

# The job starts, its code and data are edited, and only then does it read them. The files by which
# it talks to the test must exist first, or they would be made in its copy.
check_edit_is_kept_out() {
  sed -i 's|^command: hold a${N:-};|command: (cd results \&\& hold a${N:-});|' job.yaml
  scenario <<'SCRIPT'
dlaunch job.yaml --set output.dir=logs &
await compgen -G 'results/held.*'
sed -i s/-1/-2/ main.py pkg/model.py
printf data-2 >data/input.bin
touch results/go
wait $!
SCRIPT
  assert_success
}

assert_results() {
  assert_equal "$(cat {.,pkg,results,new/deep,..}/"$1".txt)" resultresultresultresultresult
  assert grep -q main-2 main.py
  refute test -e .dlaunch-snapshots
}

@test "an edit does not reach a running job, data is not copied, and results land in the project" {
  check_edit_is_kept_out
  assert_output "main-1 model-1 data-2"
  assert_results out
  assert_equal "$(jq -c '[.workdir, .git_commit]' logs/*/summary.json)" "[\"$PWD\",null]"
  refute grep -q snapshots logs/*/job.yaml
}

@test "the same in a git repository, whose commit the summary has" {
  make_repository
  check_edit_is_kept_out
  assert_output "main-1 model-1 data-2"
  assert_results out
  assert_equal "$(jq -r '"\(.git_commit) \(.git_clean)"' logs/*/summary.json)" "$(git rev-parse HEAD) false"
}

@test "an edit does not reach a later variant" {
  printf '%s\n' 'at_once: 1' 'sweep: {env.N: [a, b]}' >>job.yaml
  check_edit_is_kept_out
  assert_equal "$(grep '^\[' <<<"$output" | xargs)" "[0] main-1 model-1 data-2 [1] main-1 model-1 data-2"
  assert_results b
}

@test "every summary says whether the tree was clean" {
  make_repository
  on_this_host dlaunch --launcher local -n 1 --set output.dir=logs/clean true
  echo '# more' >>main.py
  on_this_host dlaunch --launcher local -n 1 --set output.dir=logs/changed --set 'sweep={env.N: [1]}' true
  assert_equal "$(jq -r .git_commit logs/clean/*/summary.json logs/changed/*/0/summary.json | uniq)" "$(git rev-parse HEAD)"
  assert_equal "$(jq .git_clean logs/clean/*/summary.json logs/changed/*/0/summary.json | xargs)" "true false"
}

@test "a queued job runs the code and the built program of its submission" {
  make_repository
  mkdir results/build
  printf '#!/bin/sh\necho built-1\n' >results/build/solver
  chmod +x results/build/solver
  printf '%s\n' "command: results/build/solver; python3 $PWD/main.py" 'ranks: 1' 'snapshot: true' \
    'batch: {output: ../queued.out, extra: [--hold]}' >job.yaml
  scenario --with slurm 1 <<'SCRIPT'
id=$(submit job.yaml)
git status --porcelain | grep -v job.yaml || true
sed -i s/-1/-2/ main.py pkg/model.py results/build/solver
printf data-2 >data/input.bin
scontrol release "$id"
await queue_is_empty
cat ../queued.out
SCRIPT
  assert_output built-1 "main-1 model-1 data-2"
  assert_results out
}

@test "a result never replaces a file that has changed meanwhile" {
  echo old >notes.yaml
  printf '%s\n' 'command: echo job >>notes.yaml; echo job >>pkg/model.py; cd results; hold a' 'ranks: 1' 'snapshot: true' >job.yaml
  scenario <<'SCRIPT'
dlaunch job.yaml &
await test -e results/held.a.0
echo edited >notes.yaml
touch results/go
wait $!
SCRIPT
  assert_status 125
  assert_stderr_contains "notes.yaml is left in the snapshot: the file that it would replace has changed meanwhile"
  assert_equal "$(cat notes.yaml .dlaunch-snapshots/*/run"$PWD"/notes.yaml | xargs)" "edited old job"
  assert_equal "$(tail -n 1 pkg/model.py)" job
}

# The same script runs bare in a twin of the project, which is the oracle.
@test "a job that renames, copies and replaces data leaves the project as it would without a snapshot" {
  mkdir -p deep/er/job/{old,gone,archive} deep/far
  cd deep/er/job
  echo v1 | tee ckpt last best old/model gone/a saved ../../far/input >/dev/null
  cat >run.sh <<'SCRIPT'
set -e
mv ckpt ckpt.bak && echo v2 >ckpt
mv last archive/last && echo v2 >last
cp -a best best.copy && echo v2 >best
mv old old.1 && mkdir old && echo v2 >old/model
rm -rf gone && mkdir gone && echo v2 >gone/b
echo v2 >saved.new && mv saved.new saved
mkdir ../../made && cp ../../far/input ../../made/output
ln -s "$(pwd -P)/old" latest
SCRIPT
  cp -r ../.. ../../../twin
  (cd ../../../twin/er/job && sh run.sh)
  on_this_host dlaunch --launcher local -n 1 --set snapshot=true sh run.sh
  assert_success
  assert_stderr_contains "the earlier one is now $PWD/gone.replaced-1"
  assert_equal "$(cat gone.replaced-1/a)" v1
  assert diff -r -x gone.replaced-1 ../.. ../../../twin
  assert_equal "$(find ../.. -type l -o -type f -links +1)" ../../er/job/latest
}

@test "no data leaves the project when its link is removed, and none comes back that the user has removed" {
  touch lock spent
  echo lock >>.gitignore
  echo spent >>.gitignore
  printf '%s\n' 'command: rm -r data lock .git; cd results; hold a' 'ranks: 1' 'launcher: local' 'snapshot: true' >job.yaml
  make_repository
  scenario <<'SCRIPT'
dlaunch job.yaml &
await test -e results/held.a.0
rm spent
touch results/go
wait $!
SCRIPT
  assert_success
  assert_stderr_contains "removes nothing from the project"
  assert test -e lock -a -e data/input.bin -a -d .git -a ! -e spent
}

@test "a path to the project that leads through a link is redirected too" {
  ln -s project ../other-name
  cd ../other-name
  echo 'readlink -f "$0"' >run.sh
  on_this_host dlaunch --launcher local -n 1 --set snapshot=true sh "$PWD/run.sh"
  assert_output_contains /.dlaunch-snapshots/
}

@test "an edit does not get in through a link to a folder, or when the job runs outside the project" {
  mkdir -p ../scratch sub
  ln -s ../pkg sub/lib
  echo 'hold a; cat "${0%/*}/sub/lib/model.py" >result' >run.sh
  printf '%s\n' "command: sh $PWD/run.sh" 'ranks: 1' 'launcher: local' 'workdir: ../scratch' 'snapshot: true' >job.yaml
  make_repository
  scenario <<'SCRIPT'
dlaunch job.yaml &
await test -e ../scratch/held.a.0
sed -i s/-1/-2/ pkg/model.py
touch ../scratch/go
wait $!
SCRIPT
  assert_success
  assert grep -q model-1 ../scratch/result
  assert_equal "$(readlink sub/lib)" ../pkg
  refute test -e .dlaunch-snapshots
}

@test "a sweep that was killed resumes on its snapshot, and its results reach the project" {
  printf '%s\n' 'command: python3 main.py; test $N = a || { cd results; hold $N; }' 'mpi: false' 'snapshot: true' \
    'output: {dir: logs}' 'at_once: 1' 'sweep: {env.N: [a, b]}' >job.yaml
  scenario <<'SCRIPT'
dlaunch job.yaml >/dev/null &
await test -e results/held.b.0
kill -KILL $!
await eval '! grep -q ":$(stat -c %i logs/*/variants.jsonl) " /proc/locks'
sed -i s/-1/-2/ main.py
touch results/go
dlaunch job.yaml --resume | grep '^\['
SCRIPT
  assert_output "[1] main-1 model-1 data-1"
  assert_results a
}

@test "a sweep that was killed before any variant succeeded finds its checkpoints when it resumes" {
  printf '%s\n' 'command: cat saved || { echo step-5 >saved; cd results; hold $N; }' 'mpi: false' 'snapshot: true' \
    'output: {dir: logs}' 'sweep: {env.N: [a]}' >job.yaml
  scenario <<'SCRIPT'
dlaunch job.yaml >/dev/null 2>&1 &
await test -e results/held.a.0
kill -KILL $!
await eval '! grep -q ":$(stat -c %i logs/*/variants.jsonl) " /proc/locks'
touch results/go
dlaunch job.yaml --resume 2>/dev/null | grep '^\['
SCRIPT
  assert_output "[0] step-5"
}

@test "a file that conflicts with the project does not keep a sweep from resuming" {
  echo old >notes.py
  printf '%s\n' 'command: test -e results/go || { echo job >notes.py; echo edited >results/../notes.py; exit 1; }' \
    'mpi: false' 'snapshot: true' 'output: {dir: logs}' 'sweep: {env.N: [a]}' >job.yaml
  on_this_host dlaunch job.yaml
  assert_stderr_contains "notes.py is left in the snapshot"
  touch results/go
  on_this_host dlaunch job.yaml --resume
  assert_success
  assert_stderr_contains notes.py
  assert_equal "$(cat notes.py .dlaunch-snapshots/*/run"$PWD"/notes.py | xargs)" "edited job"
}
