"""What the estimators share: a trained model, and the calls on it."""

import contextlib
import copy
import functools
import json
import numbers
import os
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags

from rbm import _native
from rbm._arguments import RandomState, count, given_text, optional_count, seed_of, weights_of
from rbm._columns import word
from rbm._libraries import library_of
from rbm._parameters import Parameters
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


@functools.cache
def _shared_engine(backend: str | None, threads: int, _process: int) -> _native.Engine:
    """A forked process needs threads of its own."""
    return _native.Engine(backend, threads)


class BaseRBM(Parameters):
    """An estimator with a trained model."""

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

    def check(
        self,
        X: Table,
        sample_weight: ArrayLike | None = None,
        *,
        n_samples: int = 2000,
        random_state: RandomState = None,
    ) -> dict[str, Any]:
        """Whether samples are like the rows of `X`, without copying them: what `rbm check --json` prints.

        `"verdict"` says so in a sentence, and `"faults"` lists the differences. Give the rows any
        `sample_weight` that they had in training.
        """
        model, cells = self._trained(), self._cells(X)
        weights = weights_of(sample_weight, cells.rows)
        found = model.check(cells, weights, count("n_samples", n_samples), self._next_seed(random_state))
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
        # `set_params` would take longer than all the rest.
        estimator.n_iter, estimator.random_state = used.get("epochs"), used.get("seed")
        estimator._adopt(model.on(estimator._engine()))
        return estimator
