"""Times loading a model and one call of a method, and prints the seconds. `width` calls it."""

import argparse
import io
import os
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
    labelled = io.BytesIO(b"".join(b"0" + line for line in contents.splitlines(keepends=True)))
    return load_svmlight_file(labelled, n_features=columns, dtype=np.float32, zero_based=False)[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds `model`, `data` and perhaps `labels`")
    parser.add_argument("estimator")
    parser.add_argument("call", help="such as `predict(X)`")
    arguments = parser.parse_args()
    os.chdir(arguments.folder)
    estimator = getattr(rbm, arguments.estimator)
    names = {
        "estimator": estimator,
        "X": read_rows(Path("data"), estimator.load("model").n_features_in_),
        "y": np.load("labels").ravel() if Path("labels").exists() else None,
    }
    print(min(timeit.repeat(f"estimator.load('model').{arguments.call}", number=1, repeat=REPEATS, globals=names)))


if __name__ == "__main__":
    main()
