from typing import Self

import numpy as np
from numpy.typing import NDArray

from rbm import _native
from rbm._arguments import RandomState, count, optional_count, seed_of
from rbm._libraries import Pandas
from rbm._sequences import SequenceMethods
from rbm._stream import check_first_batch, without_wild_cells
from rbm._tables import Table, read_table, sequences_of, to_frame, to_sequences, without_layout
from rbm._unsupervised import UnsupervisedRBM


class RBM(UnsupervisedRBM, SequenceMethods):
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

    def gibbs(self, v: Table, n_steps: int = 1, *, random_state: RandomState = None) -> Table:
        """The visible units after Gibbs steps from each row of `v`: booleans, if the data ran from 0 to 1."""
        model = self._trained()
        if getattr(v, "ndim", 2) == 1 and sequences_of(v) is None:
            return self.gibbs(np.asarray(v)[np.newaxis], n_steps, random_state=random_state)[0]
        cells, layout = self._read(v)
        answer = model.gibbs(cells, count("n_steps", n_steps), self._next_seed(random_state))
        if cells.are_sequences:
            return to_sequences(answer)
        states = to_frame(answer, layout, v) if layout else without_layout(answer, self._names, v)
        return states.astype(bool) if model.is_binary and (not layout or isinstance(layout.library, Pandas)) else states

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
