"""Classification and likelihood on the standard benchmarks."""

import gzip
import time
from collections.abc import Iterator

import numpy as np

from .bench import MNIST, Bench, Case, Figure, training_time


def notebook(bench: Bench) -> Iterator[Figure]:
    runs = [bench.train(MNIST, "notebook", seed) for seed in bench.seeds()]
    for epoch, published in enumerate([50.87, 41.82, 38.16, 36.96, 36.45]):
        errors = [run["epochs"][epoch]["reconstruction_error"] for run in runs]
        yield Figure(f"reconstruction error, epoch {epoch + 1}", errors, f"published {published}")


def classification(recipe: str | None, reference: str, seeds: int = 3) -> Case:
    def case(bench: Bench) -> Iterator[Figure]:
        runs = [bench.train(MNIST, recipe, seed) for seed in bench.seeds(seeds)]
        yield Figure("test error, %", [100 * run["test_error"] for run in runs], reference)
        yield Figure("validation error, %", [100 * run["validation_error"] for run in runs], "")
        yield training_time(runs)

    return case


def semi_supervised(bench: Bench) -> Iterator[Figure]:
    """The first 800 rows have labels, the next 5,000 have none, and the last 200 validate."""
    images = np.frombuffer(gzip.decompress((MNIST / "train-images-idx3-ubyte.gz").read_bytes()), "u1", offset=16)
    labels = np.frombuffer(gzip.decompress((MNIST / "train-labels-idx1-ubyte.gz").read_bytes()), "u1", offset=8)
    images, hidden_labels = images.reshape(-1, 28, 28), np.where(np.arange(5800) < 800, labels[:5800], np.nan)
    training, validation = bench.scratch / "training.npz", bench.scratch / "validation.npz"
    np.savez(training, x=images[:5800], y=hidden_labels)
    np.savez(validation, x=images[-200:], y=labels[-200:])
    for name, flags, published in [("with", [], 8.04), ("without", ["--beta", 0], 9.73)]:
        errors = []
        for seed in bench.seeds():
            bench.train(training, "mnist-semi-supervised", seed, "--validation", validation, *flags)
            errors.append(100 * bench.ask("evaluate", MNIST)["error"])
        yield Figure(f"test error {name} unlabelled rows, %", errors, f"published {published}")


def published_weights(bench: Bench) -> Iterator[Figure]:
    files = [
        (f"--{name}", f"salakhutdinov-murray/cd25-{name}.npy") for name in ("weights", "visible-bias", "hidden-bias")
    ]
    bench.run("import", "-o", bench.model, *(part for flag, name in files for part in (flag, bench.outside(name))))
    test, start = bench.outside("salakhutdinov-murray/binarized-test.npz"), time.perf_counter()
    runs = [bench.ask("evaluate", test, "--likelihood", "--seed", seed) for seed in bench.seeds()]
    yield Figure("log Z, AIS", [run["log_z"] for run in runs], "published 451.28")
    yield Figure("test log-likelihood, AIS", [run["log_likelihood"] for run in runs], "published -86.34")
    yield Figure("test log-likelihood, reverse AIS", [run["reverse_log_likelihood"] for run in runs], "")
    yield Figure("time for both, s", [(time.perf_counter() - start) / len(runs)], "", 1)


def likelihood(files: str, recipe: str | None, reference: str, *annealing: object) -> Case:
    """`files` has `{}` for the half of the data."""

    def case(bench: Bench) -> Iterator[Figure]:
        training, test = (bench.outside(files.format(half)) for half in ("train", "test"))
        runs, found = [], []
        for seed in bench.seeds():
            runs.append(bench.train(training, recipe, seed))
            found.append(bench.ask("evaluate", test, "--likelihood", "--seed", seed, *annealing))
        yield Figure(
            f"test log-likelihood, {found[0]['method']}", [run["log_likelihood"] for run in found], reference, 3
        )
        if found[0]["method"] != "exact":
            yield Figure("test log-likelihood, reverse AIS", [run["reverse_log_likelihood"] for run in found], "", 3)
        yield training_time(runs)

    return case


CASES: dict[str, Case] = {
    "notebook": notebook,
    "annealed-generative": classification("annealed-generative", "published 8.54", seeds=1),
    "annealed-discriminative": classification("annealed-discriminative", "published 3.61", seeds=1),
    "annealed-hybrid": classification("annealed-hybrid", "published 1.90", seeds=1),
    "mnist-defaults": classification(None, ""),
    "mnist-generative": classification("mnist-generative", "published 3.39"),
    "mnist-discriminative": classification("mnist-discriminative", "published 1.81"),
    "mnist-hybrid": classification("mnist-hybrid", "published 1.28"),
    "mnist-sparse-hybrid": classification("mnist-sparse-hybrid", "published 1.16"),
    "mnist-semi-supervised": semi_supervised,
    "published-weights": published_weights,
    "mnist-likelihood": likelihood(
        "salakhutdinov-murray/binarized-{}.npz", "mnist-likelihood", "published -86.34", "--steps", 20_000
    ),
    "dna-23": likelihood("density/dna.{}.csv.gz", "dna-23", "published -96.74"),
    "mushrooms-23": likelihood("density/mushrooms.{}.csv.gz", "mushrooms-23", "published -15.15"),
    "nltcs": likelihood("density/nltcs.{}.csv.gz", None, ""),
    "dna": likelihood("density/dna.{}.csv.gz", "dna", "NADE -84.81"),
    "mushrooms": likelihood("density/mushrooms.{}.csv.gz", "mushrooms", "NADE -9.81"),
}
