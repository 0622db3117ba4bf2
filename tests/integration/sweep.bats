# Sweeps on one host: their variants, their table, their records, and looking into them.

load helpers
load helpers/batch
load helpers/sharing
load helpers/slurm
setup() { sharing_setup; }

# write_job LINE...: job.yaml, for the quickest start.
write_job() { printf '%s\n' "mpi: false" "$@" >job.yaml; }

# said: the lines of the variants in the output, in order.
said() { grep '^\[' <<<"$output" | sort -V; }

# refused LINE... -- MESSAGE
refused() {
  write_job "${@:1:$#-2}"
  on_this_host dlaunch job.yaml
  assert_status 2
  assert_stderr_contains "${!#}"
  assert_output
}

@test "a mapping gives every combination, and the table has values, exit codes and results" {
  write_job 'command: echo "loss: 9"; printf "loss: $LR$SEED"; exit $((SEED == 2 ? 3 + DLAUNCH_VARIANT : 0))' \
    'result: "loss: ([\\d.]+)"' 'output: {dir: logs}' 'sweep:' '  env.LR: [0.1, 0.5]' '  env: {SEED: [1, 2]}'
  sed -i '2s/command: \(.*\)/command: |\n  \1/' job.yaml
  on_this_host dlaunch job.yaml
  assert_status 4
  assert_equal "$(said | grep -v 9)" "$(printf '[%s] loss: %s\n' 0 0.11 1 0.12 2 0.51 3 0.52)"
  assert_matches "${lines[-1]}" '^3 +0.5 +2 +failed +6 +[0-9.]+ s +[^ ]+ +0.52$'
  assert_stderr_contains "dlaunch: variant 3: rank 0"
  assert_stderr_contains "4 variants: 2 succeeded, 2 failed"
  assert_equal "$(cut -d, -f1-5,8 logs/*/results.csv | xargs)" \
    "variant,env.LR,env.SEED,state,exit_code,result 0,0.1,1,succeeded,0,0.11 1,0.1,2,failed,4,0.12 2,0.5,1,succeeded,0,0.51 3,0.5,2,failed,6,0.52"
  assert_equal "$(jq -c '.variants[2] | [.values, .exit_code, .result]' logs/*/results.json)" '[{"env.LR":"0.5","env.SEED":"1"},0,0.51]'
  assert_equal "$(cat logs/*/2/rank-0.out)" $'loss: 9\nloss: 0.51'
  assert_equal "$(jq .result logs/*/2/summary.json)" 0.51
  assert_equal "$(stat -c %a logs/*/{results.*,sweep.yaml,variants.jsonl} | uniq)" 600
}

@test "any key can vary, and a path counts from the file that has it" {
  mkdir -p jobs/{one,two} elsewhere
  echo first >jobs/a.txt
  echo second >jobs/b.txt
  cat >jobs/job.yaml <<'YAML'
command: '[ $RANK != 0 ] || echo "$(cat) ${PWD##*/} $WORLD_SIZE $NAME $OMP_NUM_THREADS"'
env: {NAME: "run-${TAG}", TAG: plain}
mpi: false
sweep:
  - {workdir: one, input: a.txt, ranks: 2, env.TAG: x}
  - {workdir: two, input: b.txt, placement: {cpus_per_rank: 3}, env: {TAG: y}}
  - {command: [echo, other, words], env.TAG: z}
YAML
  cd elsewhere
  on_this_host dlaunch ../jobs/job.yaml
  assert_success
  assert_equal "$(said)" $'[0] first one 2 run-x 1\n[1] second two 1 run-y 3\n[2] other words'
}

@test "a variant's value reaches every role that does not state its own" {
  write_job 'command: echo $ROLE_NAME $X' 'env: {X: job}' 'roles: {a: {ranks: 1}, b: {ranks: 1, env: {X: own}}}' \
    'sweep: {env.X: [new], roles.a.ranks: [1, 2]}'
  on_this_host dlaunch job.yaml
  assert_equal "$(said | xargs)" "[0] a new [0] b own [1] a new [1] a new [1] b own"
}

