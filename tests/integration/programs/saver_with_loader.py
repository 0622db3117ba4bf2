#!/usr/bin/env python3
"""A rank that needs its data loader in order to save after TERM. Another child saves by itself.

    saver_with_loader.py fork|forkserver|spawn

The loader is a stand-in: it has the name of PyTorch's workers, and dies of TERM as they do.
"""
import multiprocessing
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

RANK = os.environ["RANK"]


def load(pipe):
    Path("/proc/self/comm").write_text("pt_data_worker")
    parent = os.getppid()
    pipe.send("ready")
    pipe.recv()
    pipe.send("its loader" if os.getppid() == parent else "an orphan")


def save_alone(pipe):
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
    pipe.send("ready")
    signal.sigwait([signal.SIGTERM])
    pipe.send("its other child")


def start(work):
    ours, theirs = multiprocessing.Pipe()
    multiprocessing.Process(target=work, args=[theirs], daemon=True).start()
    ours.recv()
    return ours


def save(*_):
    other = other_child.recv()
    if reader:
        reader.wait()
    loader.send("next")
    print(f"rank {RANK} saved with {loader.recv()} and {other}")
    sys.exit()


if __name__ == "__main__":
    multiprocessing.set_start_method(sys.argv[1])
    loader, other_child = start(load), start(save_alone)
    # Only the pipelines of a shell are spared, so the first rank's own reader of a pipe gets TERM.
    reader = RANK == "0" and subprocess.Popen(["cat"], stdin=subprocess.PIPE)
    signal.signal(signal.SIGTERM, save)
    Path(f"up.{RANK}").touch()
    while True:
        time.sleep(0.02)
