import dataclasses
import itertools
import pickle
import re

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.special import expit, logsumexp
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.neural_network import BernoulliRBM
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler
from sklearn.utils.estimator_checks import check_estimator

import rbm
from rbm import DBN, RBM, DBNClassifier, RBMClassifier, RBMImputer, RBMRegressor


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    "estimator",
    [
        RBM(8, n_iter=5),
        RBMClassifier(n_iter=100),
        RBMImputer(n_iter=5),
        RBMRegressor(n_iter=30),
        DBN((8, 4), n_iter=5, pretrain_epochs=2, sampler="cd"),
        DBNClassifier((32, 32), n_iter=100, pretrain_epochs=20),
    ],
    ids=repr,
)
def test_the_estimator_checks_pass(estimator):
    reason = "weighted rows and repeated ones get other random numbers, and so agree only in distribution"
    exact = [f"check_sample_weight_equivalence_on_{form}_data" for form in ("dense", "sparse")]
    check_estimator(estimator, expected_failed_checks=dict.fromkeys(exact, reason))


def test_every_training_flag_is_a_parameter(command):
    text = command("train", "--help").stdout
    groups = re.findall(r"^(?:Model|Updates|Negative phase|Validation|Start):\n(?:(?: .*)?\n)+", text, re.MULTILINE)
    flags = {flag.replace("-", "_") for group in groups for flag in re.findall(r"^ {6}--([\w-]+)", group, re.MULTILINE)}
    # The estimator's class settles `regression`.
    renamed, files = {"hidden", "epochs", "seed", "regression"}, {"init", "validation_labels"}
    own = {"n_components", "n_iter"} | RBMClassifier._not_settings
    assert flags - renamed - files == {field.name for field in dataclasses.fields(RBMClassifier)} - own


@pytest.mark.parametrize("scale", [lambda X: X, lambda X: 2 * X - 1, lambda X: X * np.arange(600)[:, None] + 5])
def test_the_attributes_give_the_transform(digits, scale):
    X = scale(digits[0])
    model = RBM(20, n_iter=3, random_state=0, literal=True).fit(X)
    np.testing.assert_allclose(model.transform(X), expit(X @ model.components_.T + model.intercept_hidden_), atol=1e-4)
    with pytest.raises(ValueError, match="read-only"):
        model.components_[0, 0] = 1


def test_it_stands_in_for_bernoulli_rbm(digits, capsys):
    X, theirs = digits[0], BernoulliRBM(30, learning_rate=0.1, batch_size=10, n_iter=10, random_state=0)
    ours = RBM(**theirs.get_params() | {"verbose": 1}).fit(X)
    assert capsys.readouterr().out.count("[RBM] Iteration") == 10
    assert ours.score_samples(X).mean() > theirs.fit(X).score_samples(X).mean() - 2
    assert list(ours.get_feature_names_out()[:2]) == ["rbm0", "rbm1"]

    # With our weights, their estimates must centre on our exact figure, and their chains go where ours do.
    for name in ("components_", "intercept_hidden_", "intercept_visible_"):
        assert getattr(ours, name).shape == getattr(theirs, name).shape
        setattr(theirs, name, getattr(ours, name))
    many = np.repeat(X[:1], 100_000, axis=0)
    assert theirs.score_samples(many).mean() == pytest.approx(ours.score_samples(X[:1])[0], rel=0.05)
    np.testing.assert_allclose(ours.gibbs(many).mean(axis=0), theirs.gibbs(many).mean(axis=0), atol=0.012)
    np.testing.assert_allclose(ours.free_energy(X), theirs._free_energy(X), atol=1e-3)


def test_successive_draws_differ_and_a_seed_repeats_them(digits):
    def draws():
        model = RBM(10, n_iter=2, random_state=4).fit(digits[0])
        return [model.gibbs(digits[0]), model.gibbs(digits[0]), model.sample(5, n_steps=9)]

    first, again = draws(), draws()
    assert first[0].dtype == bool
    assert (first[0] != first[1]).any()
    assert all(np.array_equal(a, b) for a, b in zip(first, again, strict=True))


