"""What the Recorder writes, held against what PyTorch worked out."""

import json
import subprocess
import sys

import numpy as np
import pytest
import qsim
import torch
from torch.utils import data


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    torch.manual_seed(0)


def read(path="log/0.qlog"):
    """Return a recording's header, and its rows with a field for each column."""
    with open(path, "rb") as file:
        _, header, rest = file.readline(), json.loads(file.readline()), file.read()
    fields = [(name, "f8" if k < header["wide"] else header["dtype"]) for k, name in enumerate(header["columns"])]
    if "groups" in header:
        fields += [("groups", [(name, "f8") for name in header["group_settings"]], (header["groups"],))]
    return header, np.frombuffer(rest, fields)


def parameter(value=1.0):
    return torch.nn.Parameter(torch.tensor(value))


@pytest.mark.parametrize("way", ["plain", "unscaled first", "clipped", "no optimiser given", "another's scaler"])
def test_a_scalers_factor_is_taken_off(way):
    model = torch.nn.ParameterDict({"w": parameter()})
    opt = torch.optim.SGD(model.parameters(), lr=0.1)
    stale = torch.amp.GradScaler("cpu", init_scale=8)
    stale.scale(torch.ones(1))
    scaler = torch.amp.GradScaler("cpu", growth_interval=2, enabled=way != "another's scaler")
    with qsim.Recorder("log", "sgd" if way == "no optimiser given" else opt) as log:
        for _ in range(6):
            opt.zero_grad()
            scaler.scale(1.5 * model.w**2).backward()
            if way == "unscaled first":
                scaler.unscale_(opt)
            log.record(model)
            if way == "clipped":
                scaler.unscale_(opt)
                torch.nn.utils.clip_grad_norm_(model.parameters(), 0.1)
            scaler.step(opt)
            scaler.update()
    _, rows = read()
    assert len(rows) == 6 and np.allclose(rows["grad_w"], 3 * rows["w"])


@pytest.mark.parametrize("late", [False, True])
def test_nesterovs_momentum_stays_out_of_the_gradient(late):
    w = parameter()
    opt = torch.optim.SGD([w], lr=0.1, momentum=0.9, nesterov=True, foreach=True)
    true = []
    with qsim.Recorder("log", opt) as log:
        for _ in range(4):
            opt.zero_grad(set_to_none=False)
            (w**2).backward()
            true.append(2 * w.item())
            for act in (lambda: log.record(w), opt.step)[:: -1 if late else 1]:
                act()
    assert read()[1]["grad_x"].tolist() == true


def test_all_that_the_optimiser_holds_is_recorded_with_its_groups_settings():
    model, outside = torch.nn.ParameterDict({"w": parameter(), "unused": parameter()}), parameter(2.0)
    groups = [{"params": model.parameters()}, {"params": [outside], "lr": 0.5, "maximize": True}]
    opt = torch.optim.SGD(groups, lr=0.1)
    with qsim.Recorder("log", opt) as log:
        for momentum in (0.5, 0.7):
            opt.param_groups[1]["momentum"] = momentum
            opt.zero_grad()
            (model.w**2 - outside**2).backward()
            log.record(model)
    header, rows = read()
    assert rows[["grad_w", "grad_unused", "extra0", "grad_extra0"]][0].tolist() == (2, 0, 2, 4)
    assert header["group_of"] == [0, 0, 1] and "maximize" not in header["settings"]
    assert rows["groups"][["step_size", "momentum"]].tolist() == [[(0.1, 0), (0.5, 0.5)], [(0.1, 0), (0.5, 0.7)]]


def test_a_complex_weight_has_two_parts():
    w = parameter(1 + 2j)
    (w.abs() ** 2).backward()
    with qsim.Recorder("log", torch.optim.SGD([w], lr=0.1)) as log:
        log.record(w)
    assert read()[1][["x[0]", "x[1]", "grad_x[0]", "grad_x[1]"]][0].tolist() == pytest.approx((1, 2, 2, 4))


def test_a_gradient_of_another_dtype_keeps_its_place():
    model = torch.nn.ParameterDict({"w": parameter()})
    model.w.grad_dtype = None
    with qsim.Recorder("log") as log:
        for value in (1.0, 2.0):
            model.w.data, model.w.grad = torch.tensor(value), torch.tensor(-value, dtype=torch.float64)
            log.record(model)
    assert read()[1].tolist() == [(0, 1, -1), (1, 2, -2)]


@pytest.mark.parametrize(
    "given, name",
    [
        (lambda model: model.parameters(), "x.1[0]"),
        (lambda model: model.named_parameters(), "bias[0]"),
        (lambda model: torch.compile(model, backend="eager"), "bias[0]"),
    ],
)
def test_a_model_comes_in_many_forms(given, name):
    model = torch.nn.Linear(1, 1)
    model(torch.ones(1)).backward()
    with qsim.Recorder("log", torch.optim.SGD(model.parameters(), lr=0.1)) as log:
        for _ in range(2):
            log.record(given(model))
    assert read()[1][[name, "grad_" + name]].tolist() == 2 * [(model.bias.item(), 1)]


def settings(optimizer="sgd", **keys):
    with qsim.Recorder("log", optimizer, **keys) as log:
        log.record(np.ones(1), np.ones(1))
    return read()[0]["settings"]


@pytest.mark.parametrize(
    "kind, given, written",
    [
        ("AdamW", {"amsgrad": True}, {"optimizer": "adamw", "amsgrad": True}),
        ("RMSprop", {"alpha": 0.9, "momentum": 0.5}, {"optimizer": "rmsprop", "alpha": 0.9, "momentum": 0.5}),
        ("RMSprop", {"centered": True}, {"optimizer": None, "alpha": None}),
    ],
)
def test_an_optimisers_settings(kind, given, written):
    found = settings(getattr(torch.optim, kind)([parameter()], **given))
    assert {key: found.get(key) for key in written} == written


def test_lightnings_wrapper_is_seen_through():
    wrapper = pytest.importorskip("pytorch_lightning.core.optimizer").LightningOptimizer
    assert settings(wrapper(torch.optim.SGD([parameter()], momentum=0.5)))["momentum"] == 0.5


@pytest.mark.parametrize(
    "how, written",
    [
        ({"shuffle": True}, {"epoch_length": 12.5, "drop_last": False}),
        ({"drop_last": True}, {"epoch_length": 12.5, "drop_last": True}),
        ({"sampler": data.RandomSampler(range(100), replacement=True)}, {"epoch_length": 0}),
        ({"sampler": data.RandomSampler(range(100), num_samples=40)}, {}),
        ({"sampler": [3, 1, 2]}, {}),
    ],
)
def test_a_loader_tells_its_epochs(how, written):
    loader = data.DataLoader(range(100), batch_size=8, **how)
    assert settings(loader=loader, epoch_start=3) == written | {"optimizer": "sgd", "epoch_start": 3}


@pytest.mark.parametrize("ending", ["os.kill(os.getpid(), 9)", "os.fork() and os.wait()"])
def test_every_row_is_written_once(ending):
    script = "import os, qsim\nlog = qsim.Recorder('log')\nfor step in range(300): log.record(1.0, 2.0)\n"
    subprocess.run([sys.executable, "-c", script + ending], check=False)
    assert read()[1]["step"].tolist() == list(range(300))
