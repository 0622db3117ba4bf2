"""As fail.c. Run it with `-m mpi4py`, which aborts the job when a rank raises or exits."""

import os
import signal
import sys

from mpi4py import MPI

world = MPI.COMM_WORLD
for line in range(50):
    sys.stdout.write(f"program: rank {world.rank} line {line}\n")
world.Barrier()
if world.rank == 1:
    if sys.argv[1] == "abort":
        world.Abort(7)
    if sys.argv[1] == "mpi-error":
        world.send(0, dest=99)
    if sys.argv[1] == "signal":
        os.kill(os.getpid(), signal.SIGSEGV)
    if sys.argv[1] == "traceback":
        raise KeyError("no such mesh")
    sys.exit(3)
world.Barrier()
