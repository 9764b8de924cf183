"""Frames of pandas, polars and pyarrow, and their files."""

import datetime
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from rbm import RBM, RBMClassifier, RBMImputer, RBMRegressor

QUICK = {"n_components": 8, "n_iter": 10, "random_state": 0}


@pytest.fixture
def orders():
    random, rows = np.random.default_rng(0), 200
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(0, 900, rows), "D")
    placed = days + pd.to_timedelta(random.integers(0, 86_400, rows), "s")
    return pd.DataFrame(
        {
            "price": random.lognormal(3, 1, rows).round(2),
            "weight": random.random(rows).astype("f4"),
            "items": pd.array(random.integers(1, 9, rows), "Int16"),
            "serial": pd.array(random.integers(0, 1000, rows) * 2 + 10**14 + 1, "Int64"),
            "gift": pd.array(random.random(rows) < 0.3, "boolean"),
            "size": pd.Categorical(random.choice(["S", "M", "L"], rows), ["S", "M", "L"], ordered=True),
            "zone": pd.Categorical(random.choice(["007", "12", "3"], rows)),
            "town": random.choice(["Bern", "Köln", "NA"], rows),
            "day": days.date,
            "placed": placed.tz_localize("UTC").tz_convert("Asia/Tokyo").as_unit("us"),
            "wait": pd.to_timedelta(random.integers(1, 500, rows), "min").as_unit("us"),
        }
    )


@pytest.fixture
def holed(orders):
    return orders.mask(np.random.default_rng(1).random(orders.shape) < 0.1)


def as_arrow(frame):
    return pa.Table.from_pandas(frame, preserve_index=False)


LIBRARIES = pytest.mark.parametrize("form", [pd.DataFrame, pl.from_pandas, as_arrow], ids=["pandas", "polars", "arrow"])


def types_of(frame):
    return list(frame.schema.types if isinstance(frame, pa.Table) else frame.dtypes)


def as_pandas(frame):
    return frame if isinstance(frame, pd.DataFrame) else frame.to_pandas()


@LIBRARIES
def test_samples_have_the_training_frames_library_types_and_values(orders, form):
    frame = form(orders)
    model = pickle.loads(pickle.dumps(RBM(**QUICK).fit(frame)))
    day = datetime.date(2025, 3, 1)
    drawn = model.sample(100, given={"price": (10, 20), "day": (day, None)}, n_steps=10)
    assert type(drawn) is type(frame)
    assert types_of(drawn) == types_of(frame) == types_of(model.gibbs(frame))
    drawn = as_pandas(drawn)
    assert drawn.price.between(10, 20).all()
    assert (pd.to_datetime(drawn.day) >= pd.Timestamp(day)).all()
    assert (drawn.serial % 2 == 1).all()
    assert set(drawn.zone) == set(orders.zone)
    for name in ("serial", "placed", "wait", "weight"):
        assert drawn[name].between(orders[name].min(), orders[name].max()).all()
        assert drawn[name].nunique() > 30


@LIBRARIES
def test_every_library_goes_by_name_and_gives_the_same_model(orders, form):
    X, y = orders.drop(columns="gift"), orders.gift
    wanted = RBMClassifier(**QUICK).fit(X, y).predict_proba(X)
    found = RBMClassifier(**QUICK).fit(form(X), y).predict_proba(form(orders[orders.columns[::-1]]))
    np.testing.assert_array_equal(found, wanted)


@LIBRARIES
def test_filling_keeps_the_library_the_types_and_the_other_cells(holed, form):
    frame = form(holed)
    filled = RBMImputer(**QUICK).fit_transform(frame)
    assert type(filled) is type(frame)
    assert types_of(filled) == types_of(frame)
    before, after = as_pandas(frame), as_pandas(filled)
    assert not after.isna().any(axis=None)
    for name in before:
        known = before[name].notna()
        assert after[name][known].tolist() == before[name][known].tolist()


def test_integer_categories_stay_integers_and_free_text_is_left_out_with_a_warning():
    frame = pd.DataFrame({"code": pd.Categorical([30, 4, 100] * 20), "note": [f"note {row}" for row in range(60)]})
    with pytest.warns(UserWarning, match="column `note` is free text"):
        model = RBM(**QUICK).fit(frame)
    drawn = model.sample(20, n_steps=5)
    assert drawn.code.dtype == frame.code.dtype
    assert drawn.note.isna().all()
    np.testing.assert_array_equal(model.transform(frame), model.transform(frame.assign(note="other")))


