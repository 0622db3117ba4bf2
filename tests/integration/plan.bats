# dlaunch plan and dlaunch diff. The rules themselves are tested in tests/unit.
load helpers

setup() {
  common_setup
  TWO_BY_4="package:2 [numa] core:4 pu:1"
  FOUR_GPUS=$ROOT/config/examples/machines/four-gpus.xml
}

plan() { on_this_host dlaunch plan "$@"; }

# Prints, for each rank of the JSON in $output, the fields that a jq expression names.
fields() { jq -r ".ranks[] | [$1] | map(tostring) | join(\" \")" <<<"$output"; }

@test "the table has a line a rank, and --topology needs no host and no launcher" {
  plan --topology "$TWO_BY_4" --launcher /nonexistent --set nodes=2 -n 3
  assert_success
  assert_output \
    "RANK  HOST   NODE  LOCAL  CORES  PUS  OS-CPUS  NUMA" \
    "   0  node0     0      0  0-3    0-3  0-3      0" \
    "   1  node0     0      1  4-7    4-7  4-7      1" \
    "   2  node1     1      0  0-7    0-7  0-7      0-1"
  assert_no_stderr
}

@test "without --topology this host is read, within the caller's mask, and nothing runs" {
  pretend_hardware "$TWO_BY_4"
  on_this_host taskset -c 2-5 dlaunch plan -n 2 --format json -- touch ran
  assert_success
  assert_equal "$(fields .pus | xargs)" "2-3 4-5"
  refute test -e ran
}

@test "other hosts are surveyed, each for its own hardware" {
  use_launcher openmpi4
  pretend_hardware "$TWO_BY_4"
  pretend_hardware "core:2 pu:1" node1
  on_hosts 2 dlaunch plan --launcher "$LAUNCHER" -H node0,node1 --map-by ppr:1:package --format json
  assert_success
  assert_equal "$(fields '.host, .pus' | xargs)" "node0 0-3 node0 4-7 node1 0-1"
}

@test "the map stays short and narrow for many hosts of 128 cores" {
  plan --topology "package:2 [numa] core:64 pu:2" --set nodes=100 --map-by core --format map
  assert_success
  assert_output_contains "the same on 99 more hosts, node[1-99]"
  assert_output_contains "[127]"
  assert test "${#lines[@]}" -le 25
  assert test "$(wc -L <<<"$output")" -le 110
}

@test "the map tells a range of ranks from one rank's run of cores" {
  plan --topology "$TWO_BY_4" --map-by package -n 3 --format map
  assert_output_contains "[0-1=======]"
  assert_output_contains "[2---------]"
  assert_output_contains "[M-N=] shared by those ranks"
}

@test "every format shows a rank's GPU and NIC" {
  local format
  for format in table map json svg; do
    plan --topology "$FOUR_GPUS" --set placement.gpus_per_rank=1 --format $format
    assert_success
    assert_output_contains mlx5_1
    assert_matches "$output" '3 +mlx5_1|GPU 3 \[3\]|"gpus": \[3\]|GPU 3: rank 3'
  done
}

@test "the caller's CUDA_VISIBLE_DEVICES narrows the GPUs, and so the count" {
  CUDA_VISIBLE_DEVICES=3,1 plan --topology "$FOUR_GPUS" --set placement.gpus_per_rank=1 --format json
  assert_equal "$(fields '.gpus[0], .pus' | xargs)" "1 0-5 3 12-17"
}

@test "a run gives each rank the planned cores, GPU and NIC" {
  use_launcher openmpi4
  pretend_hardware "package:2 group:2 core:6 pu:1"
  export HWLOC_XMLFILE=$FOUR_GPUS HWLOC_COMPONENTS=xml,stop
  cat >job.yaml <<'END'
command: echo $RANK $(taskset -cp $$ | sed 's/.* //') $CUDA_VISIBLE_DEVICES $DLAUNCH_NIC
ranks: 2
placement: {gpus_per_rank: 1, gpu_mask: rank}
END
  on_this_host dlaunch --launcher "$LAUNCHER" job.yaml
  assert_success
  assert_sorted_output "0 6-11 0 mlx5_0" "1 18-23 2 mlx5_1"
}

