"""What `RBM` and `DBN` share."""

from collections.abc import Iterable, Mapping
from typing import Any, Self

from numpy.typing import ArrayLike
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags

from rbm._arguments import RandomState, count
from rbm._base import BaseRBM
from rbm._tables import AnyFloats, Table, read_table, to_frame, to_sequences, without_layout


class UnsupervisedRBM(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseRBM):
    """A model of the features alone."""

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def fit(self, X: Table, y: object = None, sample_weight: ArrayLike | None = None) -> Self:
        """Trains a new model, in which each row counts as much as its `sample_weight`. `y` is ignored."""
        self._fit(read_table(X, self), sample_weight)
        return self

    def transform(self, X: Table) -> AnyFloats:
        """The means of the hidden units, of shape (n_samples, n_components), in the float type of `X`."""
        return self._hidden_means(X)

    def reconstruct(self, X: Table, n_steps: int = 0, *, random_state: RandomState = None) -> Table:
        """The mean of the features given `transform(X)`. Gibbs steps before that clean up noisy rows."""
        model = self._trained()
        cells, layout = self._read(X)
        answer = model.reconstruct(cells, count("n_steps", n_steps), self._next_seed(random_state))
        if cells.are_sequences:
            return to_sequences(answer)
        return to_frame(answer, layout, X, exact=False) if layout else without_layout(answer, self._names, X)

    def sample(
        self,
        n_samples: int = 1,
        *,
        given: Mapping[Any, Any] | None = None,
        keep: Iterable[int] = (),
        temperature: float | None = None,
        n_steps: int | None = None,
        random_state: RandomState = None,
    ) -> Table:
        """New rows: a frame like the one that it was trained on, or else an array.

        `given` holds columns, by name or index, at values. A pair such as `(30, 40)` or `(30, None)` is a range.
        A model of an alignment gives strings. Its columns go by their `positions_`, and `keep` holds some at the
        reference's letters. Below a `temperature` of 1, samples are likelier and less varied.
        """
        if kept := dict.fromkeys(keep, ""):
            given = {**kept, **(given or {})}
        return self._sample(n_samples, None, given, n_steps, random_state, temperature)[0]
