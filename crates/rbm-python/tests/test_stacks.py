import numpy as np
import pytest

from rbm import DBN, RBM, DBNClassifier, DBNRegressor


def test_a_classifier_learns_and_opens_again(digits, tmp_path):
    X, y = digits
    model = DBNClassifier([64, 32], n_iter=40, pretrain_epochs=20, random_state=0).fit(X, y)
    assert model.score(X, y) > 0.9
    assert [model.transform(X, layer).shape[1] for layer in (1, 2, None)] == [64, 32, 32]
    assert model.components_.shape == (64, 64)
    model.save(tmp_path / "model")
    loaded = DBNClassifier.load(tmp_path / "model")
    assert loaded.layers == (64, 32)
    np.testing.assert_array_equal(loaded.predict_proba(X), model.predict_proba(X))
    with pytest.raises(ValueError, match="load it as a DBN"):
        RBM.load(tmp_path / "model")
    with pytest.raises(ValueError, match="train it with fine_tune none"):
        model.sample(1)


def test_an_autoencoder_reconstructs_better_than_its_layers_alone(digits):
    X = digits[0]
    settings = {"pretrain_epochs": 10, "n_iter": 30, "sampler": "cd", "random_state": 0}
    belief, autoencoder = (DBN((32, 8), fine_tune=kind, **settings).fit(X) for kind in ("none", "autoencoder"))
    assert np.mean((autoencoder.reconstruct(X) - X) ** 2) < np.mean((belief.reconstruct(X) - X) ** 2)
    assert belief.sample(3).shape == (3, 64)


def test_a_regressor_follows_its_label():
    X = np.random.default_rng(0).random((300, 2))
    model = DBNRegressor((32, 32), n_iter=80, pretrain_epochs=60, random_state=0).fit(X, X.sum(axis=1))
    assert model.score(X, X.sum(axis=1)) > 0.9
