"""One line, run bare and then through each of dlaunch's ways to carry it to another launcher."""

import json
import os
import shlex
import shutil
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Dict, FrozenSet, List, NamedTuple, Optional

from lines import HOSTS, PROGRAM, Line, Machine

TIME_LIMIT = 60
# Open MPI 5 and Hydra 4 sometimes never return after ranks that exit at once.
LINGER_LIMIT = 3


class Place(NamedTuple):
    host: str
    cpus: FrozenSet[int]
    threads: int


Layout = List[Place]


@dataclass
class Result:
    code: int
    output: str
    errors: str
    seen: Optional[Layout]  # None unless every rank ran


def target_of(flavour: str) -> str:
    return "mpich" if flavour.startswith("mpich") else flavour


def parse_cpus(text: str) -> FrozenSet[int]:
    cpus: List[int] = []
    for item in text.split(","):
        span, _, stride = item.partition(":")
        ends = span.split("-")
        cpus += range(int(ends[0]), int(ends[-1]) + 1, int(stride or 1))
    return frozenset(cpus)


def describe(layout: Optional[Layout]) -> str:
    return (
        " ".join(
            f"{place.host}:{','.join(map(str, sorted(place.cpus)))}"
            + (f"/{place.threads}" if place.threads else "")
            for place in layout or []
        )
        or "nothing"
    )


class Trial:
    def __init__(
        self, folder: Path, line: Line, flavour: str, machine: Machine, launchers: Dict[str, str]
    ):
        self.folder, self.flavour, self.machine, self.launchers = (
            folder,
            flavour,
            machine,
            launchers,
        )
        self.line = [*line.variables, launchers[flavour], *line.words]
        self.notes: List[str] = []
        folder.mkdir()
        shutil.copy(Path(__file__).with_name("witness"), folder)
        for name, content in line.files.items():
            (folder / name).write_text(content)
        self.bare = self.run("env", *self.line).seen

    def read_witnesses(self) -> Optional[Layout]:
        said = {
            int(file.name): file.read_text().split() for file in (self.folder / "seen").iterdir()
        }
        if not said or any(not words or int(words[0]) != len(said) for words in said.values()):
            return None
        return [
            Place(host, parse_cpus(cpus), int(threads))
            for _, (_, host, cpus, threads) in sorted(said.items())
        ]

    def run(self, *command: str) -> Result:
        shutil.rmtree(self.folder / "seen", ignore_errors=True)
        (self.folder / "seen").mkdir()
        out, err = self.folder / "stdout", self.folder / "stderr"
        # Hydra dies of SIGPIPE if its input ends after rank 0 has.
        with out.open("w") as stdout, err.open("w") as stderr, subprocess.Popen(
            command,
            cwd=self.folder,
            stdin=subprocess.PIPE,
            stdout=stdout,
            stderr=stderr,
            env={**os.environ, "PWD": str(self.folder)},
        ) as process:
            deadline = time.monotonic() + TIME_LIMIT
            while process.poll() is None:
                now = time.monotonic()
                if now > deadline + LINGER_LIMIT:
                    process.kill()
                elif now > deadline:
                    process.terminate()
                elif command[0] != "dlaunch" and self.read_witnesses():
                    deadline = min(deadline, now + LINGER_LIMIT)
                time.sleep(0.5 if now > deadline else 0.02)
        return Result(
            process.returncode,
            out.read_text(),
            err.read_text(errors="replace"),
            self.read_witnesses(),
        )

    def matches(self, layout: Optional[Layout], any_default: bool = False) -> bool:
        """With `any_default`, a thread count is free where the line set none."""
        # Slurm chooses the hosts of a step, and not always the same.
        by_name = self.flavour != "srun"

        def essence(places: Layout) -> Layout:
            order = list(dict.fromkeys(place.host for place in places))
            return [
                Place(
                    place.host if by_name else str(order.index(place.host)),
                    place.cpus,
                    0 if any_default and not bare.threads else place.threads,
                )
                for place, bare in zip(places, self.bare or [])
            ]

        return bool(
            layout
            and self.bare
            and len(layout) == len(self.bare)
            and essence(layout) == essence(self.bare)
        )

    def judge(self, step: str, result: Result, exact: bool) -> str:
        if exact:
            return "exact"
        self.notes += [f"{step} gave {describe(result.seen)}", *result.errors.splitlines()[:6]]
        return "refused" if result.code == 2 and result.errors else "wrong"

    def run_job(self, other: str, *arguments: str) -> Result:
        allocate = other == "srun" and "SLURM_JOB_ID" not in os.environ
        return self.run(
            *(["salloc", "--quiet", f"-N{len(HOSTS)}", "--exclusive"] if allocate else []),
            "dlaunch",
            "--launcher",
            self.launchers[other],
            *arguments,
        )

    def try_line(self) -> str:
        result = self.run("dlaunch", *self.line)
        return self.judge("line", result, result.code == 0 and self.matches(result.seen))

    def try_record(self) -> str:
        result = self.run("dlaunch", "record", "--output", "record.json", "--", *self.line)
        if result.seen or (result.code != 0) == (self.folder / "record.json").exists():
            self.notes += ["record ran the program, or its file and its exit code disagree"]
            return "wrong"
        if result.code == 0:
            ranks = json.loads((self.folder / "record.json").read_text())["ranks"]
            result.seen = [
                Place(rank["host"], parse_cpus(rank["cpus"]), rank["threads"] or 0)
                for rank in ranks
            ]
        return self.judge("record", result, self.matches(result.seen))

    def try_replay(self, other: str) -> str:
        hosts = ",".join(dict.fromkeys(place.host for place in self.bare or []))
        result = self.run_job(
            other, "--layout", "record.json", "-H", hosts, "--oversubscribe", "--", PROGRAM
        )
        return self.judge(f"replay on {other}", result, self.matches(result.seen, any_default=True))

    def try_export(self, other: str) -> str:
        result = self.run(
            "dlaunch", "export", "record.json", "--to", target_of(other), "--", PROGRAM
        )
        if result.code != 0:
            return self.judge(f"export to {other}", result, False)
        line = f"{shlex.quote(self.launchers[other])} {result.output.split(' ', 1)[1]}"
        result = self.run("sh", "-c", "exec " + line)
        result.code = 0  # a launcher's refusal is not dlaunch's
        return self.judge(line.strip(), result, self.matches(result.seen))

    def try_import(self, other: str) -> str:
        imported = self.run(
            "dlaunch", "import", "--topology", self.machine.description, "--", *self.line
        )
        if imported.code != 0:
            return self.judge("import", imported, False)
        (self.folder / "job.yaml").write_text(imported.output)
        result = self.run_job(other, "job.yaml")
        if self.matches(result.seen, any_default=True):
            return "exact"
        self.notes += imported.output.splitlines() + imported.errors.splitlines()
        self.judge(f"import, run on {other},", result, False)
        return "warned" if "dlaunch: warning:" in imported.errors else "wrong"
