#!/usr/bin/env python3
"""A rank that takes some seconds to save after TERM or USR1, and says each time that it gets one.

    slow-saver.py SECONDS [with-worker]

The worker stands for a data loader: it exits on TERM, and the save needs it.
"""
import multiprocessing
import os
import signal
import sys
import time
from pathlib import Path

RANK = os.environ["RANK"]


def work(ready):
    signal.signal(signal.SIGTERM, lambda *_: os._exit(1))
    ready.set()
    time.sleep(1000)


def note(number, _):
    print(f"rank {RANK} got {signal.Signals(number).name}")
    heard.append(number)


heard = []
worker = None
if "with-worker" in sys.argv:
    worker_is_ready = multiprocessing.Event()
    worker = multiprocessing.Process(target=work, args=(worker_is_ready,), daemon=True)
    worker.start()
    worker_is_ready.wait()
signal.signal(signal.SIGTERM, note)
signal.signal(signal.SIGUSR1, note)
Path(f"up.{RANK}").touch()
while not heard:
    time.sleep(0.02)
time.sleep(float(sys.argv[1]))
print(f"rank {RANK} saved" + (" with its worker" if worker and worker.is_alive() else ""))
