import dataclasses
import os
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin
from sklearn.utils import assert_all_finite, column_or_1d

from rbm._arguments import RandomState, given_text
from rbm._columns import Doubles, widened
from rbm._supervised import SupervisedRBM
from rbm._tables import Answer, Table, columns_of, read_table


def _numbers(answer: Answer) -> Doubles:
    columns = columns_of(answer)
    if any(words is not None for _, words in columns):
        raise ValueError("the model's label is a date, which only the `rbm` command can give")
    return np.column_stack([widened(values) for values, _ in columns])


@dataclasses.dataclass(repr=False, eq=False, kw_only=True)
class RBMRegressor(RegressorMixin, SupervisedRBM):
    """A Restricted Boltzmann Machine over the features and a numeric label, which gives the whole of p(y | x).

    The label is an ordinal unit, so predictions stay within the range of the training labels. It has the parameters of
    `RBM` and its attributes, and takes `objective`, `alpha` and `beta` as `RBMClassifier` does.
    """

    def fit(self, X: Table, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Trains a new model, in which each row counts as much as its `sample_weight`. NaN is a row without a label."""
        self._require_labels(y)
        table = read_table(X, self)
        labels = column_or_1d(y, warn=True)
        labels = widened(labels) if labels.dtype != object else np.array(labels.tolist(), np.float64)
        known = ~np.isnan(labels)
        assert_all_finite(labels[known] if known.any() else labels, input_name="y")
        values, places = np.unique(labels[known], return_inverse=True)
        codes = np.full(len(labels), -1, np.int64)
        codes[known] = places
        self._fit(table, sample_weight, (list(map(repr, values.tolist())), codes), regression=True)
        return self

    def predict(self, X: Table) -> Doubles:
        """The mean of y given each row."""
        return _numbers(self._trained().regress(self._cells(X), []))[:, 0]

    def predict_quantiles(self, X: Table, quantiles: ArrayLike = (0.05, 0.5, 0.95)) -> Doubles:
        """The quantiles of y given each row, with a column for each."""
        shares = np.asarray(quantiles, np.float64).ravel().tolist()
        return _numbers(self._trained().regress(self._cells(X), shares))[:, 1:]

    def sample(
        self,
        n_samples: int = 1,
        *,
        y: float | tuple[float | None, float | None] | None = None,
        given: Mapping[Any, Any] | None = None,
        n_steps: int | None = None,
        random_state: RandomState = None,
    ) -> tuple[Table, Doubles]:
        """New rows and their labels, which are `y` or within its range if it is given. See `RBM.sample`."""
        features, labels = self._sample(n_samples, None if y is None else given_text(y), given, n_steps, random_state)
        assert labels is not None
        texts = np.array(dict(labels[1])[0], str)[labels[0][:, 0].astype(np.intp)]
        return features, np.char.replace(texts, ",", ".").astype(np.float64) if len(texts) else np.empty(0)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Reads a regressor's model file."""
        estimator = super().load(path)
        if not estimator._model.is_regressor:
            raise ValueError(f"{path}: the model has no numeric label")
        return estimator
