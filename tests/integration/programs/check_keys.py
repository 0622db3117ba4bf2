"""Checks the JSON Schema against the parser of dlaunch.

Usage: check_keys.py CHECK ROOT. Prints each disagreement, and fails if there is one.
"""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import jsonschema
import yaml

ROOT = Path(sys.argv[2])
SCHEMA = json.loads(Path(os.environ["DLAUNCH_BUILD"], "config/job.schema.json").read_text())

# Each is tried as a job file's only line beside a command.
VALID = """
ranks: 8
hosts: [a:4, b]
launcher: mpich
launcher: {path: /opt/mpirun, args: [-v, 1]}
placement: {map_by: 'ppr:2:numa:pe=2', rank_by: 'core:span', bind_to: 'core:overload-allowed'}
placement: {cpus_per_rank: auto, engine: launcher}
env: {A: 1.10, B: no, C: ''}
output: {ranks: [0, 4-7]}
network: {port_range: 20000-20999}
timeout: 1h30m
start_timeout: none
grace: 0
batch: {time: '04:00:00', memory: 64G, warn: {signal: USR1, before: 5m}}
roles: {a: {ranks: 1, placement: {gpus_per_rank: 0}}, b: {ranks: 1, daemon: true}}
roles: {a: {hosts: [+n0], ranks_per_node: 2}}
placement: {per_rank: [a, {host: b, cores: '1:0-3', gpus: 0}], reserved_cpus: [0, 64]}
placement: {cpus: [0-3, '4,6', none], gpus: 1 0, map_by: 'plane=2:nolocal'}
placement: {map_by: 'pe-list=0,2-3:ordered'}
limits: {stack: unlimited, core: 0, open_files: 4096, locked_memory: 64G}
container: a.sif
health_check: {command: nvidia-smi, timeout: 10s}
restart_on: [host, 3, 64-78]
stdin: all
wrap: {ranks: 0, with: gdb --args}
"""
INVALID = """
rank: 8
ranks: 0
ranks:
name: ''
daemon: true
placement: core
placement: {map_by: dist}
placement: {engine: mpi}
placement: {cpus_per_rank: many}
env: [A=1]
env: {A-B: 1}
timeout: 0
timeout: soon
output: {tag: maybe}
batch: {time: 60}
batch: {memory: 64}
roles: {a: {}}
roles: {a: {ranks: 1, nodes: 1}}
placement: {per_rank: [{cpus: 0}]}
placement: {cpus: [first]}
limits: {stack: 8192}
restart_on: [never]
stdin: some
spares: -1
"""


def verdicts(text):
    """Whether the schema and the parser accept a job file."""
    # The missing launcher ends a job that loads.
    flags = ["--dry-run", "--launcher", "/absent", "--hosts", "localhost"]
    parsed = subprocess.run(["dlaunch", "/dev/stdin", *flags],
                            input=text, text=True, capture_output=True, timeout=60)
    return (jsonschema.Draft7Validator(SCHEMA).is_valid(yaml.safe_load(text)),
            not parsed.stderr.startswith("/dev/stdin:"))


def check_parser():
    jsonschema.Draft7Validator.check_schema(SCHEMA)
    for name in set(re.findall(r'"#/definitions/(\w+)"', json.dumps(SCHEMA))):
        if name not in SCHEMA["definitions"]:
            yield f"job.schema.in.json does not define {name}"
    for lines, valid in (VALID, True), (INVALID, False):
        for line in lines.strip().splitlines():
            found = verdicts(f"command: x\n{line}\n")
            if found != (valid, valid):
                yield f"the schema and the parser say {found} of: {line}"


def check_examples():
    examples = {path.name: path.read_text() for path in ROOT.glob("config/examples/*.yaml")}
    assert examples
    defaults = (ROOT / "config/defaults.yaml").read_text()
    examples["defaults.yaml"] = re.sub(r"^#(?=[a-z]|  )", "", defaults, flags=re.M)
    for name, text in examples.items():
        if verdicts(text) != (True, True):
            yield f"the schema and the parser say {verdicts(text)} of {name}"


problems = list(globals()[f"check_{sys.argv[1]}"]())
print(*problems, sep="\n", end="")
sys.exit(bool(problems))
