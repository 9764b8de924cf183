import copy
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from rbm import RBM


def measurements(rows):
    generator = np.random.default_rng(0)
    return generator.normal(size=(rows, 1)) + generator.normal(0, 0.5, (rows, 4))


def streamed(batches, **options):
    model = RBM(8, random_state=0, **options)
    for batch in batches:
        model.partial_fit(batch)
    return model


@pytest.mark.parametrize("options", [{}, {"learning_rate": 0.01}, {"standardize": False}], ids=str)
@pytest.mark.parametrize(("row", "wild"), [(3, 1e15), (2503, 1e15), (2503, -1e6), (2503, 3e38)])
def test_a_wild_cell_does_no_lasting_harm(row, wild, options):
    X = measurements(5000)
    spoiled = X.copy()
    spoiled[row, 1] = wild
    with pytest.warns(UserWarning, match=r"1 of the cells, the first a \S+ in column 2, are far outside"):
        found = streamed(np.split(spoiled, 100), **options).score(X)
    assert found == pytest.approx(streamed(np.split(X, 100), **options).score(X), abs=0.1)


@pytest.mark.parametrize("form", [np.array, sparse.csr_array, pd.DataFrame])
@pytest.mark.parametrize("row", [3, 53])
@pytest.mark.parametrize("width", [5, 20], ids=["gaussian", "grey"])
def test_a_wild_cell_counts_as_missing_in_any_table(form, row, width):
    spoiled, holed = (np.random.default_rng(0).random((100, width)) for _ in range(2))
    spoiled[row, 1], holed[row, 1] = 1e15, np.nan
    with pytest.warns(UserWarning, match=r"1e\+15 in column 2"):
        found = streamed(map(form, np.split(spoiled, 2)))
    np.testing.assert_array_equal(found.components_, streamed(map(form, np.split(holed, 2))).components_)
    assert spoiled[row, 1] == 1e15


def test_large_and_skewed_values_are_not_wild_and_infinite_ones_are_refused():
    X = np.exp(measurements(1000)) * [1e-6, 1, 1e6, 1e12]
    model = streamed(np.split(X, 20))
    with pytest.raises(ValueError, match="row 1, column 1 is inf"):
        model.partial_fit([[np.inf, 1, 1, 1]])


@pytest.mark.parametrize(
    "first",
    [measurements(1), measurements(2), [[3, 70, 12]], pd.DataFrame({"town": ["Bern"], "rain": [0]})],
    ids=["one row", "two rows", "counts", "words"],
)
def test_a_first_batch_that_cannot_show_its_columns_is_refused(first):
    model = RBM(4)
    with pytest.raises(ValueError, match="too few different values"):
        model.partial_fit(first)
    assert not hasattr(model, "n_features_in_")


def test_single_rows_train_after_a_fair_first_batch_and_from_the_start_if_they_are_bits(digits):
    X = measurements(1500)
    assert streamed([X[:10], *X[10:, None]]).score(X) > streamed([X[:10]]).score(X) + 0.5
    bits = digits[0]
    assert streamed(bits[:, None], learning_rate=0.05).score(bits) > streamed([bits[:1]]).score(bits) + 5


def test_values_that_the_first_batch_ruled_out_are_not_dropped_in_silence():
    X = measurements(100)
    X[:50, 2] = 7
    with pytest.warns(UserWarning, match="50 of the cells, the first in column 3, .* count as missing"):
        streamed(np.split(X, 2))


def test_threads_that_share_an_estimator_lose_no_update(digits):
    X, model = digits[0], RBM(8, random_state=0)

    def update_and_use(_):
        model.partial_fit(X)
        return pickle.loads(pickle.dumps(model)).transform(X).shape, model.components_.shape

    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(update_and_use, range(24))) == {((600, 8), (8, 64))}
    np.testing.assert_array_equal(model.components_, streamed([X] * 24).components_)


def test_a_copy_goes_on_without_disturbing_the_original(digits):
    model = streamed([digits[0]])
    ahead = copy.copy(model).partial_fit(digits[0])
    np.testing.assert_array_equal(model.partial_fit(digits[0]).components_, ahead.components_)
