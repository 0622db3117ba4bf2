"""Trains a small model with DistributedDataParallel over gloo.

    planted.py STEPS [RANK PERCENT]

Each step adds up the gradients of five batches. That rank gets so many percent
more batches.
"""
import sys

import torch
import torch.distributed as dist

dist.init_process_group("gloo")
steps, slow_rank, percent = ([int(word) for word in sys.argv[1:]] + [-1, 0])[:3]
batches = 5 + (percent // 20 if dist.get_rank() == slow_rank else 0)

layers = [torch.nn.Linear(128, 128) for _ in range(8)]
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Sequential(*layers))
optimizer = torch.optim.SGD(model.parameters(), lr=1e-3)
batch = torch.randn(1000, 128)
for _ in range(steps):
    optimizer.zero_grad()
    with model.no_sync():
        for _ in range(batches - 1):
            model(batch).square().mean().backward()
    model(batch).square().mean().backward()
    optimizer.step()
dist.barrier()
dist.destroy_process_group()
