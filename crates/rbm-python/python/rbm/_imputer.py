import dataclasses
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags

from rbm._base import BaseRBM
from rbm._tables import Answer, Floats, Table, as_array, is_frame, to_cells, word


def _widened(values: Floats) -> NDArray[np.float64]:
    """Through text, so that 39.1 does not become 39.099998."""
    return values.astype(str).astype(np.float64)


def _filled_column(column: Any, fillings: Floats, words: list[str] | None) -> Any:
    """A copy of a column, of the same type if that can hold the `fillings` of its missing cells."""
    present = column.cat.categories if column.dtype == "category" else column.dropna().unique()
    known = {word(value): value for value in present}
    values: list[Any] = _widened(fillings).tolist() if words is None else [words[int(code)] for code in fillings]
    if words is not None and len(present) and all(isinstance(value, bool | np.bool_) for value in present):
        known = {"False": False, "True": True}
    values = [known.get(word(value), value) for value in values]
    if column.dtype == "category":
        column = column.cat.add_categories([value for value in dict.fromkeys(values) if word(value) not in known])
    elif words is not None and column.dtype.kind != "O":
        column = column.astype(object)
    elif words is None and column.dtype.kind == "b":
        values = [bool(value) for value in values]
    elif words is None and not len(present) and column.dtype.kind == "O":
        column = column.astype(object).where(column.notna(), np.nan).astype(np.float64)
    elif words is None and column.dtype.kind in "iu" and np.any(fillings % 1):
        column = column.astype("Float64")
    elif column.dtype == np.float32:
        values = list(fillings)
    column = column.copy()
    column.iloc[np.flatnonzero(column.isna())] = values
    return column


def _filled_frame(frame: Any, answer: Answer) -> Any:
    filled, words = frame.copy(), dict(answer[1])
    for place, (_, column) in enumerate(frame.items()):
        if (missing := column.isna().to_numpy()).any():
            filled.isetitem(place, _filled_column(column, answer[0][missing, place], words.get(place)).array)
    return filled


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

    def fit(self, X: Table, y: object = None) -> Self:
        """Trains a new model, on complete and incomplete rows. `y` is ignored."""
        self._fit(to_cells(X, self))
        return self

    def transform(self, X: Table) -> Table:
        """A copy of the model's columns of `X` with no missing cell. The other cells keep their values and types."""
        model, X = self._trained(), self._needed_columns(X)
        seed = self._next_seed(None) if self.sample_posterior else self.settings_.get("seed", 0)
        answer = model.impute(self._cells(X), bool(self.sample_posterior), seed)
        if is_frame(X):
            return _filled_frame(X, answer)
        array = as_array(X, self)
        filled = array.astype(np.float32 if array.dtype == np.float32 else np.float64)
        if sparse.issparse(filled):
            filled.sum_duplicates()
            entries, missing = filled.tocoo(), np.isnan(filled.data)
            filled.data[missing] = _widened(answer[0][entries.row[missing], entries.col[missing]])
        else:
            missing = np.isnan(filled)
            filled[missing] = _widened(answer[0][missing])
        return filled
