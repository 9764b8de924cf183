"""What the estimators share: their parameters, and a trained model."""

import contextlib
import copy
import dataclasses
import functools
import json
import math
import numbers
import os
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, Literal, Self

import numpy as np
from joblib import cpu_count
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags, check_array, check_random_state, check_scalar

from rbm import _native
from rbm._columns import Doubles, word
from rbm._libraries import library_of
from rbm._tables import (
    Answer,
    AnyFloats,
    Cells,
    Floats,
    Layout,
    Table,
    float_type,
    read_table,
    to_frame,
    to_sequences,
    without_layout,
)

RandomState = int | np.random.RandomState | None


def seed_of(random_state: RandomState) -> int:
    """An integer is the seed itself, as `--seed` is on the command line."""
    generator = None if isinstance(random_state, numbers.Integral) else check_random_state(random_state)
    return count("random_state", random_state) if generator is None else int(generator.randint(2**31))


def count(name: str, value: Any) -> int:
    return int(check_scalar(value, name, numbers.Integral, min_val=0, max_val=2**63 - 1))


def optional_count(name: str, value: Any) -> int | None:
    return None if value is None else count(name, value)


def given_text(value: Any) -> str:
    """A pair is a range, in which `None` is an open end."""
    if isinstance(value, tuple) and len(value) == 2:
        return "..".join("" if end is None else word(end) for end in value)
    return word(value)


def weights_of(sample_weight: ArrayLike | None, rows: int) -> Doubles | None:
    """Rust checks their number and their values."""
    if sample_weight is None:
        return None
    given = np.full(rows, sample_weight) if isinstance(sample_weight, numbers.Real) else sample_weight
    weights = check_array(given, ensure_2d=False, dtype=np.float64, order="C", input_name="sample_weight")
    if weights.ndim != 1:
        raise ValueError(f"sample_weight must have one axis, not {weights.ndim}")
    return np.asarray(weights)


def _plain(name: str, value: object) -> object:
    if name == "layers" and isinstance(value, list | tuple | np.ndarray):
        return [count(name, size) for size in value]
    value = value.item() if isinstance(value, np.generic) else value
    if not isinstance(value, str | int | float) or (isinstance(value, float) and not math.isfinite(value)):
        raise ValueError(f"{name} cannot be {value!r}")
    return value


@functools.cache
def _shared_engine(backend: str | None, threads: int, _process: int) -> _native.Engine:
    """A forked process needs threads of its own."""
    return _native.Engine(backend, threads)


