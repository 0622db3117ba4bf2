# Four variants of one job. The table at the end has the "loss" that each has printed.
command: echo "loss $((LR * SEED))"
mpi: false
result: loss (\d+)
sweep:
  env.LR: [10, 20]
  env.SEED: [1, 2]
