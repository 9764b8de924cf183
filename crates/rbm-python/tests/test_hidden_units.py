import pickle

import numpy as np
import pytest
from sklearn.datasets import load_digits

from rbm import RBM, RBMClassifier, RBMImputer

DIGITS = load_digits()
X = DIGITS.data[:, 18:46:2] > 7


@pytest.mark.parametrize(("units", "parameters"), [("gaussian", 1), ("relu", 1), ("drelu", 3)])
def test_every_estimator_takes_unbounded_hidden_units(units, parameters, tmp_path):
    settings = {"hidden_units": units, "n_iter": 20, "random_state": 0}
    model = RBM(10, **settings).fit(X)
    assert model.hidden_potential_.shape == (parameters, 10)
    means = X.mean(axis=0)
    independent = np.log(np.where(X, means, 1 - means)).sum(axis=1).mean()
    assert model.log_likelihood(X).mean() > independent + 0.3
    assert np.abs(model.sample(4000).mean(axis=0) - means).max() < 0.05
    model.save(tmp_path / "model")
    assert np.array_equal(RBM.load(tmp_path / "model").transform(X), model.transform(X))

    pixels = DIGITS.data / 16
    assert (
        RBMClassifier(40, hidden_units=units, n_iter=100, random_state=0)
        .fit(pixels[::2], DIGITS.target[::2])
        .score(pixels[1::2], DIGITS.target[1::2])
        > 0.9
    )
    gaps = np.where(np.random.default_rng(0).random(X.shape) < 0.1, np.nan, X)
    assert not np.isnan(RBMImputer(10, **settings).fit(gaps).transform(gaps[:50])).any()


def test_the_mean_of_a_gaussian_unit_is_its_input_over_gamma():
    model = RBM(4, hidden_units="gaussian", n_iter=5, random_state=0).fit(X)
    inputs = X @ model.components_.T + model.intercept_hidden_
    np.testing.assert_allclose(model.transform(X), inputs / np.exp(model.hidden_potential_[0]), atol=1e-5)


def test_a_stream_goes_on_exactly_after_pickling():
    batches = np.array_split(X, 6)
    whole = RBM(5, hidden_units="drelu", random_state=0).partial_fit(batches[0]).partial_fit(batches[1])
    restored = pickle.loads(pickle.dumps(whole))
    for batch in batches[2:]:
        whole.partial_fit(batch)
        restored.partial_fit(batch)
    assert pickle.dumps(restored._model) == pickle.dumps(whole._model)
    assert whole.settings_["hidden-units"] == "drelu"


def test_a_message_names_every_setting_as_its_parameter():
    with pytest.raises(ValueError, match=r"^hidden_units must be binary for Gaussian columns.* set units to binary"):
        RBM(hidden_units="relu", units="gaussian").fit(np.random.default_rng(0).normal(size=(50, 3)))
    with pytest.raises(ValueError, match=r"^initial_momentum needs momentum_from$"):
        RBM(initial_momentum=0.5).fit(X)
