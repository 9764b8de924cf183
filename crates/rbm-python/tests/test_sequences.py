"""A list of strings is an alignment."""

import pickle

import numpy as np
import pandas as pd
import pytest

from rbm import RBM, RBMClassifier, RBMImputer

LETTERS = np.array(list("ACDEFGHIKLMNPQRSTVWY"))


@pytest.fixture(scope="module")
def family():
    """The first position is conserved, and the ninth follows the second."""
    codes = np.random.default_rng(0).integers(20, size=(600, 12))
    codes[:, 0], codes[:, 1] = 18, codes[:, 1] % 3
    codes[:, 8] = codes[:, 1] + 1
    return ["".join(row) for row in LETTERS[codes]]


@pytest.fixture(scope="module")
def model(family):
    named = {"wild/11-23": "m" + family[0]} | dict(enumerate(family[1:]))
    return pickle.loads(pickle.dumps(RBM(8, n_iter=60, random_state=0).fit(named)))


def test_mutations_and_contacts_are_those_of_the_command(model, family, command, tmp_path):
    assert model.positions_.tolist() == list(range(12, 24)) and 550 < model.n_effective_sequences_ <= 600
    found = pd.DataFrame(model.mutations(["W12A", "M11A"]))
    assert found.mutant.tolist() == ["W12A", "M11A"] and np.isnan(found.effect[1])
    energies = model.free_energy([family[0], "A" + family[0][1:]])
    assert found.effect[0] == pytest.approx(energies[0] - energies[1], abs=1e-3)
    assert model.mutations("W1A", reference=family[0]).effect[0] == found.effect[0]
    assert model.contacts()[0].tolist()[:2] == (13, 20)
    model.save(tmp_path / "m")
    for verb, ours in [("mutations", model.mutations()), ("contacts", model.contacts())]:
        assert command(verb, "m", "-o", "out.csv").returncode == 0
        pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "out.csv"), pd.DataFrame(ours), atol=1e-5)
    with pytest.raises(ValueError, match="the mutant H12A does not fit"):
        model.mutations(["H12A"])


def test_samples_are_strings_and_pictures_are_files(model, family, tmp_path):
    samples = model.sample(20, keep=[14], given={(22, 23): "YY"}, temperature=0.8, n_steps=20)
    assert {(len(sample), sample[2], sample[-2:]) for sample in samples} == {(12, family[0][2], "YY")}
    assert [len(row) for row in model.gibbs(np.array(family[:2]))] == [12, 12]
    for plot in (model.plot_logos, model.plot_contacts, model.plot_mutations):
        plot(tmp_path / "p.png")
        assert (tmp_path / "p.png").read_bytes().startswith(b"\x89PNG")
        (tmp_path / "p.png").unlink()


def test_every_estimator_takes_sequences(family):
    assert RBMImputer(4, n_iter=2).fit(family).transform(["X" + family[0][1:]]) == family[:1]
    labels = [sequence[1] for sequence in family]
    assert RBMClassifier(8, n_iter=30, random_state=0).fit(pd.Series(family), labels).score(family, labels) > 0.95
    for X, cause in [(["ACD", "AC"], "sequence 2 has 2 positions"), (["ACD", None], "sequence 2 is None")]:
        with pytest.raises(ValueError, match=cause):
            RBM().fit(X)


def test_exported_spins_have_the_models_free_energies(tmp_path):
    spins = np.random.default_rng(0).choice([-1.0, 1.0], (50, 6))
    model = RBM(3, n_iter=5, initial_scale=1.0, random_state=0).fit(spins)
    model.export(tmp_path / "spins.npz", spins=True)
    arrays = np.load(tmp_path / "spins.npz")
    inputs = spins @ arrays["weights"] + arrays["hidden_bias"]
    log_weights = spins @ arrays["visible_bias"] + np.log(np.cosh(inputs)).sum(axis=1)
    assert np.ptp(log_weights + model.free_energy(spins)) < 1e-4 < np.ptp(log_weights)
