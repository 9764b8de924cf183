import numpy as np
import pytest

from rbm import RBM

RANDOM = np.random.default_rng(0)
IN_SECOND = np.arange(600) % 3 == 0
X = (np.arange(40) < 20) ^ IN_SECOND[:, None] ^ (RANDOM.random((600, 40)) < 0.1)


def test_check_passes_a_good_model_and_sees_a_missing_cluster():
    assert RBM(8, n_iter=200, random_state=0).fit(X).check(X, n_samples=500)["faults"] == []
    model = RBM(8, n_iter=200, random_state=0).fit(X[~IN_SECOND])
    assert "wrong cluster" not in model.check(X, ~IN_SECOND, n_samples=500)["verdict"]
    found = model.check(X, n_samples=500)
    assert found["clusters"]["total_variation"] == pytest.approx(1 / 3, abs=0.1)
    assert "wrong cluster" in found["verdict"]


def test_fit_holds_rows_out_to_keep_from_learning_noise():
    noise = np.random.default_rng(1).random((2060, 30)) < 0.3
    model = RBM(16, random_state=0).fit(noise[:60])
    assert model.held_out_fit_["rows"] == 12
    truth = 30 * (0.3 * np.log(0.3) + 0.7 * np.log(0.7))
    assert model.log_likelihood(noise[60:]).mean() > truth - 0.8


def test_fit_warns_of_a_model_that_is_worse_than_independent_columns():
    noise = np.random.default_rng(1).random((100, 30)) < 0.3
    with pytest.warns(UserWarning, match="worse than independent columns"):
        RBM(64, n_iter=1500, validation=50, weight_decay=0.0, random_state=0).fit(noise)