@pytest.mark.parametrize("ending", ["parquet", "arrow", "xlsx"])
def test_the_command_fills_and_samples_files_in_their_own_types(holed, ending, command, tmp_path):
    table = holed.drop(columns=["town", *(["wait", "placed", "zone"] if ending == "xlsx" else [])])
    table = table.assign(name=[f"=row {row}" for row in range(len(table))])
    write, read = {
        "parquet": (lambda path: table.to_parquet(path, compression="zstd"), pd.read_parquet),
        "arrow": (table.to_feather, pd.read_feather),
        "xlsx": (lambda path: table.assign(name=table.name.str[1:]).to_excel(path, index=False), pd.read_excel),
    }[ending]
    write(tmp_path / f"in.{ending}")
    for line in (
        f"train in.{ending} --epochs 5 -o m",
        f"impute m in.{ending} -o out.{ending}",
        "sample m -o new.parquet",
    ):
        done = command(*line.split())
        assert done.returncode == 0, done.stderr
    before, after = read(tmp_path / f"in.{ending}"), read(tmp_path / f"out.{ending}")
    assert not after.isna().any(axis=None)
    for name in before:
        known = before[name].notna()
        assert after[name][known].tolist() == before[name][known].tolist()
    if ending != "xlsx":
        assert after.dtypes.drop("size").equals(before.dtypes.drop("size"))
        assert after["size"].dtype == before["size"].dtype if ending == "arrow" else not after["size"].cat.ordered
        # Parquet keeps neither the order of categories nor the width of their strings.
        found, wanted = pq.read_schema(tmp_path / "new.parquet").types, as_arrow(table).schema.types[:-1]
        assert [str(kind).partition("<")[0] for kind in found] == [str(kind).partition("<")[0] for kind in wanted]


def test_the_index_of_a_filtered_frame_is_no_feature(penguins, command, tmp_path):
    penguins.dropna().sample(100, random_state=0).to_parquet(tmp_path / "in.parquet")
    assert command("train", "in.parquet", "--epochs", 1, "-o", "m").returncode == 0
    assert list(RBM.load(tmp_path / "m").feature_names_in_) == list(penguins)


def test_the_regressor_gives_means_quantiles_and_samples_and_survives_a_file(tmp_path):
    random = np.random.default_rng(0)
    X = random.random((900, 2))
    y = 1e9 + 100 * X[:, 0] + random.normal(0, 5, 900)
    model = RBMRegressor(16, n_iter=60, validation=200, random_state=0).fit(X[:600], y[:600])
    assert model.score(X[600:], y[600:]) > 0.95
    low, high = model.predict_quantiles(X[600:], [0.1, 0.9]).T
    assert np.mean((low <= y[600:]) & (y[600:] <= high)) == pytest.approx(0.8, abs=0.08)
    features, labels = model.sample(50, y=(1e9 + 80, None))
    assert labels.min() >= 1e9 + 80
    assert features[:, 0].mean() > 0.7
    model.save(tmp_path / "m")
    np.testing.assert_array_equal(RBMRegressor.load(tmp_path / "m").predict(X), model.predict(X))
    with pytest.raises(ValueError, match="RBMRegressor"):
        RBMClassifier.load(tmp_path / "m")


def test_weights_of_rows_and_of_classes_set_the_shares():
    X, y = np.random.default_rng(0).integers(2, size=(600, 3)), np.arange(600) % 10 == 0

    def share(rows=slice(None), sample_weight=None, **options):
        model = RBMClassifier(4, n_iter=40, random_state=0, **options).fit(X[rows], y[rows], sample_weight)
        return model.predict_proba(X)[:, 1].mean()

    weights = np.where(y, 3, 1)
    assert share(np.arange(600).repeat(weights)) == pytest.approx(0.25, abs=0.03)
    assert share(sample_weight=weights) == pytest.approx(0.25, abs=0.03)
    assert share(class_weight="balanced") == pytest.approx(0.5, abs=0.03)
    assert share(sample_weight=weights, class_weight={True: 9}) == pytest.approx(0.75, abs=0.03)
