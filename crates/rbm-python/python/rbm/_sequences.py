"""What a model of an alignment can say."""

import os
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rbm import _native
from rbm._arguments import count
from rbm._base import BaseRBM
from rbm._tables import Cells, numbers_of, sequences_of

Path = str | os.PathLike[str]
# An aligned sequence, or one after a name such as `BLAT_ECOLX/24-286` that numbers its residues.
Reference = str | Mapping[str, str] | None


def _reference_cells(reference: Reference) -> Cells | None:
    if reference is None:
        return None
    return Cells(sequences_of(reference if isinstance(reference, Mapping) else [reference]) or [], None, [])


class SequenceMethods(BaseRBM):
    """The methods of `RBM` for aligned sequences."""

    def _alignment(self) -> tuple[list[int], float | None]:
        if not self.__sklearn_is_fitted__() or (alignment := self._trained().alignment) is None:
            raise AttributeError("the model was not trained on an alignment")
        return alignment

    @property
    def positions_(self) -> NDArray[np.intp]:
        """The number of each position: that of the reference's residue, or from 1 if the reference has a gap."""
        return np.array(self._alignment()[0], np.intp)

    @property
    def n_effective_sequences_(self) -> float | None:
        """The sum of the training sequences' weights."""
        return self._alignment()[1]

    def mutations(self, mutants: Iterable[str] | None = None, *, reference: Reference = None) -> NDArray[Any]:
        """The effects of mutants such as `H24A` or `H24A:K30R`; by default, of every single one.

        The reference is by default the first training sequence. The result has the fields `mutant` and `effect`, which
        is in nats, below zero if harmful, and NaN at an insertion.
        """
        texts = None if mutants is None else [mutants] if isinstance(mutants, str) else list(map(str, mutants))
        answer = _native.mutations(self._trained(), _reference_cells(reference), texts)
        names = np.array(answer[1][0][1], str)
        return np.rec.fromarrays([names, numbers_of(answer)[:, 1]], [("mutant", names.dtype), ("effect", np.float64)])

    def contacts(self, apart: int = 1) -> NDArray[Any]:
        """The pairs of positions that are at least so far `apart`, best first, in the fields `i`, `j` and `score`."""
        columns = numbers_of(_native.contacts(self._trained(), count("apart", apart))).T
        return np.rec.fromarrays(columns, [("i", np.intp), ("j", np.intp), ("score", np.float64)])

    def plot_mutations(self, path: Path, *, reference: Reference = None) -> None:
        """Writes a heat map of the effects of all single mutants, as PNG or SVG."""
        _native.plot_heat_maps(self._trained(), path, True, _reference_cells(reference))

    def plot_contacts(self, path: Path) -> None:
        """Writes the contact map, as PNG or SVG."""
        _native.plot_heat_maps(self._trained(), path, False, None)

    def plot_logos(self, path: Path, units: int | Iterable[int] = 10) -> None:
        """Writes a PNG of the weights of so many of the strongest hidden units, or of those with these indices."""
        if isinstance(units, Iterable):
            _native.plot_logos(self._trained(), path, [count("units", unit) for unit in units], 0)
        else:
            _native.plot_logos(self._trained(), path, None, count("units", units))
