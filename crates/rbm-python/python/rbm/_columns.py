"""One column of a frame as numbers or words for Rust, and back."""

import contextlib
import dataclasses
import datetime
import decimal
import numbers
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rbm._libraries import Array

Doubles = NDArray[np.float64]
_SECOND = np.timedelta64(1, "s")
# What an empty column of pandas would hold, by the letter of its type.
_ELEMENTS: dict[str, type] = {"b": bool, "i": int, "u": int, "f": float}


def word(value: object) -> str:
    """pandas turns whole numbers into floats when one is missing, and they stay the same category."""
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    return str(int(value) if isinstance(value, float | np.floating) and value.is_integer() else value)


def widened(values: Array) -> Doubles:
    """Through text, so that 39.1 in single precision does not become 39.099998."""
    is_exact = values.dtype != np.float32 or not (values % 1 > 0).any()
    return (values if is_exact else values.astype(str)).astype(np.float64)


def is_missing(values: Array) -> NDArray[np.bool_]:
    if values.dtype == object:
        return np.array([value is None or (isinstance(value, float) and value != value) for value in values], bool)
    return np.asarray(values != values)


def _codes(values: Iterable[Any]) -> tuple[NDArray[np.intp], list[Any]]:
    """The place of each value among the different ones, and those."""
    places: dict[Any, int] = {}
    return np.array([places.setdefault(value, len(places)) for value in values], np.intp), list(places)


def _moments_as_words(moments: Array) -> tuple[NDArray[np.intp], list[str]]:
    different, codes = np.unique(moments.astype("M8[us]"), return_inverse=True)
    is_whole = (different == different.astype("M8[s]")).all()
    return codes, np.datetime_as_string(different, "s" if is_whole else "us").tolist()


@dataclasses.dataclass
class Kind:
    """What is needed to give a column's values back as it had them."""

    # The library's own type, and NumPy's letter for it.
    native: Any
    letter: str
    # The type of its objects, and those of its categories that are no strings, by their words.
    element: type = str
    originals: dict[str, Any] = dataclasses.field(default_factory=dict)

    def _value_of(self, text: str) -> Any:
        if text in self.originals:
            return self.originals[text]
        with contextlib.suppress(ValueError, KeyError):
            if issubclass(self.element, bool | np.bool_):
                return {"False": False, "True": True, "0": False, "1": True}[text]
            if issubclass(self.element, datetime.date | datetime.time):
                return self.element.fromisoformat(text)
            if issubclass(self.element, numbers.Real):
                return int(text) if issubclass(self.element, numbers.Integral) else float(text)
        return text

    def restore(self, values: Array, words: list[str] | None, exact: bool = True) -> Array:
        """From numbers, or from the places of `words`. Numbers that are not `exact` are means, and stay fractions."""
        if words is not None or np.isnan(values).all():
            codes = np.nan_to_num(values, nan=-1).astype(np.intp)
            if self.letter == "M":
                return np.array([*(words or []), "NaT"], "M8[us]")[codes]
            return np.array([*map(self._value_of, words or []), None], object)[codes]
        if self.letter == "m":
            return np.asarray(np.round(values * 1e6).astype("m8[us]"))
        if exact and issubclass(self.element, bool | np.bool_):
            return values > 0.5
        return widened(values) if exact else values


def read(values: Array, native: Any, as_words: bool) -> tuple[Array, list[str] | None, Kind]:
    """A column's numbers, or else the places of its words and those; and its kind."""
    if values.dtype.kind == "c":
        raise TypeError("complex numbers")
    kind = Kind(native, values.dtype.kind, values.dtype.type)
    if values.dtype.kind == "m":
        return values / _SECOND, None, kind
    if values.dtype.kind in "biuf" and not as_words:
        return values, None, kind
    known = ~is_missing(values)
    cells = np.full(len(values), np.nan)
    if values.dtype.kind == "M":
        cells[known], words = _moments_as_words(values[known])
        return cells, words, kind
    try:
        codes, different = _codes(values[known].tolist())
    except TypeError:
        codes, different = _codes(map(str, values[known]))
    kind.element = type(different[0]) if different else _ELEMENTS.get(getattr(native, "kind", ""), str)
    if not as_words and all(isinstance(value, numbers.Real | np.bool_ | decimal.Decimal) for value in different):
        cells[known] = np.array(different, np.float64)[codes]
        return cells, None, kind
    texts, order = np.unique(np.array([word(value) for value in different], object), return_inverse=True)
    cells[known] = order[codes]
    if not issubclass(kind.element, datetime.date | datetime.time):
        kind.originals = {word(value): value for value in different if not isinstance(value, str)}
    return cells, texts.tolist(), kind
