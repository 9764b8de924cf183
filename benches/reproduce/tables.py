"""Small tables with default settings, beside scikit-learn on the same folds and masks."""

import warnings
from collections.abc import Iterator

import numpy as np
import pandas as pd
from sklearn import datasets
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer, KNNImputer, SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from .bench import REPOSITORY, Bench, Case, Figure

MEASUREMENTS = ["bill_length_mm", "bill_depth_mm", "flipper_length_mm", "body_mass_g"]
CATEGORIES = ["species", "island", "sex"]
HIDDEN_SHARE = 0.2


def penguins() -> pd.DataFrame:
    """Without the year of the survey, which is no trait of a penguin."""
    return pd.read_csv(REPOSITORY / "datasets/penguins/penguins.csv").drop(columns="year")


def classify(name: str) -> Case:
    def case(bench: Bench) -> Iterator[Figure]:
        frame = penguins() if name == "penguins" else getattr(datasets, f"load_{name}")(as_frame=True).frame
        label = "species" if name == "penguins" else "target"
        features, truth = pd.get_dummies(frame.drop(columns=label), dtype=float), frame[label].astype(str).to_numpy()
        training, test = bench.scratch / "training.csv", bench.scratch / "test.csv"
        scores: dict[str, list[float]] = {"ours": [], "MLPClassifier": [], "LogisticRegression": []}
        for seed in bench.seeds(5):
            folds = list(StratifiedKFold(5, shuffle=True, random_state=seed).split(features, truth))
            errors = []
            for kept, held in folds:
                frame.iloc[kept].to_csv(training, index=False)
                frame.iloc[held].to_csv(test, index=False)
                bench.train(training, None, seed, "--label", label)
                errors.append(bench.ask("evaluate", test)["error"])
            scores["ours"].append(100 * (1 - float(np.mean(errors))))
            for peer in (MLPClassifier(random_state=seed), LogisticRegression()):
                with warnings.catch_warnings(action="ignore"):
                    found = cross_val_score(
                        make_pipeline(SimpleImputer(), StandardScaler(), peer), features, truth, cv=folds
                    )
                scores[type(peer).__name__].append(100 * found.mean())
        ours = scores.pop("ours")
        yield Figure("accuracy, %", ours, ", ".join(f"{peer} {np.mean(found):.2f}" for peer, found in scores.items()))

    return case


def fill_binary(name: str) -> Case:
    def case(bench: Bench) -> Iterator[Figure]:
        files = [bench.outside(f"density/{name}.{half}.csv.gz") for half in ("train", "test")]
        training, test = (np.loadtxt(file, delimiter=",") for file in files)
        gaps, filled, ours, peer = bench.scratch / "gaps.npy", bench.scratch / "filled.npy", [], []
        for seed in bench.seeds():
            hidden = np.random.default_rng(seed).random(test.shape) < HIDDEN_SHARE
            np.save(gaps, np.where(hidden, np.nan, test))
            bench.train(files[0], None, seed)
            bench.apply("impute", gaps, "-o", filled)
            ours.append(100 * np.mean((np.load(filled) != test)[hidden]))
            peer.append(100 * np.mean((KNNImputer().fit(training).transform(np.load(gaps)).round() != test)[hidden]))
        yield Figure("wrong cells, %", ours, f"KNNImputer {np.mean(peer):.2f}")

    return case


def fill_penguins(bench: Bench) -> Iterator[Figure]:
    """Every method sees only the table with its gaps. The peers get standardised numbers and one-hot categories."""
    truth = penguins().dropna().reset_index(drop=True)
    mean, spread = truth[MEASUREMENTS].mean(), truth[MEASUREMENTS].std(ddof=0)
    gaps_file, filled_file = bench.scratch / "gaps.csv", bench.scratch / "filled.csv"
    errors: dict[str, list[tuple[float, float]]] = {"ours": [], "KNNImputer": [], "IterativeImputer": []}
    for seed in bench.seeds(5):
        gaps = truth.mask(np.random.default_rng(seed).random(truth.shape) < HIDDEN_SHARE)
        # With row numbers, so that a row which is all gaps is not a blank line.
        gaps.to_csv(gaps_file)
        bench.train(gaps_file, None, seed)
        bench.apply("impute", gaps_file, "-o", filled_file)
        filled = {"ours": pd.read_csv(filled_file, index_col=0)}
        one_hot = {name: pd.get_dummies(gaps[name], dtype=float).mask(gaps[name].isna()) for name in CATEGORIES}
        encoded = pd.concat([(gaps[MEASUREMENTS] - mean) / spread, *one_hot.values()], axis=1)
        for peer in (KNNImputer(), IterativeImputer(random_state=seed)):
            with warnings.catch_warnings(action="ignore"):
                found = pd.DataFrame(peer.fit_transform(encoded), columns=encoded.columns)
            words = {name: found[columns.columns].idxmax(axis=1) for name, columns in one_hot.items()}
            filled[type(peer).__name__] = (found[MEASUREMENTS] * spread + mean).assign(**words)
        for name, table in filled.items():
            distances = ((table[MEASUREMENTS] - truth[MEASUREMENTS]) / spread).to_numpy()[gaps[MEASUREMENTS].isna()]
            wrong = (table[CATEGORIES] != truth[CATEGORIES]).to_numpy()[gaps[CATEGORIES].isna()]
            errors[name].append((np.sqrt(np.mean(distances**2)), 100 * wrong.mean()))
    ours = errors.pop("ours")
    for kind, (name, decimals) in enumerate([("RMSE, standard deviations", 3), ("wrong categories, %", 1)]):
        peers = ", ".join(f"{peer} {np.mean(found, axis=0)[kind]:.{decimals}f}" for peer, found in errors.items())
        yield Figure(name, [pair[kind] for pair in ours], peers, decimals)


def sample_penguins(bench: Bench) -> Iterator[Figure]:
    file, samples = REPOSITORY / "datasets/penguins/penguins.csv", bench.scratch / "samples.csv"
    real, gaps, ratios = pd.read_csv(file), [], []
    for seed in bench.seeds():
        bench.train(file, None, seed)
        bench.apply("sample", "-n", 3000, "--seed", seed, "-o", samples)
        drawn = pd.read_csv(samples)
        gaps.append((drawn[MEASUREMENTS].corr() - real[MEASUREMENTS].corr()).abs().to_numpy().max())
        ratios.append(
            (drawn.groupby("species")[MEASUREMENTS].std() / real.groupby("species")[MEASUREMENTS].std()).to_numpy()
        )
    yield Figure("largest gap in a correlation", gaps, "the data 0", 3)
    yield Figure("spread within a species, least ratio", [ratio.min() for ratio in ratios], "the data 1")
    yield Figure("spread within a species, mean ratio", [ratio.mean() for ratio in ratios], "the data 1")
    yield Figure("spread within a species, largest ratio", [ratio.max() for ratio in ratios], "the data 1")


CASES: dict[str, Case] = {
    **{f"classify-{name}": classify(name) for name in ("digits", "iris", "penguins")},
    **{f"fill-{name}": fill_binary(name) for name in ("nltcs", "dna", "mushrooms")},
    "fill-penguins": fill_penguins,
    "sample-penguins": sample_penguins,
}
