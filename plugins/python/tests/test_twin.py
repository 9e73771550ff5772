"""qsim.twin as its users meet it. Most tests use a noisy descent in NumPy, which trains in a millisecond."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest
import qsim
import torch
import twin_nets as nets
from qsim import twin_log

pytestmark = pytest.mark.filterwarnings("ignore::qsim.QsimWarning")
torch.set_num_threads(1)
RANGE = {"target": (-2, 2)}


@pytest.fixture(autouse=True)
def _in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def descent(unknown, hops, size=40):
    s = {"target": 1.0, "rate": 0.05, "scale": 1.0, "frozen": 0} | unknown
    weights = {"head": np.random.randn(size), "body": np.random.randn(size)}
    for hop in hops(set=weights.update, get=lambda: weights):
        for _ in range(3 * (hop.end - hop.start)):
            for name in ["head", "body"][: 2 - s["frozen"]]:
                weights[name] -= s["rate"] * s["scale"] * (weights[name] - s["target"] + np.random.randn(size))


def written(folder="log", size=40, last=8, **settings):
    os.mkdir(folder)

    def hops(set, get):
        for step in range(last + 1):
            if step:
                yield qsim.Hop(step - 1, step, step - 1, None)
            np.savez(f"{folder}/w{step}.npz", **get())

    np.random.seed(len(folder))
    descent(settings, hops, size)
    return f"{folder}/*.npz"


def holds(param, truth):
    return abs(param.value - truth) < 4 * param.se


def test_it_says_its_cost_and_jobs_change_nothing(caplog):
    log, calls = written(), []
    fit = qsim.twin(log, lambda u, hops: calls.append(u) or descent(u, hops), RANGE)
    assert holds(fit.params["target"], 1) and fit.params["target"].se < 0.05
    assert "needs about 42 trainings, each of 8 hops" in caplog.text and len(calls) < 1.3 * 42
    assert all(-2 <= u["target"] <= 2 for u in calls)
    assert "Where the twins landed" in fit.report.read_text()
    assert qsim.twin(log, descent, RANGE, jobs=2).params == fit.params


def test_an_exception_keeps_its_traceback_and_no_training_is_repeated():
    log, done, failing = written(), [], [7]

    def fragile(unknown, hops):
        if len(done) in failing:
            raise ZeroDivisionError("in the loop")
        descent(unknown, hops)
        done.append(unknown)

    with pytest.raises(ZeroDivisionError) as caught:
        qsim.twin(log, fragile, RANGE, out="fit")
    assert caught.traceback[-1].name == "fragile"
    failing[0] = 25  # among the twin's own logs
    with pytest.raises(ZeroDivisionError):
        qsim.twin(log, fragile, RANGE, out="fit")
    with pytest.raises(qsim.QsimError):  # another fit does not take these landings for its own
        qsim.twin(log, descent, RANGE, out="fit")
    failing.clear()
    fit = qsim.twin(log, fragile, RANGE, out="fit")
    assert f"It took {len(done)} trainings" in fit.estimator.note and holds(fit.params["target"], 1)
    assert not os.path.exists("fit/checkpoints")
    failing.append(len(done) + 1)
    with pytest.raises(qsim.QsimError, match="(?s)in fragile.*ZeroDivisionError: in the loop"):
        qsim.twin(log, fragile, RANGE, jobs=2)


def test_a_false_recipe_is_placed_in_its_layer():
    fit = qsim.twin(written(frozen=1), descent)
    assert [w.code for w in fit.warnings] == ["twin-differs"] and "most in body" in fit.estimator.answer


def test_unknowns_that_cannot_be_told_apart_are_withheld():
    fit = qsim.twin(written(), descent, RANGE | {"rate": (0.01, 0.1), "scale": (0.5, 2)})
    assert fit.params["rate"].value is None and fit.params["scale"].se is None and holds(fit.params["target"], 1)
    assert "cannot tell rate and scale apart" in fit.warnings[0].text


def test_a_losss_scale_does_not_show_under_adam():
    loop = nets.classifier("mlp", "adamw")
    fit = qsim.twin(nets.write("log", loop, {}, 1), loop, {"scale": (0.5, 2), "aux": (0, 1)}, hops=6)
    assert fit.params["scale"].value is None and holds(fit.params["aux"], 0.3)
    assert [w.code for w in fit.warnings] == ["unknowns-alike"]


def test_pairs_of_files_are_hops_that_do_not_follow_on():
    server, pairs, seen = {"head": np.ones(40) * 3, "body": np.linspace(-2, 2, 40)}, [], set()
    np.savez("server.npz", **server)
    np.random.seed(0)
    for k in range(6):

        def hops(set, get, k=k):
            set({name: array.copy() for name, array in server.items()})
            yield qsim.Hop(0, 1, 0, None)
            np.savez(f"client{k}.npz", **get())

        descent({}, hops)
        pairs.append(("server.npz", f"client{k}.npz"))

    def client(unknown, hops):
        descent(unknown, lambda **both: (seen.add((h.index, h.file.stem)) or h for h in hops(**both)))

    assert holds(qsim.twin(pairs, client, RANGE).params["target"], 1)
    assert seen == {(k, f"client{k}") for k in range(6)}


def save_lightning(model, stem):
    state = {f"net.{name}": tensor for name, tensor in model.state_dict().items()}
    epoch = int(stem.name.split("-")[1]) - 1
    torch.save({"epoch": epoch, "state_dict": state}, stem.with_name(f"epoch={epoch}-step={8 * epoch + 8}.ckpt"))
    torch.save({"state_dict": state}, stem.with_name("last.ckpt"))


def save_bfloat16(model, stem):
    header, body = {"__metadata__": {"format": "pt"}}, b""
    for name, tensor in model.state_dict().items():
        data = tensor.bfloat16().view(torch.int16).numpy().tobytes()
        header[name] = {"dtype": "BF16", "shape": tensor.shape, "data_offsets": [len(body), len(body) + len(data)]}
        body += data
    text = json.dumps(header).encode()
    stem.mkdir()
    (stem / "model.safetensors").write_bytes(len(text).to_bytes(8, "little") + text + body)


@pytest.mark.parametrize("save", [save_lightning, save_bfloat16])
def test_checkpoints_that_begin_after_the_first_epoch_pass_without_their_buffers(save):
    loop = nets.classifier("deep", "adamw")
    fit = qsim.twin(nets.write("log", loop, {}, 1, first=1, last=5, save=save), loop)
    assert not fit.warnings and "0.1.weight[0]" in fit.coordinates and "running" not in str(fit.coordinates)


def test_names_give_the_steps():
    def steps(*names):
        return [c.step for c in twin_log.find(names)]

    assert steps("v2/resnet18_10.pt", "v2/resnet18_9.pt") == [9, 10]
    assert steps("checkpoint-500/model.safetensors", "checkpoint-1000/model.safetensors") == [500, 1000]
    assert [(c.run, c.step) for c in twin_log.find([("a1", "a3"), ("a3", "a4"), ("s", "c")])][2:] == [
        (0, 4),
        (1, 0),
        (1, 1),
    ]
    with pytest.raises(qsim.QsimError, match="give pairs"):
        steps("a/1.pt", "a/2.pt", "b/1.pt")


def test_mistakes_are_named():
    log = written()
    for message, arguments in {
        "at least two": ("nothing/*.pt", descent),
        "needs a range": (log, descent, {"target": 0.5}),
        "without calling hops": (log, lambda *_: None),
        "to its end": (log, lambda _, hops: next(hops(set=len, get=lambda: {"head": np.zeros(40)}))),
        "none of the model's": (log, lambda _, hops: hops(torch.nn.Linear(2, 2))),
        "of the shape": (log, lambda u, hops: descent(u, hops, 41)),
        "stopped being finite at {rate": (log, descent, {"rate": (1e200, 1e201)}),
    }.items():
        with pytest.raises(qsim.QsimError, match=message), np.errstate(all="ignore"):
            qsim.twin(*arguments)


def test_qsims_memory_does_not_grow_with_the_weights():
    script = """
import resource, sys, numpy as np, qsim
def train(unknown, hops):
    w = {"w": np.zeros(int(sys.argv[1]), "f4")}
    for hop in hops(set=w.update, get=lambda: w):
        w["w"] += np.random.rand()
for k in range(7):
    np.savez(f"{k}.npz", w=np.full(int(sys.argv[1]), k / 2, "f4"))
qsim.twin("*.npz", train)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""
    few, many = (int(subprocess.check_output([sys.executable, "-c", script, n])) for n in ("10000", "1000000"))
    print(few, many)
    assert many < 1.5 * few
