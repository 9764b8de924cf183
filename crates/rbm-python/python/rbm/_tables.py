"""Turns what users pass into the cells that Rust reads, and its answers back."""

import sys
from collections.abc import Mapping
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils import check_array

from rbm import _native
from rbm._columns import Doubles, Kind, read
from rbm._libraries import Array, Library, Pandas, library_of

# An array, a list of rows, a SciPy sparse matrix, a frame of pandas, polars or pyarrow, or aligned sequences.
Table: TypeAlias = Any
Floats: TypeAlias = NDArray[np.float32]
AnyFloats: TypeAlias = NDArray[np.floating[Any]]
# The numbers; the words that those of some columns stand for; and the columns that have more digits.
Answer: TypeAlias = tuple[Floats, list[tuple[int, list[str]]], list[tuple[int, Doubles]]]


class Layout(NamedTuple):
    """How to make a frame like the user's."""

    library: Library
    names: list[Any]
    kinds: list[Kind]


class Cells(NamedTuple):
    """A table as Rust reads it."""

    # Floats, doubles or bytes in C order; the width and the three arrays of a CSR matrix; or a list of named sequences.
    values: Any
    names: list[str] | None
    # A column, the words that its numbers stand for, and whether it is declared categorical.
    words: list[tuple[int, list[str], bool]]

    @property
    def are_sequences(self) -> bool:
        return isinstance(self.values, list)

    @property
    def width(self) -> int:
        return int(self.values[0] if isinstance(self.values, tuple) else self.values.shape[1])

    @property
    def rows(self) -> int:
        return len(self.values[1]) - 1 if isinstance(self.values, tuple) else len(self.values)

    def matrix(self) -> Any:
        """The values as an array or a CSR matrix, which shares their memory."""
        if not isinstance(self.values, tuple):
            return self.values
        width, starts, columns, values = self.values
        return sparse.csr_array((values, columns, starts), (len(starts) - 1, width))

    def column_name(self, place: int) -> str:
        """As Rust's messages spell it."""
        return f"column `{self.names[place]}`" if self.names else f"column {place + 1}"


def names_of(table: Table) -> list[str] | None:
    """As in scikit-learn, only strings count as names."""
    names = library.names(table) if (library := library_of(table)) else list(getattr(table, "columns", ()))
    texts = [isinstance(name, str) for name in names]
    if not any(texts):
        return None
    if not all(texts):
        raise ValueError(f"X: the column name {names[texts.index(False)]!r} is not a string, though others are")
    if len(set(names)) < len(names):
        raise ValueError(f"X: two columns are named `{next(name for name in names if names.count(name) > 1)}`")
    return names


def float_type(table: Table) -> np.dtype[Any]:
    """The type of results: `float32` if that holds every type of number in the table, and otherwise `float64`."""
    if library := library_of(table):
        kinds = {library.to_array(column[:0]).dtype for column in library.columns(table)}
    else:
        kinds = {getattr(table, "dtype", np.dtype(np.float64))}
    narrow = all(isinstance(kind, np.dtype) and np.can_cast(kind, np.float32) for kind in kinds)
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
    # Only a narrow table has ordinal units, which keep every digit.
    if array.shape[1] <= _native.MOST_ORDINAL_COLUMNS and not np.can_cast(array.dtype, np.float32):
        return np.require(array, np.float64, ("C", "A"))
    return _as_floats(array)


def read_frame(frame: Any, library: Library, worded: list[bool] | None = None) -> tuple[Cells, Layout]:
    """`worded` says which columns a model takes words in, since an empty column does not show it."""
    words: list[tuple[int, list[str], bool]] = []
    layout, arrays = Layout(library, library.names(frame), []), []
    for place, (name, column) in enumerate(zip(layout.names, library.columns(frame), strict=True)):
        declared = library.is_categorical(column)
        as_words = (worded or [])[place : place + 1] == [True] or (declared and worded is None)
        try:
            values, texts, kind = read(library.to_array(column), library.type_of(column), as_words)
        except TypeError as cause:
            raise ValueError(f"X: column `{name}` holds {cause}: turn it into numbers or words, or drop it") from None
        arrays.append(values)
        layout.kinds.append(kind)
        if texts is not None and (texts or as_words):
            words.append((place, texts, declared))
    return Cells(_of_array(np.column_stack(arrays)), names_of(frame), words), layout