def test_the_likelihood_is_that_of_enumeration(digits):
    X = digits[0][:, 18:28]
    model, states = RBM(6, n_iter=20, random_state=0).fit(X), np.array(list(itertools.product([0, 1], repeat=10)))
    wanted = -model.free_energy(X) - logsumexp(-model.free_energy(states))
    np.testing.assert_allclose(model.log_likelihood(X), wanted, atol=1e-4)


def test_a_likelihood_from_too_few_runs_warns(digits):
    model = RBM(30, n_iter=300, random_state=0).fit(digits[0])
    with pytest.warns(UserWarning, match="annealing has not settled"):
        model.log_likelihood(digits[0], n_runs=2, n_steps=1)


def test_partial_fit_learns_from_batches_of_any_size_and_survives_pickling(digits):
    X, model = digits[0], RBM(30, learning_rate=0.1, batch_size=20, random_state=0)
    start = model.partial_fit(X[:100]).score(X)
    for batch in np.array_split(np.tile(X, (15, 1)), 443):
        model.partial_fit(batch)
    assert model.score(X) > start + 5
    copy = pickle.loads(pickle.dumps(model))
    np.testing.assert_array_equal(copy.partial_fit(X[:7]).components_, model.partial_fit(X[:7]).components_)


def test_partial_fit_goes_on_from_fit_by_one_step_of_the_given_size(digits):
    X, model = digits[0], RBM(10, n_iter=3, random_state=0, centered=False, initial_scale=0.1).fit(digits[0])
    before = model.intercept_visible_
    step = model.set_params(learning_rate=0.01).partial_fit(X).intercept_visible_ - before
    assert 0 < np.abs(step).max() <= 0.01


@pytest.mark.filterwarnings("ignore:.*outside the range")
def test_pipelines_and_parallel_searches_work(digits):
    X, y = digits
    noisy = X + np.random.default_rng(0).exponential(0.05, X.shape)
    pipeline = make_pipeline(MinMaxScaler(), RBM(n_iter=100, random_state=0), LogisticRegression(max_iter=500))
    search = GridSearchCV(pipeline, {"rbm__n_components": [2, 60]}, cv=2, n_jobs=2, error_score="raise").fit(noisy, y)
    assert search.best_params_ == {"rbm__n_components": 60}
    assert search.best_score_ > 0.7

    holed = np.where(np.random.default_rng(0).random(X.shape) < 0.05, np.nan, X)
    pipeline = make_pipeline(RBMImputer(n_iter=5, random_state=0), RBMClassifier(random_state=0))
    assert cross_val_score(pipeline, holed, y, cv=2, n_jobs=2).min() > 0.75


@pytest.mark.parametrize("objective", ["generative", "discriminative", "hybrid"])
@pytest.mark.parametrize("backend", rbm.backends())
def test_each_objective_classifies_on_each_backend(digits, objective, backend):
    X, y = digits
    model = RBMClassifier(50, objective=objective, backend=backend, n_iter=60, random_state=0).fit(X, y)
    assert model.score(X, y) > 0.8
    assert model.settings_["objective"] == objective


@pytest.mark.parametrize("form", [np.array, sparse.csr_array, pd.DataFrame])
@pytest.mark.parametrize(("given", "wanted"), [("f4", "f4"), ("f8", "f8"), ("i8", "f8"), ("u1", "f4"), ("?", "f4")])
def test_results_keep_the_float_type_of_the_input(digits, form, given, wanted):
    X = form(digits[0].astype(given))
    model, classifier = RBM(4, n_iter=1).fit(X), RBMClassifier(4, n_iter=1).fit(X, digits[1])
    results = [model.transform(X), model.reconstruct(X), model.free_energy(X), classifier.transform(X)]
    assert [np.asarray(result).dtype for result in results] == [wanted] * 4


def test_a_score_far_outside_0_to_1_is_refused_by_its_cell(digits):
    with pytest.raises(ValueError, match="row 1, column 2 is 100, but the model takes values from 0 to 1"):
        RBM(4, n_iter=1).fit(digits[0]).score_samples([np.arange(64) * 100])