@test "a CSV file gives its rows, however a spreadsheet has saved it" {
  write_job 'command: printf "%s|%s\n" "$A" "$WORLD_SIZE"' 'env: {A: none}' 'sweep: runs.csv'
  printf '%s\n' env.A,ranks '"x, ""y""",1' '$(touch oops);*,' ',1' >clean.csv
  printf '\xef\xbb\xbf env.A , Ranks\r\n\r\n"x, ""y""" ,1\r\n$(touch oops);*,\r\n,1\r\n,\r\n' >windows.csv
  iconv -t UTF-16 clean.csv >wide.csv
  sed 's/$/,/' clean.csv >trailing.csv
  local file
  for file in clean windows wide trailing; do
    cp $file.csv runs.csv
    on_this_host dlaunch job.yaml
    assert_equal "$(said)" $'[0] x, "y"|1\n[1] $(touch oops);*|1\n[2] none|1'
  done
  refute test -e oops
}

@test "a value stays text in the CSV and the JSON, and --format keeps stdout for the table" {
  write_job 'command: echo noise' 'sweep: {env.A: ["=1+1", "a,\"b\"\nc", -1]}'
  on_this_host dlaunch job.yaml --format csv
  assert_equal "$(python3 -c 'import csv, sys; print([r["env.A"] for r in csv.DictReader(sys.stdin)])' <<<"$output")" \
    "[\"'=1+1\", 'a,\"b\"\\nc', '-1']"
  assert_stderr_contains "[2] noise"
  on_this_host dlaunch job.yaml --format json
  assert_equal "$(jq -c '[.variants[].values["env.A"]]' <<<"$output")" '["=1+1","a,\"b\"\nc","-1"]'
}

@test "a sweep that is wrong is refused before any variant runs" {
  local run='command: echo ran'
  refused "$run" 'sweep: {rnks: [1]}' -- 'job.yaml:3:16: unknown key "rnks"; did you mean "ranks"?'
  refused "$run" 'sweep: {timeout: [1s, soon]}' -- 'job.yaml:3:23:'
  refused "$run" 'sweep: {env.A: []}' -- 'the sweep has no value for env.A'
  refused "$run" 'sweep: {batch.time: [1h]}' -- 'batch.time cannot vary'
  refused "$run" 'nodes: 2' 'sweep: {hosts: [a, "a,b"], ranks_per_node: [1]}' 'roles: {r: {}}' -- 'in variant 0: hosts=a'
  refused "$run" 'output: {file: out}' 'sweep: {env.A: [1, 2]}' -- 'several variants have the same output.file'
  refused 'command: uname >out' 'sweep: {env.A: [1, 2]}' -- 'variants 0 and 1 would both write out from its start'
  refused 'command: uname >out.$A.${RANK}' 'sweep: {env.A: [a b, 2], env.B: [1, 2]}' -- 'variants 0 and 1 would both write'
  refused 'sweep: {command: [uname >a, uname >b, nproc >a]}' -- 'variants 0 and 2 would both write a'
  refused 'command: [echo, -c, --lr=$LR]' 'sweep: {env.LR: [1, 2]}' -- '$LR is not expanded in the argument --lr=$LR'
  refused "$run" 'workdir: run$DLAUNCH_VARIANT' 'sweep: {env.A: [1]}' -- '$DLAUNCH_VARIANT is not expanded in the path'
  refused "$run" 'setup: export DIR=saves/${LR}' 'sweep: {env.LR: [1, 2]}' -- 'setup uses $LR, but runs before'
  refused "$run" 'sweep:' '  env.LR: 0.1, 0.2' -- 'write [A, B] for two values'
  refused "$run" 'sweep: {LR: [1]}' -- 'for a variable, write env.LR'
  refused "$run" 'network: {master_port: 29500}' 'sweep: {env.A: [1, 2]}' -- 'cannot share network.master_port'
  refused "$run" 'result: "a.*?([0-9]+)"' 'sweep: {env.A: [1]}' -- 'result has *?'
  refused "$run" 'at_once: 2' -- 'at_once does nothing without sweep'
  printf 'env.A;env.B\n1;2\n' >runs.csv
  refused "$run" 'sweep: runs.csv' -- 'runs.csv:1:1: the cells are separated by semicolons'
  printf 'env.A,ranks\n1,1\n2\n' >runs.csv
  refused "$run" 'sweep: runs.csv' -- 'runs.csv:3:1: this row has 1 cell, but the first has 2'
  local ten='[0, 1, 2, 3, 4, 5, 6, 7, 8, 9]'
  refused "$run" sweep: "  env."{A,B,C,D,E,F,G,H,I,J,K,L}": $ten" -- 'has 1000000000000 variants, and the limit is 1000000'
}

