"""Checks the arguments of methods, and puts them as Rust takes them."""

import numbers
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_array, check_random_state, check_scalar

from rbm._columns import Doubles, word

RandomState = int | np.random.RandomState | None


def seed_of(random_state: RandomState) -> int:
    """An integer is the seed itself, as `--seed` is on the command line."""
    generator = None if isinstance(random_state, numbers.Integral) else check_random_state(random_state)
    return count("random_state", random_state) if generator is None else int(generator.randint(2**31))


def count(name: str, value: Any) -> int:
    return int(check_scalar(value, name, numbers.Integral, min_val=0, max_val=2**63 - 1))


def optional_count(name: str, value: Any) -> int | None:
    return None if value is None else count(name, value)


def given_text(value: Any) -> str:
    """A pair is a range, in which `None` is an open end."""
    if isinstance(value, tuple) and len(value) == 2:
        return "..".join("" if end is None else word(end) for end in value)
    return word(value)


def weights_of(sample_weight: ArrayLike | None, rows: int) -> Doubles | None:
    """Rust checks their number and their values."""
    if sample_weight is None:
        return None
    given = np.full(rows, sample_weight) if isinstance(sample_weight, numbers.Real) else sample_weight
    weights = check_array(given, ensure_2d=False, dtype=np.float64, order="C", input_name="sample_weight")
    if weights.ndim != 1:
        raise ValueError(f"sample_weight must have one axis, not {weights.ndim}")
    return np.asarray(weights)
