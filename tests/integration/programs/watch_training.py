"""Runs a PyTorch script unchanged, and notes each of its steps in the file steps.RANK.

    watch_training.py SCRIPT

With HOLD_AT=N, the job's first round waits in step N until rank 0 has had TERM. The other ranks'
handlers never run, as if the signal were late, so those ranks can only learn of it from rank 0.
"""
import os
import runpy
import signal
import sys
import time
from pathlib import Path

from torch.optim.optimizer import register_optimizer_step_post_hook

RANK = os.environ["RANK"]
ROUND = os.environ.get("SLURM_RESTART_COUNT", "0")


def hold_until_term():
    heard = []
    scripts_handler = signal.signal(signal.SIGTERM, lambda *arguments: heard.append(arguments))
    Path(f"held.{RANK}").touch()
    while not heard:
        time.sleep(0.02)
    if RANK == "0":
        scripts_handler(*heard[0])


def note_step(optimizer, *_):
    step = int(next(iter(optimizer.state.values()))["step"])
    with open(f"steps.{RANK}", "a") as file:
        print(ROUND, step, file=file)
    if ROUND == "0" and str(step) == os.environ.get("HOLD_AT"):
        hold_until_term()


register_optimizer_step_post_hook(note_step)
sys.path.insert(0, os.getcwd())
runpy.run_path(sys.argv[1], run_name="__main__")