@test "a flag that the sweep would override is refused, and --set changes one axis" {
  write_job 'command: echo $A$B' 'sweep: {env.A: [1, 2], env.B: [x, y]}'
  on_this_host dlaunch job.yaml -x A=3
  assert_status 2
  assert_stderr_contains "--set 'sweep.env.A=[A, B]'"
  on_this_host dlaunch job.yaml --set 'sweep.env.A=[3]'
  assert_equal "$(said | xargs)" "[0] 3x [1] 3y"
  on_this_host dlaunch job.yaml --set sweep=none -n 1 -x A=4
  assert_output 4
  write_job 'command: echo $A$B' 'sweep: [{env.A: 1, env.B: x}]'
  on_this_host dlaunch job.yaml --set 'sweep.env.A=[3]'
  assert_status 2
  assert_stderr_contains "would drop all the variants"
}

@test "variants whose files differ are not refused" {
  write_job 'command: [sh, -c, "echo $A$B >out.$A.$C"]' 'env: {C: "${B}"}' 'sweep: {env.A: [1, 2], env.B: [x, y]}'
  on_this_host dlaunch job.yaml
  write_job 'command: echo $A$B >"$A.$B"' 'sweep: {env.A: [1, 2], env.B: [x, y]}'
  on_this_host dlaunch job.yaml
  assert_equal "$(cat out.* [12].? | xargs)" "1x 1y 2x 2y 1x 1y 2x 2y"
  write_job 'command: A=$A-$B; echo >log.$A' 'setup: "true # $A"' 'sweep: {env.A: [1], env.B: [x, y]}'
  on_this_host dlaunch job.yaml
  assert_success
  write_job 'command: [bash, -euc, $A]' 'env: {A: "true"}' 'sweep: [{output.file: a}, {env.A: uname}, {env.A: nproc}]'
  on_this_host dlaunch job.yaml
  assert_success
}

@test "plan lists the variants and how many fit at once" {
  printf '%s\n' 'command: python train.py' 'ranks: 2' 'placement: {gpus_per_rank: 1}' 'hosts: a,b' \
    'sweep: {env.LR: [0.1, 0.01, 0.001], env.SEED: [1, 2, 3, 4]}' >job.yaml
  local machine=$ROOT/config/examples/machines/four-gpus.xml
  on_this_host dlaunch plan job.yaml --topology "$machine"
  assert_equal "$(xargs <<<"${lines[12]}")" "11 0.001 4 2 1 2 2"
  assert_equal "${lines[-1]}" "12 variants; 4 fit at once on a,b"
  on_this_host dlaunch plan job.yaml --topology "$machine" -n 6 --format json
  assert_equal "$(jq -c '[.at_once, .variants[0].hosts]' <<<"$output")" "[1,2]"
  on_this_host dlaunch plan job.yaml --topology "$machine" -n 9
  assert_status 2
  assert_stderr_contains "in variant 0"
}

@test "a rank has one slot's CPUs, and at_once limits how many variants run" {
  write_job 'command: hold $DLAUNCH_VARIANT' 'hosts: localhost:4' 'at_once: 3' 'sweep: {env.A: [1, 2, 3, 4]}'
  scenario <<'SCRIPT'
dlaunch job.yaml >/dev/null &
await are_held 3
cut -d' ' -f2 held.* | sort | xargs
dlaunch status | head -n 1 | cut -d: -f2
touch go
wait $!
SCRIPT
  assert_output "0-1 2-3 4-5" " 4 variants"
}

