import dataclasses
import os
from collections.abc import Mapping
from typing import Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import ClassifierMixin, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags, assert_all_finite, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from rbm._base import BaseRBM, RandomState
from rbm._tables import AnyFloats, Table, to_cells, word


def _is_missing(label: Any) -> bool:
    # pandas' NA is neither equal nor unequal to itself.
    return label is None or type(label).__name__ == "NAType" or bool(label != label)


@dataclasses.dataclass(repr=False, eq=False, kw_only=True)
class RBMClassifier(ClassNamePrefixFeaturesOutMixin, ClassifierMixin, TransformerMixin, BaseRBM):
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

    Attributes
    ----------
    classes_ : ndarray
        The classes, in the order of the columns of `predict_proba`.
    """

    objective: Literal["generative", "discriminative", "hybrid"] | None = None
    alpha: float | None = None
    beta: float | None = None
    unlabeled: Any = None

    _not_settings: ClassVar[frozenset[str]] = BaseRBM._not_settings | {"unlabeled"}

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def _labelled_rows(self, y: NDArray[Any]) -> NDArray[np.bool_]:
        known = np.array([not _is_missing(label) for label in y], bool) if y.dtype == object else y == y
        if self.unlabeled is not None:
            known[known] = y[known] != self.unlabeled
        return known

    def fit(self, X: Table, y: ArrayLike) -> Self:
        """Trains a new model."""
        if y is None:
            raise ValueError(f"{type(self).__name__} requires y to be passed, but the target y is None")
        cells = to_cells(X, self)
        # NumPy would turn NaN among strings into a string, and pandas' nullable labels into floats.
        as_objects = isinstance(y, list | tuple) or not isinstance(getattr(y, "dtype", np.dtype(int)), np.dtype)
        labels = column_or_1d(
            np.array(y.tolist() if hasattr(y, "tolist") else y, object) if as_objects else y, warn=True
        )
        known = self._labelled_rows(labels)
        assert_all_finite(labels[known] if known.any() else labels, input_name="y")
        given = np.array(labels[known].tolist()) if labels.dtype == object else labels[known]
        check_classification_targets(given)
        classes, places = np.unique(given, return_inverse=True)
        codes = np.full(len(labels), -1, np.int64)
        codes[known] = places
        as_text = labels.dtype == object and classes.dtype.kind == "U"
        with self._lock():
            self._fit(cells, ([word(name) for name in classes], codes))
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

    def transform(self, X: Table) -> AnyFloats:
        """P(h = 1 | x), of shape (n_samples, n_components), in the float type of `X`."""
        return self._hidden_means(X)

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
        features, places = self._sample(n_samples, None if y is None else word(y), given, n_steps, random_state)
        return features, self.classes_[np.asarray(places, np.intp)]

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Reads a classifier's model file. It holds the classes as text: whole numbers and booleans are restored."""
        estimator = super().load(path)
        names = estimator._model.classes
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
