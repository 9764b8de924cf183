"""What users wait for, with no settings and with the files included."""

import math
import time
from collections.abc import Iterator
from typing import Any

import numpy as np

from .bench import MNIST, Bench, Case, Figure, mnist

FILLED_ROWS = 2000
# The hidden layers, the dropout of the inputs and of those layers, and the peak rate of each network that is tried.
NETWORKS = [([1024], 0.2, 0.2, 0.004), ([512, 512], 0.2, 0.1, 0.003), ([1024, 512], 0.25, 0.2, 0.003)]
BATCH = 256


def filling(bench: Bench) -> Iterator[Figure]:
    """A fifth of the pixels of some test images, under a model of 784 by 512 units."""
    bench.train(MNIST, None, 0, "--no-labels", "--sampler", "pcd", "--steps", 1, "--epochs", 3, "--hidden", 512)
    images = mnist("t10k")[0][:FILLED_ROWS].astype(np.float32)
    missing = np.random.default_rng(0).random(images.shape) < 0.2
    np.save(holes := bench.scratch / "holes.npy", np.where(missing, np.nan, images))
    start = time.perf_counter()
    bench.apply("impute", holes, "-o", filled := bench.scratch / "filled.npy")
    yield Figure("time for a row, ms", [1000 * (time.perf_counter() - start) / FILLED_ROWS], "")
    errors = (np.load(filled).reshape(images.shape) - images)[missing]
    trivial = (images.mean(0) - images)[missing]
    yield Figure("RMSE of a pixel", [np.sqrt(np.mean(errors**2))], f"its mean {np.sqrt(np.mean(trivial**2)):.2f}")


def wide_table(bench: Bench) -> Iterator[Figure]:
    """40 rows of 50,000 columns, which follow three factors. The class shifts one column in twenty."""
    from sklearn.linear_model import LogisticRegression
    from sklearn.preprocessing import StandardScaler

    errors, peer, seconds = [], [], [list[float](), list[float]()]
    for seed in bench.seeds():
        random, labels = np.random.default_rng(100 + seed), np.arange(240) % 2
        rows = random.normal(size=(240, 50_000)) + 0.5 * random.normal(size=(240, 3)) @ random.normal(size=(3, 50_000))
        rows[:, ::20] += labels[:, None]
        np.savez(training := bench.scratch / "training.npz", x=rows[:40].astype(np.float32), y=labels[:40])
        np.savez(test := bench.scratch / "test.npz", x=rows[40:].astype(np.float32), y=labels[40:])
        for times, flags in zip(seconds, [["--no-labels"], []], strict=True):
            start = time.perf_counter()
            bench.train(training, None, seed, *flags)
            times.append(time.perf_counter() - start)
        errors.append(100 * bench.ask("evaluate", test)["error"])
        scaled = StandardScaler().fit(rows[:40]).transform(rows)
        peer.append(100 - 100 * LogisticRegression().fit(scaled[:40], labels[:40]).score(scaled[40:], labels[40:]))
    yield Figure("time without labels, s", seconds[0], "", 0)
    yield Figure("time with labels, s", seconds[1], "", 0)
    yield Figure("test error, %", errors, f"logistic regression {np.mean(peer):.1f}", 1)


def million_rows(bench: Bench) -> Iterator[Figure]:
    """A CSV file of 20 columns of numbers and 10 of words, which follow four factors."""
    import pandas as pd

    random = np.random.default_rng(0)
    values = random.normal(size=(1_000_000, 4)) @ random.normal(size=(4, 30)) + random.normal(size=(1_000_000, 30))
    numbers = {f"number {at}": (np.exp(values[:, at] / 4) if at % 2 else values[:, at]).round(2) for at in range(20)}
    words = {
        f"word {at}": pd.cut(values[:, at], at - 17, labels=list("abcdefghijkl"[: at - 17])) for at in range(20, 30)
    }
    pd.DataFrame(numbers | words).to_csv(table := bench.scratch / "table.csv", index=False)
    start = time.perf_counter()
    bench.train(table, None, 0)
    yield Figure("time, s", [time.perf_counter() - start], "", 0)


def many_sequences(bench: Bench) -> Iterator[Figure]:
    """100,000 sequences of 300 positions in 1,000 families. Their weights take far longer than the one epoch."""
    random, letters = np.random.default_rng(0), np.frombuffer(b"ACDEFGHIKLMNPQRSTVWY", np.uint8)
    rows = random.choice(letters, (1000, 300))[random.integers(1000, size=100_000)]
    rows = np.where(random.random(rows.shape) < 0.1, random.choice(letters, rows.shape), rows)
    (family := bench.scratch / "family.fasta").write_bytes(b"".join(b">s\n" + bytes(row) + b"\n" for row in rows))
    start = time.perf_counter()
    bench.train(family, None, 0, "--hidden", 1, "--epochs", 1, "--sampler", "cd")
    yield Figure("time, s", [time.perf_counter() - start], "", 0)


def network_error(sizes: list[int], input_dropout: float, dropout: float, rate: float, seconds: float) -> float:
    """The test error of a ReLU network that PyTorch has trained on all 60,000 rows for so long."""
    import torch

    def tensors(half: str) -> tuple[Any, Any]:
        images, labels = mnist(half)
        return torch.tensor(images.reshape(len(images), -1) / 255, dtype=torch.float32), torch.tensor(labels).long()

    (features, classes), (test, answers) = tensors("train"), tensors("t10k")
    torch.manual_seed(0)
    torch.set_flush_denormal(True)
    modules: list[Any] = [torch.nn.Dropout(input_dropout)]
    for below, above in zip([784, *sizes], sizes, strict=False):
        modules += [torch.nn.Linear(below, above), torch.nn.ReLU(), torch.nn.Dropout(dropout)]
    network = torch.nn.Sequential(*modules, torch.nn.Linear(sizes[-1], 10))
    optimizer = torch.optim.AdamW(network.parameters(), rate, weight_decay=0.05, fused=True)
    start = time.perf_counter()
    while (done := (time.perf_counter() - start) / seconds) < 1:
        optimizer.param_groups[0]["lr"] = rate * min(20 * done, 0.5 + 0.5 * math.cos(math.pi * done))
        rows = torch.randint(len(classes), (BATCH,))
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(network(features[rows]), classes[rows], label_smoothing=0.1).backward()
        optimizer.step()
    return 100 * float((network.eval()(test).argmax(1) != answers).float().mean())


def mnist_beside_networks(bench: Bench) -> Iterator[Figure]:
    """Each network gets twice the time that the default classifier took."""
    start = time.perf_counter()
    error = 100 * bench.train(MNIST, None, 0)["test_error"]
    seconds = time.perf_counter() - start
    yield Figure("time, s", [seconds], "", 0)
    errors = ", ".join(f"{network_error(*network, 2 * seconds):.2f}" for network in NETWORKS)
    yield Figure("test error, %", [error], f"PyTorch in twice the time {errors}")


CASES: dict[str, Case] = {
    "mnist-filling": filling,
    "wide-table": wide_table,
    "million-rows": million_rows,
    "many-sequences": many_sequences,
    "mnist-beside-networks": mnist_beside_networks,
}
