import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from rbm import RBM, RBMClassifier, RBMImputer

FORMS = {
    **{kind: lambda X, kind=kind: X.astype(kind) for kind in ["?", "u1", "i1", "i8", "f2", "f8", ">f4", "O"]},
    "fortran": np.asfortranarray,
    "strided": lambda X: np.repeat(X, 2, axis=1)[:, ::2],
    "lists": lambda X: X.tolist(),
    "frame": pd.DataFrame,
    "nullable": lambda X: pd.DataFrame(X).astype("Int64"),
    "sparse frame": lambda X: pd.DataFrame(X).astype(pd.SparseDtype(float, 0)),
    **{form.__name__: form for form in [sparse.csr_matrix, sparse.csc_array, sparse.coo_array, sparse.lil_matrix]},
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_a_table_gives_the_same_model(digits, form):
    X = digits[0]
    wanted, found = (RBM(9, n_iter=2, random_state=0).fit_transform(table) for table in (X, FORMS[form](X)))
    np.testing.assert_array_equal(found, wanted)


def test_floats_are_not_copied(digits):
    X = np.tile(digits[0], (50, 1))
    model = RBM(4, n_iter=1).fit(X[:100])
    tracemalloc.start()
    model.fit(X).free_energy(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 10


def test_a_mixed_frame_is_classified_by_the_names_of_its_columns(penguins):
    X, y = penguins.drop(columns="species"), penguins.species
    model = RBMClassifier(n_iter=150, random_state=0).fit(X, y)
    assert model.score(X, y) > 0.97
    shuffled = X[X.columns[::-1]].assign(when=pd.Timestamp(0))
    np.testing.assert_array_equal(model.predict_proba(shuffled), model.predict_proba(X))
    with pytest.raises(ValueError, match="needs a column `island`"):
        model.predict(X.drop(columns="island"))
    with pytest.warns(UserWarning, match="not seen in training"):
        model.predict(X[:2].assign(island="Atlantis"))
    rows, labels = model.sample(20, y="Gentoo", given={"sex": "male"}, n_steps=50)
    assert (list(rows), set(labels), set(rows.sex)) == (list(X), {"Gentoo"}, {"male"})


@pytest.mark.parametrize(
    "convert",
    [
        lambda frame: frame,
        lambda frame: frame.convert_dtypes(),
        lambda frame: frame.astype({"sex": "category", "year": "category", "bill_length_mm": "float32"}),
        lambda frame: frame.assign(sex=frame.sex.map({"male": True, "female": False})),
        lambda frame: frame.assign(sex=frame.sex.map({"male": True, "female": False}).astype("boolean")),
        lambda frame: frame.assign(sex=frame.sex.map({"male": 7, "female": 3}).astype("category")),
    ],
)
def test_filling_a_frame_keeps_its_cells_types_and_index(penguins, convert):
    frame = convert(penguins.set_axis(penguins.index[::-1] // 2))
    filled = RBMImputer(n_iter=30, random_state=0).fit_transform(frame)
    assert not filled.isna().any(axis=None)
    pd.testing.assert_frame_equal(filled.mask(frame.isna().to_numpy()), frame)
    assert filled.dtypes.equals(frame.dtypes)
    assert set(filled.sex) == set(frame.sex.dropna())


@pytest.mark.parametrize("gap", [None, np.nan])
def test_one_row_with_empty_columns_is_filled_in_kind(penguins, gap):
    row = pd.DataFrame([penguins.iloc[200].to_dict() | {"island": gap, "body_mass_g": gap}])
    filled = RBMImputer(n_iter=200, random_state=0).fit(penguins).transform(row).iloc[0]
    assert filled.island == "Biscoe"
    assert 4000 < filled.body_mass_g < 6000


@pytest.mark.parametrize("form", [np.array, sparse.csr_array, np.ma.masked_invalid])
def test_filling_an_array_keeps_every_digit(form):
    X = np.random.default_rng(0).normal(size=(300, 1)) + np.random.default_rng(1).normal(0, 0.1, (300, 3))
    holed = X.copy()
    holed[::5, 1] = np.nan
    filled = sparse.csr_array(RBMImputer(n_iter=300, random_state=0).fit_transform(form(holed))).toarray()
    np.testing.assert_array_equal(filled[~np.isnan(holed)], X[~np.isnan(holed)])
    assert np.abs(filled - X)[::5, 1].mean() < 0.35


@pytest.mark.parametrize(
    ("labels", "options", "classes"),
    [
        ([1, -1, 5, -1], {"unlabeled": -1}, [1, 5]),
        ([1, -1, 1, -1], {}, [-1, 1]),
        ([1.0, np.nan, 10.0, 2.0], {}, [1, 2, 10]),
        (["b", None, "a", np.nan], {}, ["a", "b"]),
        (pd.array(["b", None, "a", "a"], "string"), {}, ["a", "b"]),
        ([True, False, True, False], {}, [False, True]),
    ],
)
def test_labels_keep_their_type_and_may_be_absent(labels, options, classes, tmp_path):
    model = RBMClassifier(n_iter=3, **options).fit(np.eye(4), labels)
    model.save(tmp_path / "model")
    assert model.classes_.tolist() == classes == RBMClassifier.load(tmp_path / "model").classes_.tolist()
    assert ("beta" in model.settings_) == bool(options or pd.isna(np.array(labels, object)).any())


@pytest.mark.parametrize(
    ("options", "X", "cause"),
    [
        ({"n_components": 0}, np.eye(3), "n_components must be from 1"),
        ({"n_iter": -1}, np.eye(3), "n_iter: invalid value"),
        ({"sampler": "gibbs"}, np.eye(3), "sampler: unknown variant `gibbs`"),
        ({"learning_rate": np.nan}, np.eye(3), "learning_rate cannot be nan"),
        ({"momentum": 0.5, "optimizer": "adam"}, np.eye(3), "momentum needs the sgd optimizer"),
        ({"backend": "abacus"}, np.eye(3), "no backend `abacus`"),
        ({"learning_rate": 1e6, "units": "gaussian"}, np.eye(3), "diverged"),
        ({}, [[1, 2], [3, np.inf]], "row 2, column 2 is inf"),
        ({}, [[1, 2], [3, 1e300]], "too large for single precision"),
        ({}, pd.DataFrame({"a": [1j, 2, 3], "b": "word"}), "column `a` holds complex numbers"),
        ({}, pd.DataFrame({"id": [f"row {row}" for row in range(60)]}), "every column is free text"),
        ({}, pd.DataFrame(np.eye(2), columns=["a", "a"]), "two columns are named `a`"),
        ({}, pd.DataFrame({"a": []}), "0 sample"),
    ],
)
def test_bad_input_names_its_cause(options, X, cause):
    with pytest.raises(ValueError, match=cause):
        RBM(**options).fit(X)


def test_values_on_another_scale_are_refused_and_a_few_that_overshoot_are_not():
    X = np.random.default_rng(0).random((50, 20))
    model = RBM(5, n_iter=1).fit(X)
    with pytest.raises(ValueError, match="takes values from 0 to 1"):
        model.transform(X * 16)
    with pytest.warns(UserWarning, match="outside the range"):
        found = model.transform(X * 1.1)
    np.testing.assert_allclose(
        -np.log(1 / found - 1), 1.1 * X @ model.components_.T + model.intercept_hidden_, atol=1e-5
    )


def imputed(training, later, **options):
    numbers = {"x": np.arange(len(training)) / 7}
    model = RBMImputer(4, n_iter=3, random_state=0, **options).fit(pd.DataFrame({"w": training} | numbers))
    return model.transform(pd.DataFrame({"w": later, "x": 1.0})).w


@pytest.mark.parametrize(
    ("training", "later"),
    [
        ([False, False, True] * 20, [None, False, True]),
        (pd.Categorical([1, 5, 7] * 20), pd.array([None], "Int64")),
        (pd.Categorical([20240101, 20240105, 20240103] * 20), [np.nan, 20240101.0]),
        (["a", "b", "c"] * 20, pd.Categorical([None, "a"])),
        ([0.0, 1.0] * 30, pd.arrays.SparseArray([np.nan, 1.0])),
    ],
)
def test_a_filled_cell_is_a_value_that_training_saw(training, later):
    filled, seen = imputed(training, later).tolist()[0], list(training)
    assert filled in seen
    assert isinstance(filled, bool) == isinstance(seen[0], bool)


def test_equal_rows_get_their_own_draws_and_the_column_widens_to_hold_them():
    later = pd.array([None] * 200 + [3], "UInt8")
    assert set(imputed([0, 0, 0, 1, 3] * 12, later, sample_posterior=True)) == {0, 1, 3}
    filled = imputed([0, 0, 0, 1, 3] * 12, later, sample_posterior=True, units="gaussian")
    assert filled.nunique() > 3 and filled.min() < 0 and filled.iloc[-1] == 3


@pytest.mark.parametrize(
    "labels", [np.array(["1", "2", "10"]), pd.array([2**53 + 1, 2, None], "Int64"), pd.array([True, False, None])]
)
def test_classes_survive_a_file_and_the_estimator_fits_again(labels, tmp_path):
    y, wanted = pd.Series(labels), sorted(pd.Series(labels).dropna().tolist())
    RBMClassifier(n_iter=2).fit(np.eye(3), y).save(tmp_path / "model")
    loaded = RBMClassifier.load(tmp_path / "model")
    assert repr(loaded.classes_.tolist()) == repr(wanted)
    loaded.set_params(sampler="cd").fit(np.eye(3), [0, 1, 1])
    with pytest.raises(ValueError, match="drop its classes"):
        RBM.load(tmp_path / "model").partial_fit(np.eye(3))


def test_columns_are_never_confused():
    frame = pd.DataFrame(np.random.default_rng(0).random((60, 3)) < 0.5, columns=["1", "0", "x"])
    model = RBM(4, n_iter=3).fit(frame)
    assert model.sample(30, given={2: True, 1: False}, n_steps=3)[["x", "0"]].mean().tolist() == [1, 0]
    np.testing.assert_array_equal(model.transform(frame.join(frame.x.rename(0))), model.transform(frame))
    with pytest.raises(ValueError, match="not a string"):
        model.transform(frame.set_axis(["x", "0", 1], axis=1))
    with pytest.raises(ValueError, match="no column `9`"):
        model.sample(given={9: 1})
    with pytest.warns(UserWarning, match="not seen in training"):
        assert np.isnan(
            RBM(4, n_iter=1).fit(frame.assign(w=["a", "b", "c"] * 20)).score_samples(frame.assign(w="d"))
        ).all()


@pytest.mark.parametrize("form", [lambda rows: np.array(rows, object), list, pd.DataFrame, np.ma.array])
@pytest.mark.parametrize("gap", [pd.NA, pd.NaT, None])
def test_every_mark_of_a_missing_cell_is_nan(form, gap):
    marked, plain = ([[0.5, cell], [1.5, 2.0], [4.0, 3.5], [2.5, 1.0]] for cell in (gap, np.nan))
    found, wanted = (RBMImputer(3, n_iter=2, random_state=0).fit_transform(X) for X in (form(marked), plain))
    np.testing.assert_array_equal(np.asarray(found, float), wanted)


@pytest.mark.parametrize("draw", [False, True])
def test_a_column_with_no_value_stays_missing_and_a_file_remembers_it(draw, tmp_path):
    frame = pd.read_csv(Path(__file__).parent / "data/empty-column.csv")
    model = RBMImputer(n_iter=5, random_state=0).fit(frame)
    model.save(tmp_path / "model")
    for imputer in (model, RBMImputer.load(tmp_path / "model")):
        with pytest.warns(UserWarning, match="no value in column `lab`"):
            filled = imputer.set_params(sample_posterior=draw).transform(frame)
        pd.testing.assert_series_equal(filled.lab, frame.lab)
        assert filled.drop(columns="lab").notna().all(axis=None)


@pytest.mark.filterwarnings("ignore:.*not seen in training")
@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_an_empty_column_of_an_array_keeps_what_it_is_given_later(digits, form):
    X = digits[0].copy()
    X[:, 3] = X[::4, 20] = np.nan
    model = RBMImputer(8, n_iter=2, random_state=0).fit(form(X))
    X[0, 3] = 7
    with pytest.warns(UserWarning, match="no value in column 4"):
        filled = sparse.csr_array(model.transform(form(X))).toarray()
    np.testing.assert_array_equal(filled[:, 3], X[:, 3])
    assert set(np.delete(filled, 3, axis=1).flat) == {0, 1}


def test_intensities_beside_an_empty_column_are_filled_with_intensities():
    X = np.random.default_rng(0).random((200, 20)) ** 4
    X[:, 0] = X[::2, 1] = np.nan
    with pytest.warns(UserWarning, match="no value in column 1"):
        filled = RBMImputer(4, n_iter=2, random_state=0, sample_posterior=True).fit_transform(X)[:, 1]
    assert ((filled >= 0) & (filled <= 1)).all()


def test_samples_of_a_loaded_model_need_no_pandas(penguins, monkeypatch, tmp_path):
    models = []
    for frame in (penguins, penguins.select_dtypes("number")):
        RBM(4, n_iter=2).fit(frame).save(tmp_path / "m")
        models.append(RBM.load(tmp_path / "m"))
    frames = [model.sample(5, n_steps=3, random_state=0) for model in models]
    monkeypatch.setitem(sys.modules, "pandas", None)
    arrays = [model.sample(5, n_steps=3, random_state=0) for model in models]
    monkeypatch.undo()
    assert [array.dtype for array in arrays] == [object, np.float64]
    assert [array.tolist() for array in arrays] == [frame.to_numpy().tolist() for frame in frames]
