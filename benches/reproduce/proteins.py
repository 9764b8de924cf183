"""Sampled protein sequences against the alignment that the model learned."""

import gzip
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from .bench import Bench, Case, Figure, training_time

SAMPLES = 10_000


def sequences(fasta: str) -> list[str]:
    return ["".join(record.splitlines()[1:]).upper().replace(".", "-") for record in f"\n{fasta}".split("\n>")[1:]]


def statistics(rows: list[str], alphabet: list[str]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Each letter's frequency at each site, and the connected correlations between different sites."""
    one_hot = (np.array([list(row) for row in rows])[:, :, None] == np.array(alphabet)).reshape(len(rows), -1)
    site = np.arange(one_hot.shape[1]) // len(alphabet)
    return one_hot.mean(axis=0), np.cov(one_hot, rowvar=False)[site[:, None] < site]


def ww_domain(bench: Bench) -> Iterator[Figure]:
    file = bench.outside("proteins/ww-domain.fasta.gz")
    real = sequences(gzip.decompress(file.read_bytes()).decode())
    alphabet, known = sorted(set("".join(real))), set(real)
    (frequencies, pairs), runs, found = statistics(real, alphabet), [], []
    for seed in bench.seeds():
        runs.append(bench.train(file, None, seed))
        drawn = sequences(bench.apply("sample", "-n", SAMPLES, "--seed", seed))
        our_frequencies, our_pairs = statistics(drawn, alphabet)
        correlations = [np.corrcoef(frequencies, our_frequencies)[0, 1], np.corrcoef(pairs, our_pairs)[0, 1]]
        found.append(
            [*correlations, np.polyfit(pairs, our_pairs, 1)[0], 100 * np.mean([row in known for row in drawn])]
        )
    names = ["site frequencies, correlation", "pair correlations, correlation", "pair correlations, slope"]
    for name, values in zip([*names, "copies of training sequences, %"], zip(*found, strict=True), strict=True):
        yield Figure(name, values, "", 3)
    yield training_time(runs)


CASES: dict[str, Case] = {"ww-domain": ww_domain}