@test "a job without GPUs gets a NIC only if it mentions one" {
  plan --topology "$FOUR_GPUS" -n 2 --env 1
  assert_success
  refute_contains "$output" mlx5
  plan --topology "$FOUR_GPUS" -n 2 --env 1 --set "env.NIC=\${DLAUNCH_NIC}:1"
  assert_output_contains NIC=mlx5_1:1
}

@test "the picture is well-formed whatever the job is called" {
  printf 'name: "<b> & \\"c\\""\ncommand: x\nranks: 2\n' >job.yaml
  dlaunch plan job.yaml --topology "$TWO_BY_4" --format svg >picture.svg
  on_this_host python3 -c 'import xml.etree.ElementTree as xml
print(xml.parse("picture.svg").find("{*}text").text)'
  assert_output '<b> & "c"'
}

@test "--explain tells mapping from ranking" {
  local site=(--topology "package:2 [numa] core:18 pu:1" -H "node[0-3]:32" --bind-to core)
  plan "${site[@]}" --map-by socket --rank-by slot --explain 1
  assert_contains "${lines[0]}" "core 18 of package 1"
  assert_contains "$(tr -s ' \n' ' ' <<<"$output")" "A slot is no piece of hardware"
  plan "${site[@]}" --map-by socket --rank-by core --explain 1
  assert_contains "${lines[0]}" "core 1 of package 0"
  assert_contains "$(tr -s ' \n' ' ' <<<"$output")" "the 3rd of the 32 placed"
  plan "${site[@]}" --map-by socket:span --rank-by slot --explain 2
  assert_contains "${lines[0]}" "on node0"
  assert_contains "$(tr -s ' \n' ' ' <<<"$output")" "numbered before any of the next host"
}

@test "--explain says why ranking by core does nothing for ranks that are bound to a socket" {
  plan --topology "$TWO_BY_4" --map-by socket --rank-by core --explain 1
  assert_contains "${lines[0]}" "cores 4-7 of package 1"
  assert_contains "$(tr -s ' \n' ' ' <<<"$output")" "Bind to core to have ranks follow the cores"
  plan --topology "$TWO_BY_4" --map-by socket --rank-by slot --explain 1
  assert_contains "$(tr -s ' \n' ' ' <<<"$output")" "ranking by fill would keep them together"
}

@test "--env prints what the rank is then given, and not the caller's own variables" {
  use_launcher openmpi4
  pretend_hardware "$TWO_BY_4"
  cat >job.yaml <<'END'
command: test $RANK != 1 || env
ranks: 2
env: {LOG: "$$-${WHO}.${RANK}", URL: "tcp://${MASTER_ADDR}:${MASTER_PORT}"}
END
  export WHO=me WORLD_SIZE=2
  plan job.yaml --env 1
  assert_output_contains 'LOG=$-me.1'
  assert_output_contains $'\nWORLD_SIZE=2'
  assert_matches "$output" 'URL=tcp://<an address of [^>]+>:<a free port>'
  refute_contains "$output" WHO=
  grep -v '<' <<<"$output" >promised
  on_this_host dlaunch --launcher "$LAUNCHER" job.yaml
  assert_success
  assert_equal "$(grep -vxFf <(echo "$output") promised)" ""
}

@test "plan takes the flags of a run" {
  use_launcher mpich4
  plan --topology "$TWO_BY_4" -n 2 --format json --report-bindings
  assert_equal "$(fields .pus | xargs)" "0-3 4-7"
  assert_stderr_contains "RANK  HOST"
  plan --launcher "$LAUNCHER" -n 1 --dry-run
  assert_success
  assert_output_contains dlaunch-shim
  plan --topology "$TWO_BY_4" --dry-run
  assert_status 2
  assert_stderr_contains "for the real hosts"
}

@test "a plan for --native says that the launcher decides" {
  plan --topology "$TWO_BY_4" -n 2 --native
  assert_success
  assert_stderr_contains "the real layout may differ from this plan"
}

