import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_digits

REPOSITORY = Path(__file__).resolve().parents[3]


@pytest.fixture
def digits():
    X, y = load_digits(return_X_y=True)
    return (X[:600] > 7).astype(np.float32), y[:600]


@pytest.fixture
def penguins_file():
    return REPOSITORY / "datasets/penguins/penguins.csv"


@pytest.fixture
def penguins(penguins_file):
    return pd.read_csv(penguins_file)


@pytest.fixture
def command(tmp_path):
    """Runs the `rbm` command that `cargo test` or `cargo build` left."""

    def run(*arguments):
        line = [REPOSITORY / "target/debug/rbm", *map(str, arguments)]
        return subprocess.run(line, cwd=tmp_path, capture_output=True, text=True, check=False)

    return run
