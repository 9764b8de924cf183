"""Stacks on MNIST: classifiers, an autoencoder, and what pre-training is worth."""

import time
from collections.abc import Iterator

import numpy as np

from .bench import MNIST, Bench, Case, Figure, mnist

LAYERS = [500, 500, 2000]


def classifier(recipe: str | None, reference: str, *flags: object) -> Case:
    def case(bench: Bench) -> Iterator[Figure]:
        errors, seconds = [], []
        for seed in bench.seeds():
            start = time.perf_counter()
            errors.append(100 * bench.train(MNIST, recipe, seed, *flags)["test_error"])
            seconds.append(time.perf_counter() - start)
        yield Figure("test error, %", errors, reference)
        yield Figure("time, s", seconds, "", 0)

    return case


def autoencoder(bench: Bench) -> Iterator[Figure]:
    errors, seconds = [], []
    for seed in bench.seeds():
        start = time.perf_counter()
        bench.train(MNIST, "mnist-autoencoder", seed)
        seconds.append(time.perf_counter() - start)
        errors.append(bench.ask("evaluate", MNIST)["reconstruction_error"])
    yield Figure("squared error of a test image", errors, "published 3.00")
    yield Figure("time, s", seconds, "", 0)


def few_labels(bench: Bench) -> Iterator[Figure]:
    """Only the first 1,000 of the 60,000 rows have labels."""
    images, labels = mnist("train")
    np.savez(
        data := bench.scratch / "training.npz", x=images, y=np.where(np.arange(len(labels)) < 1000, labels, np.nan)
    )
    for name, flags in [("pre-trained", []), ("from random weights", ["--pretrain-epochs", 0])]:
        errors = []
        for seed in bench.seeds():
            bench.train(data, None, seed, "--layers", ",".join(map(str, LAYERS)), "--epochs", 100, *flags)
            errors.append(100 * bench.ask("evaluate", MNIST)["error"])
        yield Figure(f"test error, {name}, %", errors, "")


CASES: dict[str, Case] = {
    "mnist-stack": classifier("mnist-stack", "published 1.18"),
    "mnist-stack-dropout": classifier("mnist-stack-dropout", "published 0.92"),
    "mnist-stack-defaults": classifier(None, "", "--layers", "500,500,2000"),
    "mnist-stack-from-random": classifier(None, "", "--layers", "500,500,2000", "--pretrain-epochs", 0),
    "mnist-stack-few-labels": few_labels,
    "mnist-autoencoder": autoencoder,
}
