"""Times the peers on one workload, each at its best over one thread and all, and prints the seconds as JSON."""

import argparse
import importlib.util
import itertools
import json
import os
import sys
import time
import warnings
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from .categories import Categorical
from .images import HandWritten
from .libraries import learnergy, scikit_learn, torch_network
from .operations import WithNumPy, WithTorch
from .workloads import Array, Job, Workload, load, workload

PEERS = ["numpy", "torch", "sklearn", "learnergy"]
# A peer that takes this many times as long as another is not run again.
HOPELESS = 2


def job_of(peer: str, work: Workload, rows: Array, labels: Array) -> Job | None:
    if work.task == "fine-tune":
        return torch_network(work, rows, labels) if peer == "torch" else None
    if peer in ("numpy", "torch"):
        model = HandWritten if work.source == "images" else Categorical
        job: Job = getattr(model(WithNumPy() if peer == "numpy" else WithTorch(), work, rows, labels), work.task)
        return job
    return None if work.further else (scikit_learn if peer == "sklearn" else learnergy)(work, rows, labels)


def seconds(job: Job, threads: int) -> float:
    if "torch" in sys.modules:
        sys.modules["torch"].set_num_threads(threads)
    with threadpool_limits(threads):
        start = time.perf_counter()
        job()
        return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload")
    parser.add_argument("rows", type=Path, help="a folder in MNIST's layout, or the NPY file of a planted table")
    parser.add_argument("--peers", default=",".join(PEERS))
    parser.add_argument("--repeats", type=int, default=2)
    arguments = parser.parse_args()
    work = workload(arguments.workload)
    data, best = load(work, arguments.rows), dict[str, float]()
    warnings.simplefilter("ignore")
    for peer in filter(importlib.util.find_spec, arguments.peers.split(",")):
        for repeat, threads in itertools.product(range(arguments.repeats), sorted({1, os.cpu_count() or 1})):
            hopeless = repeat > 0 and best.get(peer, 0) > HOPELESS * min(best.values(), default=0)
            if not hopeless and (job := job_of(peer, work, *data)):
                best[peer] = min(best.get(peer, np.inf), seconds(job, threads))
    print(json.dumps(best))


if __name__ == "__main__":
    main()
