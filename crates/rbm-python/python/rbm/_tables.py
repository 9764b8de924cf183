"""Turns what users pass into the cells that Rust reads, and its answers back."""

import sys
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils import check_array

# An array, a list of rows, a SciPy sparse matrix or a pandas frame.
Table: TypeAlias = Any
Floats: TypeAlias = NDArray[np.float32]
AnyFloats: TypeAlias = NDArray[np.floating[Any]]
Answer: TypeAlias = tuple[Floats, list[tuple[int, list[str]]]]

# What pandas calls a column of Python objects that are all numbers.
_NUMBERS = ("integer", "floating", "mixed-integer-float", "decimal", "boolean")


class Cells(NamedTuple):
    """A table as Rust reads it."""

    # Floats or bytes in C order; or the width and the three arrays of a CSR matrix.
    values: Any
    names: list[str] | None
    # A column, the words that its numbers stand for, and whether it is declared categorical.
    words: list[tuple[int, list[str], bool]]

    @property
    def width(self) -> int:
        return int(self.values[0] if isinstance(self.values, tuple) else self.values.shape[1])

    def matrix(self) -> Any:
        """The values as an array or a CSR matrix, which shares their memory."""
        if not isinstance(self.values, tuple):
            return self.values
        width, starts, columns, values = self.values
        return sparse.csr_array((values, columns, starts), (len(starts) - 1, width))

    def column_name(self, place: int) -> str:
        """As Rust's messages spell it."""
        return f"column `{self.names[place]}`" if self.names else f"column {place + 1}"


def is_frame(table: Table) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(table, pandas.DataFrame)


def names_of(table: Table) -> list[str] | None:
    """As in scikit-learn, only strings count as names."""
    names = list(getattr(table, "columns", ()))
    texts = [isinstance(name, str) for name in names]
    if not any(texts):
        return None
    if not all(texts):
        raise ValueError(f"X: the column name {names[texts.index(False)]!r} is not a string, though others are")
    if len(set(names)) < len(names):
        raise ValueError(f"X: two columns are named `{next(name for name in names if names.count(name) > 1)}`")
    return names


def word(value: object) -> str:
    """pandas turns whole numbers into floats when one is missing, and they stay the same category."""
    return str(int(value) if isinstance(value, float | np.floating) and value.is_integer() else value)


def float_type(table: Table) -> np.dtype[Any]:
    """The type of results: `float32` if that holds every type of number in the table, and otherwise `float64`."""
    kinds = set(table.dtypes) if is_frame(table) else [getattr(table, "dtype", np.dtype(np.float64))]
    # pandas' nullable and sparse types wrap one of NumPy's.
    plain = [getattr(kind, "numpy_dtype", getattr(kind, "subtype", kind)) for kind in kinds]
    narrow = all(isinstance(kind, np.dtype) and np.can_cast(kind, np.float32) for kind in plain)
    return np.dtype(np.float32 if narrow else np.float64)


def as_array(table: Table, estimator: object) -> Any:
    """A two-dimensional array or CSR matrix of numbers."""
    # `check_array` takes longer than predicting one row does.
    if type(table) is np.ndarray and table.ndim == 2 and table.size and table.dtype.kind in "biuf":
        return table
    if isinstance(table, list | tuple):
        table = np.asarray(table)
    elif np.ma.isMaskedArray(table):
        table = np.where(np.ma.getmaskarray(table), np.nan, table.data)
    if isinstance(table, np.ndarray) and table.dtype == object and (pandas := sys.modules.get("pandas")):
        table = np.where(pandas.isna(table), np.nan, table)
    array = check_array(table, accept_sparse="csr", ensure_all_finite=False, estimator=estimator, input_name="X")
    if array.dtype.kind not in "biuf":
        array = array.astype(np.float64)
    return array


def _as_floats(values: Any) -> Floats:
    # Rust names the cell that overflows.
    with np.errstate(over="ignore"):
        floats = np.ascontiguousarray(values, np.float32)
    return floats if floats.flags.aligned else floats.copy()


def _of_array(array: Any) -> Any:
    if sparse.issparse(array):
        array.check_format()
        columns = array.indices.astype(np.uint32)
        return array.shape[1], array.indptr.astype(np.int64), columns, _as_floats(array.data)
    if array.dtype == np.bool_ or array.dtype == np.uint8:
        return np.ascontiguousarray(array).view(np.uint8)
    return _as_floats(array)


def _of_frame(frame: Any, names: list[str] | None, worded: list[bool]) -> Cells:
    pandas = sys.modules["pandas"]
    words: list[tuple[int, list[str], bool]] = []
    values = np.empty(frame.shape, np.float32, order="F")
    for place, (name, column) in enumerate(frame.infer_objects().items()):
        declared = isinstance(column.dtype, pandas.CategoricalDtype)
        if column.dtype.kind in "cmM":
            raise ValueError(f"X: column `{name}` holds {column.dtype}: turn it into numbers or words, or drop it")
        takes_words = worded[place : place + 1] == [True]
        numeric = column.dtype.kind in "biuf" or (
            column.dtype == object and pandas.api.types.infer_dtype(column.dropna()) in _NUMBERS
        )
        if not takes_words and (numeric or column.isna().all()):
            values[:, place] = _as_floats(column.to_numpy(np.float64, na_value=np.nan))
        else:
            codes, found = column.factorize()
            texts, order = np.unique(np.array([word(value) for value in found], object), return_inverse=True)
            # The code of a missing cell is -1.
            values[:, place] = np.append(order, np.nan)[codes]
            words.append((place, texts.tolist(), declared))
    return Cells(_as_floats(values), names, words)


def to_cells(table: Table, estimator: object, worded: list[bool] | None = None) -> Cells:
    """`worded` says which columns a model takes words in, since an empty column does not show it."""
    names = names_of(table)
    if is_frame(table) and table.size:
        plain = all(isinstance(kind, np.dtype) and kind.kind in "biuf" for kind in table.dtypes)
        if not plain or any(worded or ()):
            if all(
                isinstance(kind, sys.modules["pandas"].SparseDtype) and kind.fill_value == 0 for kind in table.dtypes
            ):
                return Cells(_of_array(table.sparse.to_coo().tocsr()), names, [])
            return _of_frame(table, names, worded or [])
    return Cells(_of_array(as_array(table, estimator)), names, [])


def from_answer(answer: Answer, names: list[str] | None, like: Table = None) -> Table:
    """A frame if there are words, or if `like` is one; otherwise, and wherever pandas is absent, an array."""
    values: NDArray[Any] = answer[0] if like is None else answer[0].astype(float_type(like), copy=False)
    words = answer[1]
    if not words and not is_frame(like) and (like is not None or names is None):
        return values
    try:
        import pandas
    except ImportError:
        cells = values.astype(object) if words else values
        for place, texts in words:
            cells[:, place] = np.array(texts, object)[values[:, place].astype(np.intp)]
        return cells

    index, columns = (like.index, names or like.columns) if is_frame(like) else (None, names)
    frame = pandas.DataFrame(values, index, columns)
    for place, texts in words:
        frame.isetitem(place, pandas.Categorical.from_codes(values[:, place].astype(np.int64), texts))
    return frame
