from collections.abc import Iterable, Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags

from rbm import _native
from rbm._base import RandomState, count, optional_count, seed_of
from rbm._libraries import Pandas
from rbm._sequences import SequenceMethods
from rbm._stream import check_first_batch, without_wild_cells
from rbm._tables import AnyFloats, Table, read_table, to_frame, to_sequences, without_layout


class RBM(ClassNamePrefixFeaturesOutMixin, TransformerMixin, SequenceMethods):
    """A Restricted Boltzmann Machine, as a transformer and a density model.

    It can stand in for scikit-learn's `BernoulliRBM`. `X` may be an array, a sparse matrix, a frame of
    numbers, words and dates, with missing cells, or a list of aligned sequences.
    A parameter that is left at `None` follows from the data.

    Parameters
    ----------
    n_components : int, optional
        The number of hidden units.
    learning_rate : float, optional
        The learning rate at the start. Giving it selects plain gradient ascent instead of Adam.
    batch_size : int, optional
        The number of rows in an update.
    n_iter : int, optional
        The number of passes over the data.
    verbose : int, default=0
        Whether to print a line for each pass.
    random_state : int or RandomState, optional
        An integer repeats a fit bit for bit, and the sequence of draws that follows it.
    backend : str, optional
        One of `rbm.backends()`.
    n_jobs : int, optional
        The number of threads: by default `OMP_NUM_THREADS`, or one for each core.

    The other keywords are the flags of `rbm train`, with `_` for `-`: see the manual's page on training.

    Attributes
    ----------
    components_, intercept_hidden_, intercept_visible_ : ndarray
        The weights and biases, read-only. For binary and Gaussian units, `transform(X)` is
        `expit(X @ components_.T + intercept_hidden_)`.
    settings_ : dict
        The settings that were used, defaults included.
    history_ : list of dict
        The figures of each pass.
    """

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def fit(self, X: Table, y: object = None, sample_weight: ArrayLike | None = None) -> Self:
        """Trains a new model, in which each row counts as much as its `sample_weight`. `y` is ignored."""
        self._fit(read_table(X, self), sample_weight)
        return self

    def partial_fit(self, X: Table, y: object = None) -> Self:
        """Makes one update, with all of `X` as its batch. The chains and the optimiser carry over between calls.

        The first call settles what the columns are, and every default. A cell that is far outside its column's range
        counts as missing. Calls from several threads take turns.
        """
        with self._lock():
            initial = self._trained() if self.__sklearn_is_fitted__() else None
            if initial is not None and initial.classes:
                raise ValueError("the model is a classifier, and an update without labels would drop its classes")
            cells, layout = read_table(X, self) if initial is None else self._read(X)
            if cells.are_sequences:
                raise ValueError("a stream cannot weigh its sequences: give `fit` the whole alignment")
            cells = without_wild_cells(cells, initial)
            seed = seed_of(self.random_state) if initial is None else self.settings_.get("seed", 0)
            engine = self._engine()
            memory = self.__dict__.get("_memory") or _native.Memory()
            model = _native.update(cells, self._recipe(seed), engine, initial, memory)
            if initial is None:
                check_first_batch(cells, model)
                self._layout = layout
            self._adopt(model, self.__dict__.get("_generator"))
            self._memory = memory
        return self

    def transform(self, X: Table) -> AnyFloats:
        """The means of the hidden units, of shape (n_samples, n_components), in the float type of `X`."""
        return self._hidden_means(X)

    def gibbs(self, v: Table, n_steps: int = 1, *, random_state: RandomState = None) -> Table:
        """The visible units after Gibbs steps from each row of `v`: booleans, if the data ran from 0 to 1."""
        model = self._trained()
        if getattr(v, "ndim", 2) == 1:
            return self.gibbs(np.asarray(v)[np.newaxis], n_steps, random_state=random_state)[0]
        cells, layout = self._read(v)
        answer = model.gibbs(cells, count("n_steps", n_steps), self._next_seed(random_state))
        if cells.are_sequences:
            return to_sequences(answer)
        states = to_frame(answer, layout, v) if layout else without_layout(answer, self._names, v)
        return states.astype(bool) if model.is_binary and (not layout or isinstance(layout.library, Pandas)) else states

    def reconstruct(self, X: Table, n_steps: int = 0, *, random_state: RandomState = None) -> Table:
        """The mean of the features given `transform(X)`. Gibbs steps before that clean up noisy rows."""
        model = self._trained()
        cells, layout = self._read(X)
        answer = model.reconstruct(cells, count("n_steps", n_steps), self._next_seed(random_state))
        if cells.are_sequences:
            return to_sequences(answer)
        return to_frame(answer, layout, X, exact=False) if layout else without_layout(answer, self._names, X)

    def sample(
        self,
        n_samples: int = 1,
        *,
        given: Mapping[Any, Any] | None = None,
        keep: Iterable[int] = (),
        temperature: float | None = None,
        n_steps: int | None = None,
        random_state: RandomState = None,
    ) -> Table:
        """New rows: a frame like the one that it was trained on, or else an array.

        `given` holds columns, by name or index, at values. A pair such as `(30, 40)` or `(30, None)` is a range.
        A model of an alignment gives strings. Its columns go by their `positions_`, and `keep` holds some at the
        reference's letters. Below a `temperature` of 1, samples are likelier and less varied.
        """
        if kept := dict.fromkeys(keep, ""):
            given = {**kept, **(given or {})}
        return self._sample(n_samples, None, given, n_steps, random_state, temperature)[0]

    def score_samples(self, X: Table) -> NDArray[np.float64]:
        """The pseudo-log-likelihood of each row: exactly, where `BernoulliRBM` estimates it from one unit.

        Values between 0 and 1 are rounded, and a row with missing cells gets NaN. A model with Gaussian units has
        no pseudo-likelihood, and gives `log_likelihood(X)`.
        """
        scores = self._trained().pseudo_log_likelihoods(self._cells(X))
        return self.log_likelihood(X, binarize=True) if scores is None else scores

    def score(self, X: Table, y: object = None) -> float:
        """The mean of `score_samples` over the complete rows."""
        return float(np.nanmean(self.score_samples(X)))

    def log_likelihood(
        self, X: Table, *, binarize: bool = False, n_runs: int | None = None, n_steps: int | None = None
    ) -> NDArray[np.float64]:
        """log p(x) of each row, or NaN if it has missing cells.

        log Z is exact if a layer has at most 2**25 states, and otherwise from `n_runs` of annealed importance
        sampling with `n_steps` each. `binarize` draws 0 or 1 from the values between them on binary units.
        """
        runs, steps = optional_count("n_runs", n_runs), optional_count("n_steps", n_steps)
        return self._trained().log_likelihoods(self._cells(X), binarize, runs, steps)
