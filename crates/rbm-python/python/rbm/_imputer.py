import contextlib
import dataclasses
import warnings
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags

from rbm._base import BaseRBM
from rbm._tables import Answer, Cells, Floats, Table, as_array, is_frame, to_cells, word


def _widened(values: Floats) -> NDArray[np.float64]:
    """Through text, so that 39.1 does not become 39.099998."""
    return values.astype(str).astype(np.float64)


def _value_of(text: str, like: Any) -> Any:
    """A category that a column does not have yet, as the type of its other values, `like`."""
    with contextlib.suppress(ValueError, KeyError):
        match like.kind:
            case "b":
                return {"False": False, "True": True, "0": False, "1": True}[text]
            case "i" | "u":
                return int(text)
            case "f":
                return float(text)
    return text


def _filled_column(column: Any, fillings: Floats, words: list[str] | None) -> Any:
    """A copy of a column, of the same type if that can hold the `fillings` of its missing cells."""
    column = column.sparse.to_dense() if hasattr(column, "sparse") else column.copy()
    is_category, missing = column.dtype == "category", np.flatnonzero(column.isna())
    present = column.cat.categories if is_category else column.dropna().drop_duplicates().infer_objects()
    known = {word(value): value for value in present}
    if words is not None:
        values = [known.get(text := words[int(code)], _value_of(text, present.dtype)) for code in fillings]
    elif present.dtype.kind == "b":
        values = (fillings > 0.5).tolist()
    else:
        values = list(fillings) if column.dtype == np.float32 else _widened(fillings).tolist()
    if is_category:
        column = column.cat.add_categories([value for value in dict.fromkeys(values) if word(value) not in known])
    try:
        column.iloc[missing] = values
    except (TypeError, ValueError):
        column = column.astype(object)
        column.iloc[missing] = values
        return column.convert_dtypes()
    return column if len(present) else column.infer_objects()


def _empty_columns(cells: Cells) -> list[int]:
    matrix = cells.matrix()
    if sparse.issparse(matrix):
        gaps = np.bincount(matrix.indices[np.isnan(matrix.data)], minlength=cells.width)
    else:
        gaps = np.isnan(matrix).sum(axis=0)
    return np.flatnonzero(gaps == matrix.shape[0]).tolist()


def _filled_frame(frame: Any, answer: Answer, empty: list[int]) -> Any:
    filled, words = frame.copy(), dict(answer[1])
    for place, (_, column) in enumerate(frame.items()):
        if place not in empty and (missing := column.isna().to_numpy()).any():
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
        cells = to_cells(X, self)
        self._fit(cells, empty_columns=_empty_columns(cells))
        return self

    def transform(self, X: Table) -> Table:
        """A copy of the model's columns of `X` with the missing cells filled. The others keep their values and types.

        A column that had no value in training is left as it is, with a warning.
        """
        model, X = self._trained(), self._needed_columns(X)
        seed = self._next_seed(None) if self.sample_posterior else self.settings_.get("seed", 0)
        cells, empty = self._cells(X), model.empty_columns
        answer = model.impute(cells, bool(self.sample_posterior), seed)
        if empty:
            names = ", ".join(map(cells.column_name, empty))
            warnings.warn(f"training saw no value in {names}, so nothing is filled there", stacklevel=3)
            answer[0][:, empty] = np.nan
        if is_frame(X):
            return _filled_frame(X, answer, empty)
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