@test "restarts and the timeout hold for each variant, and one that cannot fit spares the rest" {
  write_job 'restarts: 1' 'timeout: 2s' 'sweep:' '- {command: "[ $DLAUNCH_RESTART_COUNT = 1 ]"}' '- {command: sleep 60}' \
    '- {command: "true", placement: {gpus_per_rank: 1}}' '- {command: "true"}'
  on_this_host dlaunch job.yaml --format json
  assert_status 124
  assert_equal "$(jq -c '[.variants[].exit_code]' <<<"$output")" "[0,124,2,0]"
  assert_stderr_contains "variant 2 cannot run:"
}

@test "setup runs once, unless it varies" {
  write_job 'command: echo $FROM' 'forward_env: none' 'setup: echo >>count; export FROM=setup' 'sweep: {env.A: [1, 2]}'
  on_this_host dlaunch job.yaml
  assert_equal "$(said | xargs) $(wc -l <count)" "[0] setup [1] setup 1"
  write_job 'command: echo $FROM' 'sweep: {setup: [export FROM=a, export FROM=b]}'
  on_this_host dlaunch job.yaml
  assert_equal "$(said | xargs)" "[0] a [1] b"
}

@test "lines of different variants are never mixed" {
  write_job 'command: yes "$A$A$A$A$A$A$A$A$A$A$A$A" | head -n 20000' 'output: {buffering: block}' 'sweep: {env.A: [aaaaa, bbbbb, ccccc]}'
  on_this_host bash -c 'dlaunch job.yaml | grep -Ecx "\[0\] a{60}|\[1\] b{60}|\[2\] c{60}"'
  assert_output 60000
}

@test "--resume runs only what has not succeeded, also after a KILL, and keeps the earlier logs" {
  write_job 'command: echo $N >>ran; echo $$ >pid.$N; echo try; case $N in 1) test -e go ;; 2) hold a ;; esac' 'output: {dir: logs}' \
    'at_once: 1' 'sweep: {env.N: [0, 1, 2, 3]}'
  scenario <<'SCRIPT'
is_gone() { ! grep -qs '^State:.[^Z]' "/proc/$1/status"; }
dlaunch job.yaml >/dev/null 2>&1 &
await are_held 1
dlaunch job.yaml --resume || echo "refused $?"
kill -KILL $!
await is_gone "$(cat pid.2)"
printf '{"variant": 3, "sta' | tee -a logs/*/variants.jsonl >/dev/null
touch go
dlaunch job.yaml --resume --format csv | cut -d, -f3 | xargs
dlaunch job.yaml --resume >/dev/null
xargs <ran
cd logs/* && echo */
SCRIPT
  assert_success
  assert_output "refused 2" "state succeeded succeeded succeeded succeeded" "0 1 2 1 2 3" "0/ 1.1/ 1/ 2.1/ 2/ 3/"
  assert_stderr_contains "is still running"
  assert_stderr_contains "1 of 4 variants have succeeded"
}

@test "--resume refuses a change that would mix results, and takes one that would not" {
  local lines_of_job=('command: echo $N >>ran; test $N != 2' 'output: {dir: logs}')
  write_job "${lines_of_job[@]}" 'sweep: {env.N: [1, 2]}'
  on_this_host dlaunch job.yaml
  local change
  for change in '-x MORE=1' '--cpus-per-rank 2' '--set sweep.env.N=[5,2]' '--set sweep.env.M=[1]' '-- argument'; do
    # shellcheck disable=SC2086
    on_this_host dlaunch job.yaml --resume $change
    assert_status 2
    assert_stderr_contains "has changed since variant 0 succeeded"
  done
  write_job "${lines_of_job[@]}" 'timeout: 1h' 'sweep: {env.N: [1, 3, 4]}'
  on_this_host dlaunch job.yaml --resume
  assert_success
  assert_equal "$(sort ran | xargs)" "1 2 3 4"
}

