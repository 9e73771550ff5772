"""Tests of the installed package qsim, with real PyTorch and optax. cmd/qsim's tests build it and run these."""

import json
import os
import signal
import subprocess
import sys
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import qsim

RNG = np.random.default_rng(25)
X = RNG.normal(size=(400, 2)).astype(np.float32)
Y = (X @ [1.0, -2.0] + 0.3 * RNG.normal(size=400)).astype(np.float32)
BEST = np.linalg.lstsq(X, Y, rcond=None)[0]


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def assert_found(fit):
    (lowest,) = fit.minima
    assert np.all(abs(lowest.at - BEST) < 4 * np.array(lowest.at_se)) and max(lowest.at_se) < 0.02
    misses = abs(lowest.curvatures - np.linalg.eigvalsh(2 * X.T @ X / len(X)))
    assert np.all(misses < 4 * np.array(lowest.curvatures_se)) and max(lowest.curvatures_se) < 0.1
    assert [w.text for w in fit.warnings] == []


@pytest.mark.parametrize(
    "kind, settings",
    [
        ("SGD", {"momentum": 0.8, "nesterov": True, "weight_decay": 0.1}),
        ("AdamW", {}),
        ("RMSprop", {}),
        ("SGD", {"maximize": True}),
    ],
)
def test_pytorch(kind, settings):
    import torch

    torch.manual_seed(1)
    for run in range(12):
        model = torch.nn.Linear(2, 1, bias=False)
        torch.nn.init.normal_(model.weight, std=2)
        opt = getattr(torch.optim, kind)(model.parameters(), lr=0.05, **settings)
        schedule = torch.optim.lr_scheduler.ExponentialLR(opt, 0.99)
        with qsim.Recorder(f"log/run-{run}", optimizer=opt) as log:
            for batch in torch.randint(len(X), (100, 16)):
                opt.zero_grad()
                loss = ((model(torch.tensor(X)[batch])[:, 0] - torch.tensor(Y)[batch]) ** 2).mean()
                (-loss if "maximize" in settings else loss).backward()
                log.record(model)
                opt.step()
                schedule.step()
    fit = qsim.fit("log/*")
    assert fit.coordinates == ["weight[0][0]", "weight[0][1]"]
    assert_found(fit)


@pytest.mark.parametrize("kind", ["SGD", "Adam"])
def test_a_record_after_the_step_is_named_and_mended(kind):
    import torch

    torch.manual_seed(2)
    for run in range(12):
        model = torch.nn.Linear(2, 1, bias=False)
        torch.nn.init.normal_(model.weight, std=2)
        opt = getattr(torch.optim, kind)(model.parameters(), lr=0.05)
        with qsim.Recorder(f"log/run-{run}", optimizer=opt) as log:
            for batch in torch.randint(len(X), (100, 16)):
                opt.zero_grad()
                ((model(torch.tensor(X)[batch])[:, 0] - torch.tensor(Y)[batch]) ** 2).mean().backward()
                opt.step()
                log.record(model)
    with pytest.warns(qsim.QsimWarning) as caught:
        (lowest,) = qsim.fit("log/*").minima
    assert [w.message.code for w in caught] == ["late-rows"]
    assert np.all(abs(lowest.at - BEST) < 4 * np.array(lowest.at_se))


@pytest.mark.parametrize("with_gradients", [False, True])
def test_optax(with_gradients):
    import jax
    import optax

    slope = jax.jit(jax.grad(lambda p, x, y: ((x[:, 0] * p["b"]["w"] + x[:, 1] * p["a"] - y) ** 2).mean()))
    opt, rng = optax.sgd(0.02, momentum=0.7), np.random.default_rng(1)
    for run in range(12):
        params = {"b": {"w": jax.numpy.float32(2 * rng.normal())}, "a": jax.numpy.float32(2 * rng.normal())}
        state = opt.init(params)
        with qsim.Recorder(f"log/run-{run}", step_size=0.02, momentum=0.7) as log:
            for batch in rng.integers(len(X), size=(100, 16)):
                gradients = slope(params, X[batch], Y[batch])
                log.record(params, gradients if with_gradients else None)
                updates, state = opt.update(gradients, state)
                params = optax.apply_updates(params, updates)
    assert_found(qsim.fit("log"))


def descend(runs=30, steps=40):
    rng = np.random.default_rng(2)
    path = [2 * rng.normal(size=(runs, 2))]
    for batch in rng.integers(len(X), size=(steps, runs, 16)):
        misses = np.einsum("rbi,ri->rb", X[batch], path[-1]) - Y[batch]
        path.append(path[-1] - 0.05 * 2 * np.einsum("rb,rbi->ri", misses, X[batch]) / 16)
    return np.stack(path, axis=1)


