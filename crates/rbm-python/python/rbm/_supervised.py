"""What the classifier and the regressor share."""

import dataclasses
from typing import Literal

from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags

from rbm._base import BaseRBM
from rbm._tables import AnyFloats, Table


@dataclasses.dataclass(repr=False, eq=False, kw_only=True)
class SupervisedRBM(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseRBM):
    """A Restricted Boltzmann Machine over the features and a label."""

    objective: Literal["generative", "discriminative", "hybrid"] | None = None
    alpha: float | None = None
    beta: float | None = None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def _require_labels(self, y: object) -> None:
        if y is None:
            raise ValueError(f"{type(self).__name__} requires y to be passed, but the target y is None")

    def transform(self, X: Table) -> AnyFloats:
        """P(h = 1 | x), of shape (n_samples, n_components), in the float type of `X`."""
        return self._hidden_means(X)
