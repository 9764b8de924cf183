"""Clustered data and small data, with no settings."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import logsumexp
from sklearn.cluster import KMeans

from .bench import Bench, Case, Figure
from .weights import States, Weights

SEEDS = 5
SAMPLES, MANY_SAMPLES = 2000, 10_000
Cells = NDArray[np.int64]


def total_variation(first: Cells, second: Cells) -> float:
    """Half the sum of the differences between the clusters' shares, from the cluster of each row of two sets."""
    count = max(first.max(), second.max()) + 1
    shares = [np.bincount(clusters, minlength=count) / len(clusters) for clusters in (first, second)]
    return float(np.abs(shares[0] - shares[1]).sum() / 2)


def sample(bench: Bench, seed: int, count: int = SAMPLES) -> Any:
    return bench.ask("sample", "-n", count, "--seed", seed)["samples"]


def figures(names: Sequence[tuple[str, str]], rows: Sequence[Sequence[float]]) -> Iterator[Figure]:
    """From each figure's name and reference, and a row of values for each seed."""
    for (name, reference), values in zip(names, zip(*rows, strict=True), strict=True):
        yield Figure(name, values, reference, 3)


class Genomes:
    def __init__(self, bench: Bench) -> None:
        self.training, self.test = (bench.outside(f"genomes/{half}.npz") for half in ("train", "test"))
        self.clusters = KMeans(4, n_init=10, random_state=0).fit(np.load(self.training)["x"].astype(np.float32))

    def misplaced(self, rows: States) -> float:
        return total_variation(self.clusters.labels_, self.clusters.predict(np.asarray(rows, np.float32)))


def genomes(bench: Bench) -> Iterator[Figure]:
    data, rows = Genomes(bench), []
    for seed in bench.seeds(SEEDS):
        seconds = bench.time_training(data.training, seed)
        found = bench.ask("evaluate", data.test, "--likelihood", "--seed", seed)
        misplaced = data.misplaced(sample(bench, seed))
        start = time.perf_counter()
        bench.apply("sample", "-n", MANY_SAMPLES, "--seed", seed, "-o", many := bench.scratch / "samples.npy")
        of_many = [1000 * (time.perf_counter() - start) / MANY_SAMPLES, data.misplaced(np.load(many))]
        likelihoods = [found["log_likelihood"], found["reverse_log_likelihood"], found["in_doubt"]]
        rows.append([misplaced, *likelihoods, seconds, *of_many])
    names = [("TV", ""), ("test log-likelihood, AIS", "independent columns -492.4"), ("by reverse AIS", "")]
    names += [("in doubt", ""), ("training time, s", ""), ("one of 10,000 samples, ms", ""), ("their TV", "")]
    yield from figures(names, rows)


def genomes_20(bench: Bench) -> Iterator[Figure]:
    data, rows = Genomes(bench), []
    for seed in bench.seeds(SEEDS):
        bench.train(data.training, None, seed, "--hidden", 20)
        log_z, exact = Weights.load(bench.model).enumerate(20_000, np.random.default_rng(seed))
        found = bench.ask("evaluate", data.test, "--likelihood", "--anneal", "--seed", seed)
        error = found["log_z"] - log_z
        sampled = data.misplaced(sample(bench, seed))
        rows.append([data.misplaced(exact), sampled, abs(error), found["log_likelihood"] + error])
    names = ["TV, by enumeration", "TV of rbm's samples", "error of the annealed log Z", "test log-likelihood, exact"]
    yield from figures([(name, "") for name in names], rows)


def genomes_drift(bench: Bench) -> Iterator[Figure]:
    data, rows = Genomes(bench), []
    for seed in bench.seeds(1):
        bench.train(data.training, None, seed)
        model, first = Weights.load(bench.model), np.array(sample(bench, seed, 1000), np.float32)
        last = model.gibbs(first, 10_000, np.random.default_rng(seed))
        ends = [data.clusters.predict(states) for states in (first, last)]
        energies = [
            -states @ model.visible_bias - np.logaddexp(0, states @ model.weights + model.hidden_bias).sum(axis=1)
            for states in (first, last)
        ]
        change = energies[1] - energies[0]
        error = change.std() / np.sqrt(len(change))
        rows.append([total_variation(*ends), np.mean(ends[0] != ends[1]), change.mean(), error])
    names = ["TV between start and end", "chains that changed cluster", "change of free energy", "its standard error"]
    yield from figures([(name, "") for name in names], rows)