@test "a recorded plan replays on other hosts with an empty diff" {
  dlaunch plan --topology "$TWO_BY_4" -H a:3,b:2 --map-by node --bind-to core --record a.json >/dev/null
  dlaunch plan --topology "$TWO_BY_4" -H c,d --layout a.json --format json | jq . >b.json
  on_this_host dlaunch diff a.json b.json
  assert_success
  assert_output
  on_this_host dlaunch diff --hosts a.json b.json
  assert_status 1
  assert_output_contains "5 of 5 ranks differ: 5 in host"
  plan --topology "core:2 pu:1" --layout a.json
  assert_status 2
  assert_stderr_contains "binds rank 4 to hardware threads 2, but on a the job has only 0-1"
}

@test "diff sums up, and sees when only the numbering differs" {
  local job=(--topology "$TWO_BY_4" --map-by package --bind-to core --format json)
  dlaunch plan "${job[@]}" -n 4 >fill.json
  dlaunch plan "${job[@]}" -n 4 --rank-by slot >slot.json
  dlaunch plan "${job[@]}" -n 3 >three.json
  on_this_host dlaunch diff fill.json slot.json
  assert_status 1
  assert_output "2 of 4 ranks differ: 2 in pus" "  rank 1:  pus 1 -> 4" "  rank 2:  pus 4 -> 1" \
    "both fill the same places, and only number them differently: see rank_by"
  on_this_host dlaunch diff fill.json three.json
  assert_status 1
  assert_output "the first layout has 4 ranks, and the second has 3"
}

@test "bad requests are refused with the reason" {
  refused() {
    on_this_host dlaunch "${@:2}"
    assert_status 2
    assert_stderr_contains "$1"
    assert_output
  }
  echo '<topology' >broken.xml
  refused 'unknown format "png"' plan --format png
  refused "give one of them" plan --format json --explain 0
  refused "give a number from 0 to 7" plan --topology "$TWO_BY_4" --explain 8
  refused "neither a file nor a description" plan --topology missing.xml
  refused "not an XML topology" plan --topology broken.xml
  refused "than the limit of 8192" plan --topology "package:9999 core:9999 pu:9999"
  refused "but was given 1" diff a.json
  refused "cannot read a.json: No such file" diff a.json b.json
  refused "cannot read .: Is a directory" diff . .
  refused "/dev/zero:1: not a layout file" diff /dev/zero /dev/zero
}

# The folder holds XML files of real machines, such as those that hwloc and mpibind publish.
@test "on real machines, ranks get separate cores, and GPUs that hang off them" {
  [[ -d ${DLAUNCH_TEST_TOPOLOGIES:-} ]] || skip "DLAUNCH_TEST_TOPOLOGIES names no folder of XML files"
  local machine rank job
  for machine in "$DLAUNCH_TEST_TOPOLOGIES"/*.xml; do
    job=(--topology "$machine" --set placement.gpus_per_rank=1)
    dlaunch plan "${job[@]}" &>/dev/null || job=(--topology "$machine" -n 4)
    plan "${job[@]}" --format json
    assert_success
    assert jq -e '[.ranks[].pus | split(",")[] | split("-") | map(tonumber) | range(first; last + 1)]
      | length == (unique | length)' <<<"$output"
    for rank in $(jq '.ranks[] | select(.gpus != []) | .rank' <<<"$output"); do
      plan "${job[@]}" --explain "$rank"
      assert_output_contains "is attached to its cores"
    done
  done
}

@test "a name that is not UTF-8 leaves the picture valid" {
  local file=$'caf\xe9 \xef\xbf\xbe\xed\xa0\x80 <é>.yaml'
  echo "command: x" >"$file"
  dlaunch plan "$file" --topology "$TWO_BY_4" --format svg >picture.svg
  on_this_host python3 -c 'import xml.etree.ElementTree as xml; print(*xml.parse("picture.svg").getroot().itertext())'
  assert_success
  assert_output_contains "<é>"
}

@test "too many ranks for one host are refused" {
  plan -H a:16777216 --oversubscribe --topology "$TWO_BY_4"
  assert_status 2
  assert_stderr_contains "the limit of 65536 ranks on one host"
}