def _is_sparse_frame(frame: Any) -> bool:
    return all(isinstance(kind, sys.modules["pandas"].SparseDtype) and kind.fill_value == 0 for kind in frame.dtypes)


def _is_plain_frame(frame: Any) -> bool:
    return all(isinstance(kind, np.dtype) and kind.kind in "biuf" for kind in frame.dtypes)


def sequences_of(table: Table) -> list[tuple[str, str]] | None:
    """Each name and sequence, if it is an alignment: a list or a column of strings, or a mapping from names to them."""
    # One of SciPy's sparse formats is a mapping too.
    if isinstance(table, Mapping) and not hasattr(table, "shape"):
        pairs = [(str(name), sequence) for name, sequence in table.items()]
    elif isinstance(table, list | tuple) or len(getattr(table, "shape", ())) == 1:
        if not isinstance(next(iter(table), None), str):
            return None
        pairs = [("", sequence) for sequence in table]
    else:
        return None
    for number, (_, sequence) in enumerate(pairs, 1):
        if not isinstance(sequence, str):
            raise ValueError(f"X: sequence {number} is {sequence!r}, which is no string")
    return pairs


def to_sequences(answer: Answer) -> list[str]:
    """The rows of an answer whose columns all have the same letters."""
    letters = np.frombuffer("".join(answer[1][0][1]).encode(), np.uint8)
    return [bytes(row).decode() for row in letters[answer[0].astype(np.intp)]]


def read_table(table: Table, estimator: object, worded: list[bool] | None = None) -> tuple[Cells, Layout | None]:
    """The cells of any table, and its layout if it is a frame."""
    if (sequences := sequences_of(table)) is not None:
        return Cells(sequences, None, []), None
    library, names = library_of(table), names_of(table)
    if library is None or not all(table.shape):
        return Cells(_of_array(as_array(table, estimator)), names, []), None
    if isinstance(library, Pandas) and _is_sparse_frame(table):
        return Cells(_of_array(table.sparse.to_coo().tocsr()), names, []), None
    if isinstance(library, Pandas) and _is_plain_frame(table) and not any(worded or ()):
        layout = Layout(library, list(table.columns), [Kind(kind, kind.kind, kind.type) for kind in table.dtypes])
        return Cells(_of_array(as_array(table, estimator)), names, []), layout
    return read_frame(table, library, worded)


def numbers_of(answer: Answer) -> AnyFloats:
    """The numbers of an answer, with all their digits."""
    values, _, doubles = answer
    if not doubles:
        return values
    exact = values.astype(np.float64)
    for place, column in doubles:
        exact[:, place] = column
    return exact


def columns_of(answer: Answer) -> list[tuple[Array, list[str] | None]]:
    """Each column's numbers, and any words that they stand for."""
    values, words, doubles = answer[0], dict(answer[1]), dict(answer[2])
    return [(doubles.get(place, values[:, place]), words.get(place)) for place in range(values.shape[1])]


def to_frame(answer: Answer, layout: Layout, like: Table = None, exact: bool = True) -> Table:
    """A frame in a layout's library and types, with any index of `like`. Numbers that are not `exact` stay floats."""
    library, columns, floats = layout.library, [], None if exact else float_type(like)
    for kind, (values, words) in zip(layout.kinds, columns_of(answer), strict=True):
        is_mean = not exact and words is None and kind.letter != "m"
        restored = kind.restore(values.astype(floats) if is_mean else values, words, exact)
        columns.append(library.from_array(restored, None if is_mean else kind.native))
    return library.frame(layout.names, columns, like)


def without_layout(answer: Answer, names: list[str] | None, like: Table = None) -> Table:
    """A pandas frame if there are words, or names and nothing to be `like`; otherwise, or without pandas, an array."""
    values = numbers_of(answer) if like is None else numbers_of(answer).astype(float_type(like), copy=False)
    if not answer[1] and (like is not None or names is None):
        return values
    try:
        import pandas
    except ImportError:
        cells: Array = values.astype(object) if answer[1] else values
        for place, texts in answer[1]:
            cells[:, place] = np.array(texts, object)[values[:, place].astype(np.intp)]
        return cells

    frame = pandas.DataFrame(values, columns=names)
    for place, texts in answer[1]:
        different, order = np.unique(np.array(texts, object), return_inverse=True)
        # Each date is a word of its own, so words may repeat.
        words = pandas.Categorical.from_codes(order[values[:, place].astype(np.intp)], different)
        frame.isetitem(place, words)
    return frame