@dataclasses.dataclass(repr=False, eq=False)
class BaseRBM(BaseEstimator):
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

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return "_model" in self.__dict__

    def __getstate__(self) -> dict[str, Any]:
        with self._lock():
            items = super().__getstate__().items()
            state = {name: value for name, value in items if name not in ("_locks", "_place", "_parameters")}
            # `partial_fit` changes its memory in place.
            return state | ({"_memory": copy.copy(state["_memory"])} if "_memory" in state else {})

    def _lock(self) -> contextlib.AbstractContextManager[object]:
        """Held by whatever replaces the model. A forked process gets its own, since the parent's may be held."""
        locks: dict[int, threading.RLock] = self.__dict__.setdefault("_locks", {})
        return locks.setdefault(os.getpid(), threading.RLock())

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

    def _print_epoch(self, text: str) -> None:
        figures = json.loads(text)
        number = figures.pop("epoch")
        shown = ", ".join(f"{name.replace('_', ' ')} = {value:.4g}" for name, value in figures.items())
        self._print(f"Iteration {number}, {shown}")

    def _print(self, line: str) -> None:
        print(f"[{type(self).__name__}] {line}")

    def _fit(
        self,
        table: tuple[Cells, Layout | None],
        sample_weight: ArrayLike | None,
        labels: tuple[list[str], NDArray[np.int64]] | None = None,
        empty_columns: Sequence[int] = (),
        **fixed: object,
    ) -> None:
        cells, layout = table
        weights = weights_of(sample_weight, cells.rows)
        # Threads of its own, so that fits in several Python threads do not wait for each other.
        engine = _native.Engine(self.backend, self._threads())
        report = (self._print, self._print_epoch) if self.verbose else None
        seed = seed_of(self.random_state)
        model = _native.fit((cells, labels, weights), self._recipe(seed, **fixed), engine, empty_columns, report)
        with self._lock():
            self.__dict__.pop("_memory", None)
            self._layout = layout
            self._adopt(model.on(self._engine()))

    def _engine(self) -> _native.Engine:
        return _shared_engine(self.backend, self._threads(), os.getpid())

    def _adopt(self, model: _native.Model, generator: np.random.Generator | None = None) -> None:
        """Takes on a model that is on `_engine()`. It is set last, since other threads take it to mean fitted."""
        self.n_features_in_, self._n_features_out = model.shape
        self.settings_, self.history_, self.held_out_fit_, self.held_out_prediction_ = json.loads(model.describe())
        self.n_iter_ = len(self.history_)
        self._names, self._worded = model.names, model.worded
        self._generator = generator or np.random.default_rng(self.settings_.get("seed", 0))
        if self._names is None:
            self.__dict__.pop("feature_names_in_", None)
        else:
            self.feature_names_in_ = np.array(self._names, object)
        self._place = self.backend, self.n_jobs, os.getpid()
        self._model = model
        self.__dict__.pop("_parameters", None)

    def _trained(self) -> _native.Model:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} instance is not fitted yet. Call 'fit' first.")
        place = self.backend, self.n_jobs, os.getpid()
        if self.__dict__.get("_place") != place:
            with self._lock():
                self._model, self._place = self._model.on(self._engine()), place
        return self._model

    def _needed_columns(self, X: Table) -> Table:
        """A frame may have other columns than the model's, and in any order."""
        if (library := library_of(X)) and self._names is not None and (names := library.names(X)) != self._names:
            return library.select(X, self._names) if set(names) >= set(self._names) else X
        return X

    def _cells(self, X: Table) -> Cells:
        return self._read(X)[0]

    def _read(self, X: Table) -> tuple[Cells, Layout | None]:
        cells, layout = read_table(self._needed_columns(X), self, self._worded)
        if (
            not cells.are_sequences
            and cells.width != self.n_features_in_
            and (cells.names is None or self._names is None)
        ):
            raise ValueError(
                f"X has {cells.width} features, but {type(self).__name__} is expecting {self.n_features_in_} "
                "features as input."
            )
        return cells, layout

    def _hidden_means(self, X: Table, layer: int | None = None) -> AnyFloats:
        return (
            self._trained()
            .transform(self._cells(X), optional_count("layer", layer))[0]
            .astype(float_type(X), copy=False)
        )

    def _next_seed(self, random_state: RandomState) -> int:
        return int(self._generator.integers(2**63)) if random_state is None else seed_of(random_state)

    def _given_cell(self, column: Any, value: Any) -> tuple[str, str]:
        if self._trained().alignment:
            return given_text(column), word(value)
        place = self._names.index(column) if self._names and column in self._names else column
        if not isinstance(place, numbers.Integral) or not 0 <= int(place) < self.n_features_in_:
            raise ValueError(f"the model has no column `{column}`")
        if isinstance(value, bool | np.bool_) and not self._worded[int(place)]:
            value = int(value)
        # Rust numbers columns from 1.
        return self._names[int(place)] if self._names else str(int(place) + 1), given_text(value)

    def _sample(
        self,
        n_samples: int,
        label: str | None,
        given: Mapping[Any, Any] | None,
        n_steps: int | None,
        seed: RandomState,
        temperature: float | None = None,
    ) -> tuple[Table, Answer | None]:
        model = self._trained()
        if not isinstance(given, Mapping | None):
            raise ValueError(f"given must map columns to values, not {given!r}")
        cells = [self._given_cell(column, value) for column, value in (given or {}).items()]
        features, labels = model.sample(
            count("n_samples", n_samples),
            label,
            cells,
            (optional_count("n_steps", n_steps), temperature),
            self._next_seed(seed),
        )
        if model.alignment:
            return to_sequences(features), labels
        layout = self.__dict__.get("_layout")
        if layout is None or not (self._names or features[1]):
            return without_layout(features, self._names), labels
        return to_frame(features, layout), labels

    def _parameter(self, place: int) -> Floats:
        model = self._trained()
        # They are kept with their model, which another thread may have replaced since.
        owner, kept = self.__dict__.get("_parameters", (None, []))
        if owner is not model:
            kept = model.parameters()
            for values in kept:
                values.setflags(write=False)
            self._parameters = model, kept
        parameter: Floats = kept[place]
        return parameter

    @property
    def components_(self) -> Floats:
        """The weights, of shape (n_components, n_features). A column has one for each category or bin."""
        return self._parameter(0).reshape(-1, len(self.intercept_hidden_)).T

    @property
    def intercept_visible_(self) -> Floats:
        """The biases of the visible units."""
        return self._parameter(1)

    @property
    def intercept_hidden_(self) -> Floats:
        """The biases of the hidden units."""
        return self._parameter(2)

    @property
    def hidden_potential_(self) -> Floats:
        """The parameters of the hidden units' potentials, with a row for each. Binary units have none."""
        return self._parameter(3).reshape(-1, len(self.intercept_hidden_))

    def free_energy(self, X: Table) -> AnyFloats:
        """The free energy of each row. The higher it is, the more unusual the row."""
        return self._trained().free_energies(self._cells(X))[0][:, 0].astype(float_type(X), copy=False)

    def check(self, X: Table, *, n_samples: int = 2000, random_state: RandomState = None) -> dict[str, Any]:
        """Whether samples are like the rows of `X`, without copying them: what `rbm check --json` prints.

        `"verdict"` says so in a sentence, and `"faults"` lists the differences.
        """
        found = self._trained().check(self._cells(X), count("n_samples", n_samples), self._next_seed(random_state))
        return dict(json.loads(found))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes a model file, which `load`, the `rbm` command and every later release can read."""
        self._trained().save(path)

    def export(self, path: str | os.PathLike[str], *, spins: bool = False) -> None:
        """Writes the weights and fields as an NPZ file. With `spins`, they are for binary units of -1 and 1."""
        self._trained().export(path, bool(spins))

    @classmethod
    def _sized_as(cls, model: _native.Model, path: str | os.PathLike[str]) -> Self:
        if model.is_stack:
            raise ValueError(f"{path}: the model is a stack, so load it as a DBN, a DBNClassifier or a DBNRegressor")
        return cls(model.shape[1])

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Reads a model file. `settings_` has all that it was trained with."""
        try:
            model = _native.Model(Path(path).read_bytes())
        except ValueError as cause:
            raise ValueError(f"{path}: {cause}") from None
        used = json.loads(model.describe())[0]
        estimator = cls._sized_as(model, path)
        estimator.set_params(n_iter=used.get("epochs"), random_state=used.get("seed"))
        estimator._adopt(model.on(estimator._engine()))
        return estimator
