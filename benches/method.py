"""Times loading a model and one call of a method, and prints the seconds. `width` calls it."""

import argparse
import timeit
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.datasets import load_svmlight_file

import rbm

REPEATS = 5


def read_rows(path: Path, columns: int) -> Any:
    """An array, a list of sequences or a sparse matrix, as `width` saved it."""
    contents = path.read_bytes()
    if contents.startswith(b"\x93NUMPY"):
        return np.load(path)
    if contents.startswith(b">"):
        return contents.decode().splitlines()[1::2]
    path.write_bytes(b"".join(b"0" + line for line in contents.splitlines(keepends=True)))
    return load_svmlight_file(path, n_features=columns, dtype=np.float32, zero_based=False)[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds `model`, `data` and perhaps `labels`")
    parser.add_argument("estimator")
    parser.add_argument("call", help="such as `predict(X)`")
    arguments = parser.parse_args()
    estimator, path, labels = getattr(rbm, arguments.estimator), arguments.folder / "model", arguments.folder / "labels"
    names = {
        "load": lambda: estimator.load(path),
        "X": read_rows(arguments.folder / "data", estimator.load(path).n_features_in_),
        "y": np.load(labels).ravel() if labels.exists() else None,
    }
    print(
        f"{'':22}Python {min(timeit.repeat(f'load().{arguments.call}', number=1, repeat=REPEATS, globals=names)):.4f}"
    )


if __name__ == "__main__":
    main()