def test_an_array_a_frame_and_the_command_agree():
    log = descend()
    fit = qsim.fit(log, step_size=0.05)
    assert_found(fit)
    index = pd.MultiIndex.from_product(map(range, log.shape[:2]), names=["run", "step"])
    assert qsim.fit(pd.DataFrame(log.reshape(-1, 2), index, ["a", "b"]), step_size=0.05).minima == fit.minima
    point = json.loads(subprocess.check_output([sys.executable, "-m", "qsim", "eval", fit.dir, "--at=1,-1", "--json"]))
    assert fit.cost([1, -1]) == point["J"] and fit.gradient([[1, -1]]).tolist() == [point["grad"]]
    assert fit.cost(np.zeros((3, 4, 2))).shape == (3, 4)
    with pytest.warns(qsim.QsimWarning, match="do not support"):
        fit.cost([100, 100])
    assert qsim.compare(fit, qsim.load(fit.dir)).verdict == "same"
    assert "one minimum, at (1.0" in str(qsim.load(fit.dir))
    assert "The cost behind log.npy" in fit._repr_html_()


def test_a_known_form():
    table = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "y": Y})
    cost = "mean(d, (x[0] * .a + x[1] * .b - .y)^2) + l2 * dot(x, x)"
    fit = qsim.fit(descend(), step_size=0.05, cost=cost, unknown={"l2": 0.1}, data={"d": table})
    l2 = fit.params["l2"]
    shown = str(fit).split("\n  l2 ")[1].split()
    assert abs(float(shown[0]) - l2.value) < l2.se / 2 and float(shown[2]) == pytest.approx(l2.se, rel=0.2)
    assert abs(l2.value) < 4 * l2.se < 0.05


def test_each_group_is_fitted_by_itself():
    log = descend()
    log[20:] += 1
    index = pd.MultiIndex.from_product(map(range, log.shape[:2]), names=["run", "step"])
    frame = pd.DataFrame(log.reshape(-1, 2), index, ["a", "b"]).assign(site=np.repeat(list("xyz"), log[:10, :, 0].size))
    found = qsim.fit(frame, step_size=0.05, by="site").result
    x, z = (found.groups[site].minima[0] for site in "xz")
    assert found.groups_differ and abs(z.at[0] - x.at[0] - 1) < 4 * np.hypot(x.at_se[0], z.at_se[0])


def test_errors_and_warnings_are_pythons():
    with pytest.raises(qsim.QsimError, match="is needed to read gradients") as error:
        qsim.fit(descend())
    assert (error.value.key, error.value.status) == ("learner.step_size", 2)
    with pytest.warns(qsim.QsimWarning) as caught:
        qsim.fit(descend(runs=2), step_size=0.05)
    assert "narrow-log" in [w.message.code for w in caught]
    with pytest.raises(ValueError, match="step_size"):
        qsim.Recorder("log").record(np.zeros(2))


def test_a_scenario():
    run = qsim.run("double-well", set={"seed": 2, "sampler.sgld.chains": 300})
    assert run.result.seed == 2 and run.samples["sgld"].shape == (300, 1)
    with warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)
        posterior = run.to_arviz("sgld").posterior
    assert np.array_equal(posterior[run.coordinates[0]][:, -1], run.samples["sgld"][:, 0])


TRAINER = """
import numpy as np, os, qsim
rng = np.random.default_rng(3)
for run in range(20):
    log, x = qsim.Recorder(f"log/{run}", step_size=0.1), rng.normal(size=2)
    for step in range(50):
        log.record(x)
        x = x - 0.1 * (x - 1 + 0.1 * rng.normal(size=2))
os.kill(os.getpid(), 9)
"""


def test_a_killed_trainer_leaves_its_log_and_can_be_followed():
    with subprocess.Popen([sys.executable, "-c", TRAINER]) as trainer:
        live = qsim.fit("log/*", follow=True, idle=5)
    with open("log/19/0.qlog", "ab") as log:
        log.write(b"half a row")
    fit = qsim.fit("log/*")
    assert trainer.returncode == -9 and live.estimator.rows == fit.estimator.rows == 20 * 49
    assert live.minima == fit.minima and np.allclose(fit.minima[0].at, 1, atol=0.02)


def test_ctrl_c_reaches_the_run():
    script = "import qsim; qsim.run('double-well', out='long', set={'sampler.sgld.steps': 10**9})"
    with subprocess.Popen([sys.executable, "-c", script], stderr=subprocess.PIPE, text=True) as caller:
        while not os.path.exists("long/logs/sampler-sgld.log"):
            time.sleep(0.05)
        caller.send_signal(signal.SIGINT)
        assert "qsim resume long" in caller.communicate()[1]


