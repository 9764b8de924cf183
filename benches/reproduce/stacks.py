"""Stacks on MNIST: classifiers, an autoencoder, what pre-training is worth, and the speed of fine-tuning."""

import gzip
import statistics
import time
from collections.abc import Iterator
from typing import Any

import numpy as np

from .bench import MNIST, Bench, Case, Figure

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


def training_rows() -> tuple[Any, Any]:
    images = np.frombuffer(gzip.decompress((MNIST / "train-images-idx3-ubyte.gz").read_bytes()), "u1", offset=16)
    labels = np.frombuffer(gzip.decompress((MNIST / "train-labels-idx1-ubyte.gz").read_bytes()), "u1", offset=8)
    return images.reshape(-1, 28, 28), labels


def few_labels(bench: Bench) -> Iterator[Figure]:
    """Only the first 1,000 of the 60,000 rows have labels."""
    images, labels = training_rows()
    np.savez(
        data := bench.scratch / "training.npz", x=images, y=np.where(np.arange(len(labels)) < 1000, labels, np.nan)
    )
    for name, flags in [("pre-trained", []), ("from random weights", ["--pretrain-epochs", 0])]:
        errors = []
        for seed in bench.seeds():
            bench.train(data, None, seed, "--layers", ",".join(map(str, LAYERS)), "--epochs", 100, *flags)
            errors.append(100 * bench.ask("evaluate", MNIST)["error"])
        yield Figure(f"test error, {name}, %", errors, "")


def torch_epochs(dropout: float, count: int) -> list[float]:
    import torch

    images, labels = training_rows()
    features = torch.tensor(images.reshape(len(images), -1) / 255, dtype=torch.float32)
    classes = torch.tensor(labels, dtype=torch.long)
    modules: list[Any] = []
    for below, above in zip([784, *LAYERS], [*LAYERS, 10], strict=True):
        modules += [torch.nn.Dropout(dropout), torch.nn.Linear(below, above), torch.nn.Sigmoid()]
    network = torch.nn.Sequential(*modules[:-1])
    optimizer = torch.optim.Adam(network.parameters(), 0.001, fused=True)
    # Adam's running squares would otherwise become subnormal, and slow.
    torch.set_flush_denormal(True)
    seconds = []
    for _ in range(count):
        start = time.perf_counter()
        for rows in torch.randperm(len(classes)).split(100):
            optimizer.zero_grad()
            torch.nn.functional.cross_entropy(network(features[rows]), classes[rows]).backward()
            optimizer.step()
        seconds.append(time.perf_counter() - start)
    return seconds


def speed(bench: Bench) -> Iterator[Figure]:
    """The median of three epochs on all 60,000 rows, by Adam in batches of 100."""
    for dropout in (0.0, 0.2):
        flags = [
            "--pretrain-epochs",
            0,
            "--epochs",
            3,
            "--validation",
            0,
            "--dropout",
            dropout,
            "--input-dropout",
            dropout,
        ]
        run = bench.train(MNIST, None, 0, "--layers", ",".join(map(str, LAYERS)), *flags)
        ours = statistics.median(epoch["seconds"] for epoch in run["epochs"])
        yield Figure(
            f"an epoch with dropout {dropout}, s", [ours], f"PyTorch {statistics.median(torch_epochs(dropout, 3)):.2f}"
        )


CASES: dict[str, Case] = {
    "mnist-stack": classifier("mnist-stack", "published 1.18"),
    "mnist-stack-defaults": classifier(None, "", "--layers", "500,500,2000"),
    "mnist-stack-from-random": classifier(None, "", "--layers", "500,500,2000", "--pretrain-epochs", 0),
    "mnist-stack-few-labels": few_labels,
    "mnist-autoencoder": autoencoder,
    "fine-tuning-speed": speed,
}
