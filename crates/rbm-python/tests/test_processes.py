import io
import multiprocessing
import os
import re
import runpy
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from rbm import RBM, RBMClassifier

PACKAGE = Path(__file__).resolve().parents[1]


def test_the_command_and_the_package_share_their_model_file(penguins, penguins_file, command, tmp_path):
    command("train", penguins_file, "--label", "species", "--epochs", 20, "--seed", 3, "-o", "theirs")
    theirs = RBMClassifier.load(tmp_path / "theirs")
    ours = RBMClassifier(n_iter=20, random_state=3).fit(penguins.drop(columns="species"), penguins.species)
    np.testing.assert_array_equal(ours.components_, theirs.components_)
    assert (theirs.n_iter, theirs.random_state) == (20, 3)

    ours.save(tmp_path / "ours")
    printed = pd.read_csv(io.StringIO(command("predict", "ours", penguins_file, "--probabilities").stdout))
    assert list(printed) == list(ours.classes_)
    np.testing.assert_allclose(printed, theirs.predict_proba(penguins), atol=1e-5)


def test_files_that_cannot_serve_are_named(digits, tmp_path):
    model = RBM(3, n_iter=1).fit(digits[0])
    model.save(tmp_path / "model")
    (tmp_path / "cut").write_bytes((tmp_path / "model").read_bytes()[:-9])
    with pytest.raises(ValueError, match=r"cut: .*cut short"):
        RBM.load(tmp_path / "cut")
    with pytest.raises(ValueError, match="no classes"):
        RBMClassifier.load(tmp_path / "model")
    with pytest.raises(OSError, match="nowhere"):
        model.save(tmp_path / "nowhere/model")


def train_and_apply(model, X):
    return model.transform(X), RBM(**model.get_params()).fit_transform(X)


@pytest.mark.filterwarnings("ignore:.*multi-threaded:DeprecationWarning")
@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_a_worker_trains_after_its_parent_did(digits, method):
    X, context = digits[0], multiprocessing.get_context(method)
    model = RBM(300, n_iter=2, n_jobs=2, random_state=0).fit(X)
    wanted, (receiver, sender) = model.transform(X), context.Pipe(duplex=False)
    worker = context.Process(target=send_results, args=(sender, model, X), daemon=True)
    worker.start()
    sender.close()
    assert receiver.poll(120)
    assert all(np.array_equal(found, wanted) for found in receiver.recv())


def send_results(sender, model, X):
    sender.send(train_and_apply(model, X))


def test_threads_share_a_model_and_train_their_own(digits):
    model = RBM(300, n_iter=2, n_jobs=2, random_state=0).fit(digits[0])
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(train_and_apply, [model] * 8, [digits[0]] * 8))
    assert all(np.array_equal(found, results[0][0]) for pair in results for found in pair)


@pytest.mark.parametrize(
    "endless",
    [
        lambda model, X: model.set_params(n_iter=10**8).fit(X),
        lambda model, X: model.set_params(sampler="pcd", steps=10**9).fit(X),
        lambda model, X: model.set_params(sampler="cd", steps=10**9).partial_fit(X),
        lambda model, X: model.gibbs(X, 10**12),
        lambda model, X: model.sample(200, n_steps=10**12),
        lambda model, X: model.log_likelihood(X, n_steps=10**12),
    ],
)
def test_ctrl_c_ends_a_long_call_and_leaves_the_model(digits, endless):
    model = RBM(40, n_iter=1).fit(digits[0])
    before = model.transform(digits[0])
    # A job that a shell started in the background ignores the signal.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    # The thread can only run if the call has released the GIL.
    threading.Thread(target=lambda: (time.sleep(0.2), os.kill(os.getpid(), signal.SIGINT))).start()
    with pytest.raises(KeyboardInterrupt):
        endless(model, digits[0])
    np.testing.assert_array_equal(model.transform(digits[0]), before)


def test_the_example_runs(capsys):
    runpy.run_path(PACKAGE / "examples/digits.py")
    accuracies = re.findall(r"accuracy.*: (.*)", capsys.readouterr().out)
    assert [float(accuracy) > 0.93 for accuracy in accuracies] == [True, True]


def test_the_guide_runs(tmp_path, monkeypatch):
    (tmp_path / "datasets").symlink_to(PACKAGE.parents[1] / "datasets")
    monkeypatch.chdir(tmp_path)
    blocks, names = re.findall(r"```python\n(.*?)```", (PACKAGE.parents[1] / "docs/python.md").read_text(), re.S), {}
    for block in blocks:
        exec(block, names)
    assert not names["filled"].isna().any(axis=None)
