"""The parameters that all estimators take, and the recipe that they make."""

import dataclasses
import json
import math
import numbers
import os
from typing import ClassVar, Literal

import numpy as np
from joblib import cpu_count
from sklearn.base import BaseEstimator
from sklearn.utils import check_scalar

from rbm._arguments import RandomState, count


def _plain(name: str, value: object) -> object:
    if name == "layers" and isinstance(value, list | tuple | np.ndarray):
        return [count(name, size) for size in value]
    value = value.item() if isinstance(value, np.generic) else value
    if not isinstance(value, str | int | float) or (isinstance(value, float) and not math.isfinite(value)):
        raise ValueError(f"{name} cannot be {value!r}")
    return value


@dataclasses.dataclass(repr=False, eq=False)
class Parameters(BaseEstimator):
    """A parameter that is left at `None` follows from the data."""

    n_components: int | None = None
    _: dataclasses.KW_ONLY
    learning_rate: float | None = None
    batch_size: int | None = None
    n_iter: int | None = None
    verbose: int = 0
    random_state: RandomState = None
    backend: str | None = None
    n_jobs: int | None = None
    hidden_units: Literal["binary", "gaussian", "relu", "drelu"] | None = None
    units: Literal["binary", "gaussian", "ordinal"] | None = None
    literal: bool | None = None
    reweight: float | Literal["none"] | None = None
    standardize: bool | None = None
    noise_floor: float | None = None
    optimizer: Literal["sgd", "adam"] | None = None
    schedule: Literal["constant", "linear", "anneal"] | None = None
    anneal_time: float | None = None
    momentum: float | None = None
    initial_momentum: float | None = None
    momentum_from: int | None = None
    weight_decay: float | None = None
    l1: float | None = None
    l1_ramp: float | None = None
    l1_squared: float | None = None
    dropout: float | None = None
    input_dropout: float | None = None
    sparsity: float | None = None
    average: int | None = None
    sampler: Literal["cd", "pcd", "pt", "tilted"] | None = None
    steps: int | None = None
    negative: Literal["samples", "means", "mixed"] | None = None
    chains: int | None = None
    temperatures: int | None = None
    lifetime: int | None = None
    centered: bool | None = None
    validation: int | float | None = None
    holdout: Literal["random", "last"] | None = None
    patience: int | None = None
    initial_weights: Literal["normal", "uniform"] | None = None
    initial_scale: float | None = None
    initial_biases: Literal["data", "zero"] | None = None
    initial_hidden_bias: float | None = None

    _not_settings: ClassVar[frozenset[str]] = frozenset({"verbose", "random_state", "backend", "n_jobs"})

    def _threads(self) -> int:
        if self.n_jobs is not None:
            jobs = int(check_scalar(self.n_jobs, "n_jobs", numbers.Integral, max_val=2**31))
            if jobs == 0:
                raise ValueError("n_jobs cannot be 0")
            if self.backend == "candle-cuda":
                raise ValueError("n_jobs needs a backend that runs on the CPU")
            return jobs if jobs > 0 else max(1, int(cpu_count()) + 1 + jobs)
        # joblib sets it in its workers, so that they do not fight over the cores.
        limit = os.environ.get("OMP_NUM_THREADS", "")
        return int(limit) if limit.isdecimal() else 0

    def _recipe(self, seed: int, **fixed: object) -> str:
        chosen = {
            field.name: _plain(field.name, value)
            for field in dataclasses.fields(self)
            if field.name not in self._not_settings and (value := getattr(self, field.name)) is not None
        }
        # scikit-learn's estimators train on every row that they are given.
        usual = {} if self.patience is not None else {"validation": 0}
        return json.dumps(usual | chosen | fixed | {"random_state": seed})