@pytest.mark.parametrize("library", ["pyarrow", "polars"])
def test_a_table_keeps_its_names(library):
    log = descend()
    run, step = np.indices(log.shape[:2]).reshape(2, -1)
    columns = {"run": run, "step": step, "a": log[..., 0].ravel(), "b": log[..., 1].ravel()}
    module = pytest.importorskip(library)
    fit = qsim.fit(module.table(columns) if library == "pyarrow" else module.DataFrame(columns), step_size=0.05)
    assert fit.coordinates == ["a", "b"]
    assert_found(fit)


@pytest.mark.parametrize("name", ["model_{}.pt", "checkpoints/epoch=0-step={}.ckpt"])
def test_pytorchs_checkpoints(name):
    import torch

    for run, path in enumerate(descend(runs=12)):
        for step, point in enumerate(path):
            file = Path(f"log/seed-{run}", name.format(step))
            file.parent.mkdir(parents=True, exist_ok=True)
            weights = {"w": torch.tensor(point), "bn.num_batches_tracked": torch.tensor(step)}
            torch.save(weights if name.endswith(".pt") else {"state_dict": weights, "epoch": 0}, file)
    assert qsim.fit("log", step_size=0.05).minima == qsim.fit(descend(runs=12), step_size=0.05).minima


def test_a_large_array_can_be_resumed_after_ctrl_c():
    script = "import numpy as np, qsim; x = np.random.default_rng(1).normal(size=(2100, 1000, 2))\n"
    script += "qsim.fit(x, step_size=1.0, model='quadratic', out='long')"
    with subprocess.Popen([sys.executable, "-c", script], stderr=subprocess.PIPE, text=True) as caller:
        while not os.path.exists("long/scenario.toml"):
            time.sleep(0.01)
        caller.send_signal(signal.SIGINT)
        assert "qsim resume long" in caller.communicate()[1]
    subprocess.run([sys.executable, "-m", "qsim", "resume", "long"], check=True)
    assert np.allclose(qsim.load("long").minima[0].at, 0, atol=0.01)


def train(habit, run):
    """Record one run of least squares, with a habit that is sound."""
    import torch

    dtype = torch.bfloat16 if habit == "bfloat16" else torch.float32
    x, y = torch.tensor(X), torch.tensor(Y)
    model = torch.nn.ParameterDict({name: torch.nn.Parameter(2 * torch.randn((), dtype=dtype)) for name in "ab"})
    model["unused"] = torch.nn.Parameter(torch.randn(2, dtype=dtype))
    groups = [{"params": [model.a, model.unused]}, {"params": [model.b]}]
    if habit == "groups":
        groups[1] |= {"lr": 0.01, "momentum": 0.8, "weight_decay": 0.1}
    if "Adam" in habit:
        opt = torch.optim.Adam(groups, lr=0.05, amsgrad="amsgrad" in habit)
    else:
        opt = torch.optim.SGD(groups, lr=0.03, momentum=0.5)
    schedule = torch.optim.lr_scheduler.OneCycleLR(opt, 0.05, total_steps=120) if "cycle" in habit else None
    scaler = torch.amp.GradScaler(
        "cpu", init_scale=2.0**127 if "overflow" in habit else 65536, enabled="scaler" in habit
    )
    with qsim.Recorder(f"log/run-{run}", opt, epoch_length=0) as log:
        for step, batch in enumerate(torch.randint(len(X), (120, 16))):
            opt.zero_grad()
            scaler.scale(((x[batch, 0] * model.a + x[batch, 1] * model.b - y[batch]) ** 2).mean()).backward()
            if "resumed" not in habit or step >= 20:
                log.record(model)
            if "clipped" in habit:
                torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            scaler.step(opt)
            scaler.update()
            if schedule:
                schedule.step()


@pytest.mark.parametrize(
    "habit",
    ["one cycle", "Adam, one cycle", "groups", "Adam, resumed", "Adam, amsgrad", "bfloat16", "clipped", "Adam, clipped"]
    + ["scaler", "Adam, scaler with overflow"],
)
def test_sound_training_draws_no_warning(habit):
    import torch

    torch.manual_seed(4)
    for run in range(12):
        train(habit, run)
    fit = qsim.fit("log")
    assert [w.text for w in fit.warnings] == [] and fit.coordinates == ["a", "b"]
    (lowest,) = fit.minima
    assert np.all(abs(lowest.at - BEST) < 4 * np.array(lowest.at_se))
    assert lowest.curvatures == pytest.approx(np.linalg.eigvalsh(2 * X.T @ X / len(X)), rel=0.15)