@test "--resume finds its sweep behind a later one, and keeps the number of ranks on other hosts" {
  write_job 'command: test $N = 1 || test -e go' 'output: {dir: logs}' 'nodes: 1' 'hosts: localhost:2' 'sweep: {env.N: [1, 2]}'
  on_this_host dlaunch job.yaml
  local first=(logs/*)
  on_this_host dlaunch job.yaml --set 'sweep.env.N=[2]'
  on_this_host dlaunch job.yaml --resume
  assert_stderr_contains "${first[0]}: 1 of 2 variants have succeeded"
  on_this_host dlaunch job.yaml
  touch go
  on_this_host dlaunch "${first[0]}/sweep.yaml" --resume -H localhost:4 --format json
  assert_stderr_contains "${first[0]}: 1 of 2 variants have succeeded"
  assert_equal "$(jq -c '[.variants[].ranks]' <<<"$output")" "[2,2]"
}

@test "ps, status, logs and stop know the sweep and each variant" {
  write_job 'command: echo "this is $N"; test $N = 0 || hold $N' 'output: {dir: logs}' 'at_once: 2' 'sweep: {env.N: [0, 1, 2, 3, 4]}'
  scenario <<'SCRIPT'
variants() { dlaunch status "$@" --format json | jq -r '[.variants[].state] | join(" ")'; }
dlaunch job.yaml >/dev/null 2>&1 &
await are_held 2
await is_in_state running job/1
await is_in_state running job/2
dlaunch ps --format json | jq -r '[.jobs[] | "\(.name):\(.variants)"] | sort | join(" ")'
variants
dlaunch status job/1 --format json | jq '.ranks | length'
variants job/3
dlaunch logs job/0
dlaunch stop job/3
dlaunch stop job/1
await are_held 3
variants
dlaunch stop
wait $! || echo $?
variants job
dlaunch logs job
dlaunch ps --format json | jq -r '[.jobs[].name] | join(" ")'
dlaunch status job/5 || echo $?
SCRIPT
  assert_output "job/1:null job/2:null job:5" "succeeded running running waiting waiting" 1 waiting "this is 0" \
    "succeeded stopped running stopped running" 143 "succeeded stopped stopped stopped stopped" \
    "this is "{0,1,2,4} job 2
}

@test "a terminal shows progress, and Ctrl-C ends every variant" {
  write_job 'command: hold $N' 'at_once: 1' 'sweep: {env.N: [0, 1]}'
  cat >drive.py <<'PYTHON'
import os, pty
pid, terminal = pty.fork()
if pid == 0:
    os.execvp("dlaunch", ["dlaunch", "job.yaml"])
seen = b""
while b"2 variants: 1 running, 1 waiting\r" not in seen or not os.path.exists("held.0.0"):
    seen += os.read(terminal, 4096)
os.write(terminal, b"\x03")
while b"interrupted by SIGINT; 2 variants: 1 stopped, 1 waiting" not in seen:
    seen += os.read(terminal, 4096)
print(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
PYTHON
  on_this_host python3 drive.py
  assert_output 130
}

@test "a sweep and other jobs keep apart, and it waits for their GPUs" {
  pretend_four_gpus
  write_job 'command: hold v$N' 'placement: {gpus_per_rank: 1}' 'sweep: {env.N: [0, 1, 2]}'
  scenario <<'SCRIPT'
dlaunch --launcher local -n 2 --gpus-per-rank 1 --cpus-per-rank 1 hold a &
await are_held 2
dlaunch job.yaml >/dev/null &
sweep=$!
await are_held 4
cut -d' ' -f3 held.* | sort | xargs
dlaunch --launcher local -n 1 --cpus-per-rank 1 hold b &
await are_held 5
cut -d' ' -f2 held.* | sort -u | wc -l
touch go.a
await are_held 6
touch go.v{0,1,2}
wait $sweep
touch go
wait
SCRIPT
  assert_output "0 1 2 3" 5
  assert_no_stderr
}

@test "a saved sweep of this release runs again, and resumes" {
  cp -r "$ROOT/tests/data/sweep-1" logs
  sed -i "s|/home/me/work|$PWD|g" logs/*/sweep.yaml
  on_this_host dlaunch logs/*/sweep.yaml --resume --format csv
  assert_success
  assert_equal "$(cut -d, -f1-3,7 <<<"$output" | xargs)" "variant,env.N,state,result 0,1,succeeded,10 1,2,succeeded,2"
}
