#!/usr/bin/env python3
"""Reads what witness-use has written, and fails if two jobs ever had one CPU or GPU at once.

Prints the number of jobs, and how many different CPUs and GPUs they have used between them.
"""
import collections
import sys


def members(text):
    for piece in [] if text == "-" else text.split(","):
        first, _, last = piece.partition("-")
        yield from range(int(first), int(last or first) + 1)


uses = collections.defaultdict(list)
jobs = set()
for line in open(sys.argv[1]):
    job, host, cpus, gpus, began, ended = line.split()
    jobs.add(job)
    for kind, text in ("CPU", cpus), ("GPU", gpus):
        for number in members(text):
            uses[host, kind, number].append((float(began), float(ended), job))

for resource, spans in uses.items():
    holder, until = None, 0.0
    for began, ended, job in sorted(spans):
        if began < until and job != holder:
            sys.exit(f"{job} had {resource} at {began}, while {holder} had it until {until}")
        if ended > until:
            holder, until = job, ended

kinds = collections.Counter(kind for _, kind, _ in uses)
print(f"{len(jobs)} jobs, {kinds['CPU']} CPUs, {kinds['GPU']} GPUs")
