"""Deep belief networks: stacks of RBMs, which may be fine-tuned."""

import dataclasses
import os
from collections.abc import Sequence
from typing import ClassVar, Literal, Self

from rbm import _native
from rbm._base import BaseRBM
from rbm._classifier import RBMClassifier
from rbm._regressor import RBMRegressor
from rbm._tables import AnyFloats, Table
from rbm._unsupervised import UnsupervisedRBM


@dataclasses.dataclass(repr=False, eq=False)
class Stacked(BaseRBM):
    """The parameters of a stack, in which `layers` takes the place of `n_components`."""

    n_components: ClassVar[None] = None  # type: ignore[misc]
    layers: Sequence[int] = (200, 200)
    _: dataclasses.KW_ONLY
    fine_tune: Literal["classifier", "autoencoder", "none"] | None = None
    pretrain_epochs: int | None = None

    def transform(self, X: Table, layer: int | None = None) -> AnyFloats:
        """The means of a hidden `layer`, counted from 1. By default it is the top one."""
        return self._hidden_means(X, layer)

    @classmethod
    def _sized_as(cls, model: _native.Model, path: str | os.PathLike[str]) -> Self:
        return cls(layers=tuple(model.layers))


class DBN(Stacked, UnsupervisedRBM):
    """A deep belief network: each layer is an RBM, trained on the hidden means of the one below.

    It takes the parameters of `RBM` but `n_components`. Those of the updates, such as `n_iter`, apply to its last
    phase: the fine-tuning, or without one the top layer. `components_` and the intercepts are the first layer's.

    Parameters
    ----------
    layers : sequence of int, default=(200, 200)
        The number of hidden units in each layer, from the lowest.
    fine_tune : {"autoencoder", "none"}, optional
        Whether to go on to train it as an encoder and a decoder. By default it is not, and so can sample.
    pretrain_epochs : int, optional
        The passes over the data of each layer before the last phase.
    """


@dataclasses.dataclass(repr=False, eq=False)
class DBNClassifier(Stacked, RBMClassifier):
    """A `DBN` that is fine-tuned to predict the class. Rows without a label serve to train its layers.

    With `fine_tune="none"` its top layer is an `RBMClassifier` instead, so that it can sample.
    """

    n_components: ClassVar[None] = None  # type: ignore[misc]


@dataclasses.dataclass(repr=False, eq=False)
class DBNRegressor(Stacked, RBMRegressor):
    """A `DBN` that is fine-tuned to give p(y | x) of a numeric label, as `RBMRegressor` does."""

    n_components: ClassVar[None] = None  # type: ignore[misc]
