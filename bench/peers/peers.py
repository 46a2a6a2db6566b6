"""Times PyTorch, CuPy and VkFFT on the jobs of cufft-bench, as far as they are installed.

    python3 bench/peers/peers.py [--peer NAME] [--lengths-from FILE] [JOB ...]

Prints one JSON object a line: the job, the peer, and the median time in milliseconds.
A JOB may be a range, FIRST..LAST. A job that fails is reported on stderr, and the rest go on.
`fft-any` takes its lengths from a FILE of what `cufft-bench --json` printed.
"""

import argparse
import importlib
import importlib.util
import itertools
import json
import os
import statistics
import sys
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import torch
from jobs import JOBS, Job, Run, rows_of

RUNS = 9
PEERS = {"PyTorch": "torch", "CuPy": "cupy", "VkFFT": "pyvkfft"}


def milliseconds(run: Run) -> float:
    """The median time of `run`. All the peers use the default stream."""
    events = [torch.cuda.Event(enable_timing=True) for _ in range(RUNS + 1)]
    run()
    run()
    events[0].record()
    for event in events[1:]:
        run()
        event.record()
    torch.cuda.synchronize()
    return float(
        statistics.median(a.elapsed_time(b) for a, b in itertools.pairwise(events))
    )


def measure(package: str, jobs: list[Job]) -> list[float]:
    # VkFFT prints its errors on stdout, which is for the results.
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    prepare = importlib.import_module(f"with_{package}").prepare
    runs = (prepare(job, job.random_input()) for job in jobs)
    return [milliseconds(run) for run in runs if run]


def report(peers: list[str], groups: dict[str, list[Job]]) -> None:
    """Measures in another process. A failure may spoil it, so a new one takes over."""
    worker = ProcessPoolExecutor(1, get_context("spawn"))
    for peer, name in itertools.product(peers, groups):
        future = worker.submit(measure, PEERS[peer], groups[name])
        if error := future.exception():
            print(f"{name} failed in {peer}: {error!r}", file=sys.stderr)
            worker.shutdown()
            worker = ProcessPoolExecutor(1, get_context("spawn"))
        elif times := future.result():
            time = round(statistics.geometric_mean(times), 4)
            print(json.dumps({"job": name, "peer": peer, "ms": time}), flush=True)
    worker.shutdown()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer", action="append", choices=PEERS)
    parser.add_argument("--lengths-from", type=Path)
    parser.add_argument("jobs", nargs="*", metavar="JOB")
    arguments = parser.parse_args()
    groups = {name: [job] for name, job in JOBS.items()}
    if arguments.lengths_from:
        lines = arguments.lengths_from.read_text().splitlines()
        cases = (json.loads(line)["job"].split() for line in lines)
        groups["fft-any"] = [rows_of(int(c[1])) for c in cases if c[:-1] == ["fft-any"]]
    names, chosen = list(groups), []
    for text in arguments.jobs:
        ends = text.split("..")
        if not set(ends) <= set(names):
            parser.error(f"no such job: {text}; choose from {', '.join(names)}")
        first, last = sorted(map(names.index, (ends[0], ends[-1])))
        chosen += names[first : last + 1]

    peers = [p for p in arguments.peer or PEERS if importlib.util.find_spec(PEERS[p])]
    report(peers, {name: groups[name] for name in chosen or names})


if __name__ == "__main__":
    main()
