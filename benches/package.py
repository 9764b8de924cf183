"""Times one workload through the Python package, checks the result, and prints the seconds. `speed` calls it."""

import argparse
import json
import time
from pathlib import Path

import numpy as np
from scipy.special import expit

from peers.workloads import Array, Workload, load, workload
from rbm import RBM, RBMClassifier

CHECKED_ROWS = 2000


def squared_distance(a: Array, b: Array) -> float:
    return float(np.square(np.subtract(a, b, dtype=np.float32)).sum(axis=1).mean())


def run(work: Workload, model: RBM | RBMClassifier, images: Array, labels: Array) -> Array:
    match work.task:
        case "generative" | "classify":
            return model.fit(images, labels)
        case "gibbs":
            return model.reconstruct(images, work.steps)
        case _:
            return getattr(model, work.task)(images)


def error(work: Workload, model: RBM | RBMClassifier, result: Array, images: Array, labels: Array) -> float:
    """What `error-below` limits."""
    some = images[:CHECKED_ROWS]
    match work.task:
        case "generative":
            return squared_distance(model.reconstruct(some), some)
        case "classify":
            return float(1 - model.score(some, labels[:CHECKED_ROWS]))
        case "transform":
            wanted = expit(some.astype(np.float64) @ model.components_.T + model.intercept_hidden_)
            return float(np.abs(result[:CHECKED_ROWS] - wanted).max())
        case "predict":
            return float(np.mean(result != labels))
        case _:
            moved = squared_distance(result, images) > 2 * work.error_below
            return squared_distance(model.reconstruct(result), result) if moved else np.inf


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload")
    parser.add_argument("images", type=Path, help="a folder in MNIST's layout")
    parser.add_argument("settings", type=json.loads, help="a JSON object with the keys of a recipe")
    parser.add_argument("--threads", type=int, default=0)
    parser.add_argument("--repeats", type=int, default=2)
    arguments = parser.parse_args()
    work, names = workload(arguments.workload), {"hidden": "n_components", "epochs": "n_iter"}
    parameters = {names.get(key, key.replace("-", "_")): value for key, value in arguments.settings.items()}
    labelled = work.task in ("classify", "predict")
    if not labelled:
        del parameters["objective"]
    model = (RBMClassifier if labelled else RBM)(random_state=0, n_jobs=arguments.threads or -1, **parameters)
    rows, work.rows = work.rows, Workload.rows
    images, labels = load(work, arguments.images)
    if work.task not in ("generative", "classify"):
        model.fit(images, labels)
    best = np.inf
    for _ in range(arguments.repeats):
        start = time.perf_counter()
        result = run(work, model, images[:rows], labels[:rows])
        best = min(best, time.perf_counter() - start)
        if not (found := error(work, model, result, images[:rows], labels[:rows])) < work.error_below:
            raise SystemExit(f"{work.name}: the result has an error of {found}, over {work.error_below}")
        del result
    print(best)


if __name__ == "__main__":
    main()
