import dataclasses
import os
from collections.abc import Mapping
from typing import Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import ClassifierMixin
from sklearn.utils import assert_all_finite, column_or_1d, compute_class_weight
from sklearn.utils.multiclass import check_classification_targets

from rbm._arguments import RandomState, given_text, weights_of
from rbm._base import BaseRBM
from rbm._columns import word
from rbm._supervised import SupervisedRBM
from rbm._tables import Table, read_table


def _is_missing(label: Any) -> bool:
    # pandas' NA is neither equal nor unequal to itself.
    return label is None or type(label).__name__ == "NAType" or bool(label != label)


@dataclasses.dataclass(repr=False, eq=False, kw_only=True)
class RBMClassifier(ClassifierMixin, SupervisedRBM):
    """A Restricted Boltzmann Machine over the features and the label, which classifies by the exact p(y | x).

    It takes the parameters of `RBM`, and has its attributes.

    Parameters
    ----------
    objective : {"generative", "discriminative", "hybrid"}, optional
        Whether to maximise log p(x, y), log p(y | x), or the second plus `alpha` times the first.
    alpha : float, optional
        The weight of log p(x, y) in the hybrid objective.
    beta : float, optional
        The weight of log p(x) on the rows that have no label.
    unlabeled : optional
        The label that marks such rows, such as -1. `None` and NaN always do.
    class_weight : dict or "balanced", optional
        What the weight of each class's rows is multiplied by. With "balanced", all classes count alike.

    Attributes
    ----------
    classes_ : ndarray
        The classes, in the order of the columns of `predict_proba`.
    """

    unlabeled: Any = None
    class_weight: Mapping[Any, float] | Literal["balanced"] | None = None

    _not_settings: ClassVar[frozenset[str]] = BaseRBM._not_settings | {"unlabeled", "class_weight"}

    def _labelled_rows(self, y: NDArray[Any]) -> NDArray[np.bool_]:
        known = np.array([not _is_missing(label) for label in y], bool) if y.dtype == object else y == y
        if self.unlabeled is not None:
            known[known] = y[known] != self.unlabeled
        return known

    def fit(self, X: Table, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Trains a new model, in which each row counts as much as its `sample_weight`."""
        self._require_labels(y)
        table = read_table(X, self)
        # NumPy would turn NaN among strings into a string, and pandas' nullable labels into floats.
        as_objects = isinstance(y, list | tuple) or not isinstance(getattr(y, "dtype", np.dtype(int)), np.dtype)
        labels = column_or_1d(
            np.array(y.tolist() if hasattr(y, "tolist") else np.asarray(y, object), object) if as_objects else y,
            warn=True,
        )
        known = self._labelled_rows(labels)
        assert_all_finite(labels[known] if known.any() else labels, input_name="y")
        given = np.array(labels[known].tolist()) if labels.dtype == object else labels[known]
        check_classification_targets(given)
        classes, places = np.unique(given, return_inverse=True)
        codes = np.full(len(labels), -1, np.int64)
        codes[known] = places
        as_text = labels.dtype == object and classes.dtype.kind == "U"
        weights = weights_of(sample_weight, len(labels))
        if self.class_weight is not None and (weights is None or len(weights) == len(labels)):
            weights = np.ones(len(labels)) if weights is None else weights.copy()
            of_class = compute_class_weight(self.class_weight, classes=classes, y=given, sample_weight=weights[known])
            weights[known] *= of_class[places]
        with self._lock():
            self._fit(table, weights, ([word(name) for name in classes], codes), regression=False)
            self.classes_ = classes.astype(object) if as_text else classes
        return self

    def predict(self, X: Table) -> NDArray[Any]:
        """The most probable class of each row."""
        places = self._trained().predict(self._cells(X))[0]
        predictions: NDArray[Any] = self.classes_[places[:, 0].astype(np.intp)]
        return predictions

    def predict_proba(self, X: Table) -> NDArray[np.float64]:
        """p(y | x), with a column for each of `classes_`."""
        probabilities = self._trained().probabilities(self._cells(X))[0].astype(np.float64)
        probabilities /= probabilities.sum(axis=1, keepdims=True)
        return probabilities

    def sample(
        self,
        n_samples: int = 1,
        *,
        y: object = None,
        given: Mapping[Any, Any] | None = None,
        n_steps: int | None = None,
        random_state: RandomState = None,
    ) -> tuple[Table, NDArray[Any]]:
        """New rows and their labels, of the class `y` if it is given. See `RBM.sample`."""
        features, labels = self._sample(n_samples, None if y is None else given_text(y), given, n_steps, random_state)
        assert labels is not None
        return features, self.classes_[labels[0][:, 0].astype(np.intp)]

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Reads a classifier's model file. It holds the classes as text: whole numbers and booleans are restored."""
        estimator = super().load(path)
        names = estimator._model.classes
        if estimator._model.is_regressor:
            raise ValueError(f"{path}: the model has a numeric label, so load it as an RBMRegressor")
        if not names:
            raise ValueError(f"{path}: the model was trained without labels, so it has no classes")
        numbers = sorted(int(name) for name in names if name.removeprefix("-").isdecimal())
        if [str(number) for number in numbers] == names:
            estimator.classes_ = np.array(numbers)
        elif set(names) == {"False", "True"}:
            estimator.classes_ = np.array([name == "True" for name in names])
        else:
            estimator.classes_ = np.array(names, object)
        return estimator
