"""Protein and RNA families, a planted Potts model and the Ising model, all with no settings."""

import gzip
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import spearmanr

from .bench import Bench, Case, Figure

Array = Any
IDENTITY = 0.8
SAMPLES = 10_000


def letters_of(text: str) -> Array:
    """The aligned letters of FASTA or A2M, as bytes."""
    records = (record.partition("\n")[2] for record in re.split(r"(?m)^>", text)[1:])
    return np.array([np.frombuffer(re.sub(r"[^A-Z-]", "", record).encode(), np.uint8) for record in records])


def weights_of(letters: Array) -> Array:
    return np.array([1 / ((letters == row).mean(axis=1) >= IDENTITY).sum() for row in letters])


def connected_correlations(letters: Array, alphabet: Array, weights: Array) -> Array:
    """Those of each two letters at two different positions."""
    states = (letters[:, :, None] == alphabet).reshape(len(letters), -1).astype(np.float32)
    shares = (weights / weights.sum()).astype(np.float32)
    means = shares @ states
    positions = np.arange(states.shape[1]) // len(alphabet)
    return (states.T @ (states * shares[:, None]) - np.outer(means, means))[positions[:, None] < positions]


def answer(bench: Bench, verb: str, *arguments: object) -> Any:
    bench.apply(verb, *arguments, "-o", path := bench.scratch / "answer.csv")
    return pd.read_csv(path)


def figures(found: list[dict[str, float]]) -> Iterator[Figure]:
    for name in found[0]:
        yield Figure(name, [own[name] for own in found], "", 3)


def beta_lactamase(bench: Bench) -> Iterator[Figure]:
    folder, found = bench.outside("proteins"), []
    measured = pd.read_csv(mutants := folder / "beta-lactamase-mutants.csv").fitness
    for seed in bench.seeds():
        seconds = bench.time_training(folder / "beta-lactamase.a2m.gz", seed)
        effects = answer(bench, "mutations", "--mutants", mutants).effect
        spearman = spearmanr(effects, measured, nan_policy="omit").statistic
        found.append({"Spearman": spearman, "mutants": float(effects.count()), "training time, s": seconds})
    return figures(found)


def precisions(bench: Bench, truth: set[tuple[int, int]], apart: int, counts: list[int]) -> dict[str, float]:
    pairs = answer(bench, "contacts", "--apart", apart)
    is_true = [pair in truth for pair in zip(pairs.i, pairs.j, strict=True)]
    return {f"true among the best {count}": float(np.mean(is_true[:count])) for count in counts}


def kunitz(bench: Bench) -> Iterator[Figure]:
    folder, found = bench.outside("proteins"), []
    truth = set(pd.read_csv(folder / "kunitz-contacts.csv").itertuples(index=False, name=None))
    for seed in bench.seeds():
        seconds = bench.time_training(folder / "kunitz.fasta.gz", seed)
        found.append(precisions(bench, truth, 5, [50, 100]) | {"training time, s": seconds})
    return figures(found)


def family(name: str) -> Case:
    def case(bench: Bench) -> Iterator[Figure]:
        path, found = bench.outside(f"proteins/{name}.fasta.gz"), []
        letters = letters_of(gzip.decompress(path.read_bytes()).decode())
        alphabet, known = np.unique(letters), set(map(bytes, letters))
        wanted = connected_correlations(letters, alphabet, weights_of(letters))
        for seed in bench.seeds():
            seconds = bench.time_training(path, seed)
            drawn = bench.scratch / "samples.fasta"
            bench.apply("sample", "-n", SAMPLES, "--steps", 500, "--seed", seed, "-o", drawn)
            samples = letters_of(drawn.read_text())
            ours = connected_correlations(samples, alphabet, np.ones(SAMPLES))
            found.append(
                {
                    "correlation of pair correlations": np.corrcoef(ours, wanted)[0, 1],
                    "their slope": ours @ wanted / (wanted @ wanted),
                    "copies of a training sequence": np.mean([bytes(row) in known for row in samples]),
                    "training time, s": seconds,
                }
            )
        return figures(found)

    return case


def plant_potts(path: Path, seed: int, length: int = 40, count: int = 30, rows: int = 3000) -> set[tuple[int, int]]:
    """Writes Gibbs samples of a Potts model of amino acids with so many random couplings, and gives their pairs."""
    random, alphabet = np.random.default_rng(seed), np.frombuffer(b"ACDEFGHIKLMNPQRSTVWY", np.uint8)
    size = len(alphabet)
    pairs = np.column_stack(np.triu_indices(length, 1))[random.choice(length * (length - 1) // 2, count, False)]
    fields, couplings = random.normal(size=(length, size)), random.normal(size=(count, size, size))
    codes = random.integers(size, size=(rows, length))
    for position in np.tile(np.arange(length), 100):
        inputs = fields[position] + random.gumbel(size=(rows, size))
        for (i, j), coupling in zip(pairs, couplings, strict=True):
            if position in (i, j):
                inputs += coupling.T[codes[:, j]] if position == i else coupling[codes[:, i]]
        codes[:, position] = inputs.argmax(axis=1)
    path.write_bytes(b"".join(bytes(row) + b"\n" for row in alphabet[codes]))
    return {(i + 1, j + 1) for i, j in pairs.tolist()}


def planted_potts(bench: Bench) -> Iterator[Figure]:
    found = []
    for seed in bench.seeds():
        truth = plant_potts(path := bench.scratch / "potts.txt", seed)
        seconds = bench.time_training(path, seed)
        found.append(precisions(bench, truth, 1, [len(truth)]) | {"training time, s": seconds})
    return figures(found)


def observables(spins: Array) -> Array:
    """The mean energy and the mean |magnetisation| of a site, on the periodic 8 by 8 lattice."""
    grid = spins.reshape(-1, 8, 8).astype(float)
    bonds = grid * (np.roll(grid, 1, axis=1) + np.roll(grid, 1, axis=2))
    return np.array([-bonds.mean(), np.abs(grid.mean(axis=(1, 2))).mean()])


def ising(bench: Bench) -> Iterator[Figure]:
    path, found = bench.outside("spins/ising-8x8.train.npz"), []
    wanted = observables(next(iter(np.load(path).values())))
    for seed in bench.seeds():
        bench.time_training(path, seed)
        bench.apply("sample", "-n", SAMPLES, "--seed", seed, "-o", drawn := bench.scratch / "samples.npy")
        errors = 100 * np.abs(observables(np.load(drawn)) / wanted - 1)
        found.append({"error of the energy, %": errors[0], "of the |magnetisation|, %": errors[1]})
    return figures(found)


CASES: dict[str, Case] = {
    "beta-lactamase": beta_lactamase,
    "kunitz": kunitz,
    "ww-domain": family("ww-domain"),
    "rf00379": family("rf00379-rna"),
    "planted-potts": planted_potts,
    "ising": ising,
}
