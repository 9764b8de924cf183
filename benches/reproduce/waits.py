"""What users wait for, with no settings and with the files included."""

import time
from collections.abc import Iterator

import numpy as np

from .bench import MNIST, Bench, Case, Figure, mnist

FILLED_ROWS = 2000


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
            times.append(bench.time_training(training, seed, *flags))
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
    yield Figure("time, s", [bench.time_training(table, 0)], "", 0)


def many_sequences(bench: Bench) -> Iterator[Figure]:
    """100,000 sequences of 300 positions in 1,000 families. Their weights take far longer than the one epoch."""
    random, letters = np.random.default_rng(0), np.frombuffer(b"ACDEFGHIKLMNPQRSTVWY", np.uint8)
    rows = random.choice(letters, (1000, 300))[random.integers(1000, size=100_000)]
    rows = np.where(random.random(rows.shape) < 0.1, random.choice(letters, rows.shape), rows)
    (family := bench.scratch / "family.fasta").write_bytes(b"".join(b">s\n" + bytes(row) + b"\n" for row in rows))
    yield Figure("time, s", [bench.time_training(family, 0, "--hidden", 1, "--epochs", 1, "--sampler", "cd")], "", 0)


CASES: dict[str, Case] = {
    "mnist-filling": filling,
    "wide-table": wide_table,
    "million-rows": million_rows,
    "many-sequences": many_sequences,
}