@dataclass
class Mixture:
    """Clusters of independent columns."""

    shares: NDArray[np.float64]
    # [clusters, columns, letters]
    chances: NDArray[np.float64]

    def draw(self, rows: int, random: np.random.Generator) -> Cells:
        clusters = random.choice(len(self.shares), rows, p=self.shares)
        edges = self.chances.cumsum(axis=2)[clusters, :, :-1]
        return np.asarray((random.random((*edges.shape[:2], 1)) > edges).sum(axis=2))

    def log_joint(self, rows: Cells) -> NDArray[np.float64]:
        """log p(row, cluster)."""
        columns = np.arange(rows.shape[1])
        sums = [np.log(chances)[columns, rows].sum(axis=1) for chances in self.chances]
        return np.asarray(np.log(self.shares) + np.stack(sums, axis=1))


def save(rows: Cells, letters: int, path: Path) -> Path:
    table = pd.DataFrame(rows if letters == 2 else np.array(list("abcdefgh"))[rows])
    table.add_prefix("x").to_csv(path, index=False)
    return path


def planted(shares: Sequence[float], columns: int, letters: int, apart: float, rows: int) -> Case:
    """Each seed has a mixture of its own, whose clusters have chances of their own in the share `apart` of columns."""

    def case(bench: Bench) -> Iterator[Figure]:
        found = []
        for seed in bench.seeds(SEEDS):
            random = np.random.default_rng([seed, len(shares), columns])
            common, own = (
                0.1 / letters + 0.9 * random.dirichlet([0.5] * letters, (count, columns)) for count in (1, len(shares))
            )
            is_own = random.random((len(shares), columns, 1)) < apart
            mixture = Mixture(np.array(shares) / sum(shares), np.where(is_own, own, common))
            training, test = mixture.draw(rows, random), mixture.draw(2000, random)
            seconds = bench.time_training(save(training, letters, bench.scratch / "training.csv"), seed)
            fit = bench.ask("evaluate", save(test, letters, bench.scratch / "test.csv"), "--likelihood", "--seed", seed)
            drawn = np.array(sample(bench, seed))
            drawn = drawn.astype(np.int64) if letters == 2 else np.searchsorted(list("abcdefgh"), drawn)
            of_data, of_samples = (mixture.log_joint(cells).argmax(axis=1) for cells in (training, drawn))
            behind = logsumexp(mixture.log_joint(test), axis=1).mean() - fit["log_likelihood"]
            missed = len(set(of_data) - set(of_samples))
            found.append([total_variation(of_data, of_samples), missed, behind, fit["in_doubt"], seconds])
        names = ["TV", "clusters never sampled", "nats behind the true mixture", "in doubt", "training time, s"]
        yield from figures([(name, "") for name in names], found)

    return case


def spins(bench: Bench) -> Iterator[Figure]:
    training, test = (bench.outside(f"spins/ising-8x8.{half}.npz") for half in ("train", "test"))
    yield from held_out(bench, training, test, "the true model -18.33")


def first_of_dna(rows: int, independent: float) -> Case:
    def case(bench: Bench) -> Iterator[Figure]:
        whole, test = (bench.outside(f"density/dna.{half}.csv.gz") for half in ("train", "test"))
        pd.read_csv(whole, header=None, nrows=rows).to_csv(bench.scratch / "first.csv", header=False, index=False)
        yield from held_out(bench, bench.scratch / "first.csv", test, f"independent columns {independent}")

    return case


def held_out(bench: Bench, training: Path, test: Path, reference: str) -> Iterator[Figure]:
    rows = []
    for seed in bench.seeds(SEEDS):
        seconds = bench.time_training(training, seed)
        rows.append([bench.ask("evaluate", test, "--likelihood", "--seed", seed)["log_likelihood"], seconds])
    yield from figures([("test log-likelihood", reference), ("training time, s", "")], rows)


def falling(clusters: int) -> list[float]:
    """Shares that fall evenly, in proportion, to a tenth of the first."""
    return list(np.geomspace(1, 0.1, clusters))


CASES: dict[str, Case] = {
    "genomes": genomes,
    "genomes-20": genomes_20,
    "genomes-drift": genomes_drift,
    "six-clusters": planted([40, 25, 15, 12, 6, 2], 400, 2, 1.0, 5000),
    "2-far-clusters": planted(falling(2), 2000, 2, 1.0, 1000),
    "4-near-clusters": planted(falling(4), 50, 2, 0.3, 2000),
    "12-clusters-of-letters": planted(falling(12), 100, 4, 0.5, 3000),
    "30-clusters": planted(falling(30), 300, 2, 0.5, 6000),
    "spins": spins,
    "dna-first-50": first_of_dna(50, -102.1),
    "dna-first-200": first_of_dna(200, -100.7),
}
