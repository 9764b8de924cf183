import dataclasses
import warnings
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags

from rbm._base import BaseRBM
from rbm._columns import is_missing, widened
from rbm._libraries import Array
from rbm._tables import Answer, Cells, Layout, Table, as_array, columns_of, read_table, to_sequences


def _empty_columns(cells: Cells) -> list[int]:
    matrix = cells.matrix()
    if sparse.issparse(matrix):
        gaps = np.bincount(matrix.indices[np.isnan(matrix.data)], minlength=cells.width)
    else:
        gaps = np.isnan(matrix).sum(axis=0)
    return np.flatnonzero(gaps == matrix.shape[0]).tolist()


def _fillings(answer: Answer, rows: Array, columns: Array) -> Array:
    values = widened(answer[0][rows, columns])
    for place, exact in answer[2]:
        values[columns == place] = exact[rows[columns == place]]
    return values


def _filled_frame(frame: Any, layout: Layout, answer: Answer, empty: list[int]) -> Any:
    library, columns = layout.library, layout.library.columns(frame)
    for place, (kind, (values, words)) in enumerate(zip(layout.kinds, columns_of(answer), strict=True)):
        missing = is_missing(library.to_array(columns[place])) & ~np.isnan(values)
        if place not in empty and missing.any():
            columns[place] = library.filled(columns[place], missing, kind.restore(values, words))
    return library.frame(layout.names, columns, frame)


@dataclasses.dataclass(repr=False, eq=False, kw_only=True)
class RBMImputer(OneToOneFeatureMixin, TransformerMixin, BaseRBM):
    """Fills missing cells, numbers and words alike, from the rest of their row.

    It takes the parameters of `RBM`, and has its attributes.

    Parameters
    ----------
    sample_posterior : bool, default=False
        Give one random draw for each cell, which keeps the data's spread, instead of the best guess.
    """

    sample_posterior: bool = False

    _not_settings: ClassVar[frozenset[str]] = BaseRBM._not_settings | {"sample_posterior"}

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def fit(self, X: Table, y: object = None, sample_weight: ArrayLike | None = None) -> Self:
        """Trains a new model, on complete and incomplete rows. `y` is ignored."""
        table = read_table(X, self)
        self._fit(table, sample_weight, empty_columns=[] if table[0].are_sequences else _empty_columns(table[0]))
        return self

    def transform(self, X: Table) -> Table:
        """A copy of the model's columns of `X` with the missing cells filled. The others keep their values and types.

        A column that had no value in training is left as it is, with a warning.
        """
        model, X = self._trained(), self._needed_columns(X)
        seed = self._next_seed(None) if self.sample_posterior else self.settings_.get("seed", 0)
        (cells, layout), empty = self._read(X), model.empty_columns
        answer = model.impute(cells, bool(self.sample_posterior), seed)
        if cells.are_sequences:
            return to_sequences(answer)
        if empty:
            names = ", ".join(map(cells.column_name, empty))
            warnings.warn(f"training saw no value in {names}, so nothing is filled there", stacklevel=3)
            answer[0][:, empty] = np.nan
        if layout:
            return _filled_frame(X, layout, answer, empty)
        array = as_array(X, self)
        filled = array.astype(np.float32 if array.dtype == np.float32 else np.float64)
        if sparse.issparse(filled):
            filled.sum_duplicates()
            entries, missing = filled.tocoo(), np.isnan(filled.data)
            filled.data[missing] = _fillings(answer, entries.row[missing], entries.col[missing])
        else:
            missing = np.isnan(filled)
            filled[missing] = _fillings(answer, *missing.nonzero())
        return filled
