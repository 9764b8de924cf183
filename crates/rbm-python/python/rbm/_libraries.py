"""The libraries of frames, behind one interface. None is imported before the user has made a frame with it."""

import abc
import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


class Library(abc.ABC):
    """An array of a column holds numbers with NaN, times with NaT, or objects with `None` where a cell is missing."""

    module: str

    @property
    def api(self) -> Any:
        return __import__(self.module)

    @abc.abstractmethod
    def names(self, frame: Any) -> list[Any]: ...

    @abc.abstractmethod
    def columns(self, frame: Any) -> list[Any]: ...

    @abc.abstractmethod
    def select(self, frame: Any, names: list[str]) -> Any: ...

    @abc.abstractmethod
    def type_of(self, column: Any) -> Any: ...

    @abc.abstractmethod
    def is_categorical(self, column: Any) -> bool: ...

    @abc.abstractmethod
    def to_array(self, column: Any) -> Array: ...

    @abc.abstractmethod
    def from_array(self, values: Array, kind: Any) -> Any:
        """A column of this type if that can hold the values, and otherwise of the one that suits them."""

    @abc.abstractmethod
    def filled(self, column: Any, missing: NDArray[np.bool_], values: Array) -> Any:
        """A copy that has `values` where it is `missing`, of its own type if that can hold them."""

    @abc.abstractmethod
    def frame(self, names: list[Any], columns: list[Any], like: Any = None) -> Any: ...


class Pandas(Library):
    module = "pandas"

    def names(self, frame: Any) -> list[Any]:
        return list(frame.columns)

    def columns(self, frame: Any) -> list[Any]:
        return [column for _, column in frame.items()]

    def select(self, frame: Any, names: list[str]) -> Any:
        return frame[names]

    def type_of(self, column: Any) -> Any:
        return column.dtype

    def is_categorical(self, column: Any) -> bool:
        return isinstance(column.dtype, self.api.CategoricalDtype)

    def to_array(self, column: Any) -> Array:
        kind = column.dtype.kind
        if kind == "M" and getattr(column.dt, "tz", None) is not None:
            column = column.dt.tz_convert(None)
        if kind in "mM":
            return np.asarray(column.astype(f"{kind}8[us]"))
        if isinstance(column.dtype, np.dtype) or (kind in "biuf" and not column.hasnans):
            values = np.asarray(column, getattr(column.dtype, "numpy_dtype", None))
            return np.where(column.isna(), None, values) if kind == "O" else values  # type: ignore[call-overload]
        return np.where(column.isna(), None, np.asarray(column.astype(object)))  # type: ignore[call-overload,no-any-return]

    def from_array(self, values: Array, kind: Any) -> Any:
        column = self.api.Series(values)
        if values.dtype.kind == "M" and getattr(kind, "tz", None) is not None:
            column = column.dt.tz_localize("UTC")
        if isinstance(kind, self.api.CategoricalDtype):
            new = column.dropna().drop_duplicates()
            kind = self.api.CategoricalDtype([*kind.categories, *new[~new.isin(kind.categories)]], kind.ordered)
        try:
            return column.infer_objects() if kind is None else column.astype(kind)
        except (TypeError, ValueError):
            return column.convert_dtypes()

    def filled(self, column: Any, missing: NDArray[np.bool_], values: Array) -> Any:
        column = column.sparse.to_dense() if hasattr(column, "sparse") else column.copy()
        is_empty = missing.all() and not self.is_categorical(column)
        new = self.from_array(
            values[missing], column.dtype if column.dtype.kind in "fmM" or self.is_categorical(column) else None
        )
        if self.is_categorical(column):
            column = column.astype(new.dtype)
        try:
            column.iloc[np.flatnonzero(missing)] = new.array
        except (TypeError, ValueError):
            column = column.astype(object)
            column.iloc[np.flatnonzero(missing)] = new.tolist()
            return column.convert_dtypes()
        return column.infer_objects() if is_empty else column

    def frame(self, names: list[Any], columns: list[Any], like: Any = None) -> Any:
        frame = self.api.concat([column.reset_index(drop=True) for column in columns], axis=1)
        frame.columns = names
        return frame if like is None else frame.set_axis(like.index)


def _has_fractions(values: Array) -> bool:
    return values.dtype.kind == "f" and bool((values % 1 > 0).any())


class Polars(Library):
    module = "polars"

    def names(self, frame: Any) -> list[Any]:
        return list(frame.columns)

    def columns(self, frame: Any) -> list[Any]:
        return list(frame.get_columns())

    def select(self, frame: Any, names: list[str]) -> Any:
        return frame[names]

    def type_of(self, column: Any) -> Any:
        return column.dtype

    def is_categorical(self, column: Any) -> bool:
        return isinstance(column.dtype, self.api.Categorical | self.api.Enum)

    def to_array(self, column: Any) -> Array:
        return np.asarray(column.to_numpy())

    def from_array(self, values: Array, kind: Any) -> Any:
        column = self.api.Series(values.tolist() if values.dtype == object else values, strict=False)
        if kind is None or kind == self.api.Null or (kind.is_integer() and _has_fractions(values)):
            return column
        try:
            return column.cast(kind)
        except self.api.exceptions.PolarsError:
            return column

    def filled(self, column: Any, missing: NDArray[np.bool_], values: Array) -> Any:
        new = self.from_array(values, column.dtype)
        return new.zip_with(self.api.Series(missing), column.cast(new.dtype))

    def frame(self, names: list[Any], columns: list[Any], like: Any = None) -> Any:
        return self.api.DataFrame([column.alias(name) for name, column in zip(names, columns, strict=True)])


class Arrow(Library):
    module = "pyarrow"

    def names(self, frame: Any) -> list[Any]:
        return list(frame.column_names)

    def columns(self, frame: Any) -> list[Any]:
        return list(frame.columns)

    def select(self, frame: Any, names: list[str]) -> Any:
        return frame.select(names)

    def type_of(self, column: Any) -> Any:
        return column.type

    def is_categorical(self, column: Any) -> bool:
        return bool(self.api.types.is_dictionary(column.type))

    def _plain(self, column: Any) -> Any:
        return column.cast(column.type.value_type) if self.is_categorical(column) else column

    def to_array(self, column: Any) -> Array:
        return np.asarray(self._plain(column).to_numpy(zero_copy_only=False))

    def _cast(self, column: Any, kind: Any) -> Any:
        try:
            if self.api.types.is_dictionary(kind):
                column = column.cast(kind.value_type).dictionary_encode()
            return column.cast(kind)
        except self.api.ArrowException:
            return column

    def from_array(self, values: Array, kind: Any) -> Any:
        column = self.api.array(values, from_pandas=True)
        return column if kind is None else self._cast(column, kind)

    def filled(self, column: Any, missing: NDArray[np.bool_], values: Array) -> Any:
        plain = self._plain(column)
        new = self.from_array(values, plain.type)
        compute = __import__("pyarrow.compute").compute
        return self._cast(compute.if_else(missing, new, plain.cast(new.type)), column.type)

    def frame(self, names: list[Any], columns: list[Any], like: Any = None) -> Any:
        return self.api.table(columns, names=names)


_FRAMES = [(Pandas(), "DataFrame"), (Polars(), "DataFrame"), (Arrow(), "Table"), (Arrow(), "RecordBatch")]


def library_of(table: object) -> Library | None:
    """The library of a frame, or `None` for anything else."""
    for library, name in _FRAMES:
        if (module := sys.modules.get(library.module)) and isinstance(table, getattr(module, name)):
            return library
    return None
