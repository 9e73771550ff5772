"""Audits of sound loops, and of loops with one bug planted. QSIM_LONG_TESTS=1 runs the studies at full length."""

import contextlib
import copy
import itertools
import json
import os
import pickle
import random
import re
import subprocess
import sys

import numpy as np
import pytest
import qsim
import torch
import torch.nn.functional as F
from torch import nn

LONG = bool(os.environ.get("QSIM_LONG_TESTS"))
pytestmark = pytest.mark.filterwarnings("ignore::qsim.QsimWarning", "ignore:Detected call of `lr_scheduler")
torch.set_num_threads(1)


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


class Net(nn.Module):
    """A body, and two heads."""

    def __init__(self, kind="mlp"):
        super().__init__()
        if kind == "mlp":
            layers = [nn.Linear(20, 64), nn.ReLU(), nn.Linear(64, 32), nn.Tanh()]
        elif kind == "dropout":
            layers = [nn.Linear(20, 32), nn.BatchNorm1d(32), nn.ReLU(), nn.Dropout(0.3)]
        elif kind == "conv":
            layers = [nn.Unflatten(1, (1, 4, 5)), nn.Conv2d(1, 8, 3, padding=1), nn.BatchNorm2d(8), nn.ReLU()]
            layers += [nn.Dropout2d(0.2), nn.Conv2d(8, 8, 3), nn.BatchNorm2d(8), nn.GELU(), nn.Flatten()]
            layers += [nn.Dropout(0.2), nn.Linear(48, 32)]
        else:
            blocks = [nn.TransformerEncoderLayer(16, 2, 32, dropout=0.1, batch_first=True) for _ in range(2)]
            layers = [nn.Unflatten(1, (5, 4)), nn.Linear(4, 16), *blocks, nn.Flatten(), nn.Linear(80, 32)]
        self.body, self.head, self.side = nn.Sequential(*layers), nn.Linear(32, 5), nn.Linear(32, 1)

    def forward(self, x):
        hidden = self.body(x)
        return self.head(hidden), self.side(hidden)[:, 0]


def batches(n, size=64):
    """Each is drawn from the global stream, as a loader's shuffling and augmentation are."""
    for _ in range(n):
        x = torch.randn(size, 20)
        yield x, x[:, :5].argmax(1), x[:, 5] * x[:, 6]


def ce(model, batch):
    return F.cross_entropy(model(batch[0])[0], batch[1])


def aux(model, batch):
    return F.mse_loss(model(batch[0])[1].float(), batch[2])


def l2(model, _):
    return sum(tensor.square().sum() for name, tensor in model.named_parameters() if name.endswith("weight"))


TERMS, EXPECT = {"ce": ce, "aux": aux}, {"ce": 1, "aux": 0.3}


def loss(model, batch, step=0, weight=0.3, logits=lambda x: x, reduction="mean"):
    out, side = model(batch[0])
    return F.cross_entropy(logits(out), batch[1]) + weight * F.mse_loss(side.float(), batch[2], reduction=reduction)


def train(
    bug="",
    *,
    kind="mlp",
    seed=0,
    steps=20,
    loss=loss,
    optimizer=lambda p: torch.optim.AdamW(p, 3e-3),
    accumulate=1,
    autocast=None,
    dtype=torch.float32,
    wrap=lambda model: model,
    audited=True,
    terms=TERMS,
    **settings,
):
    """Run a loop with every usual part. Each bug is one wrong line of it."""
    torch.manual_seed(seed)
    net = Net(kind).to(dtype)
    opt = optimizer(net.parameters())
    if bug == "new head":
        net.head = nn.Linear(32, 5)
    model = wrap(net)
    scaler = torch.amp.GradScaler("cpu", init_scale=2.0**18, growth_interval=5, enabled=autocast == torch.float16)
    scheduler = torch.optim.lr_scheduler.ExponentialLR(opt, 0.9)
    rate, clip = opt.param_groups[0]["lr"], settings.get("clip_norm")
    settings = {"expect": EXPECT, "every": 1, "scaler": scaler, "schedule": lambda s: rate * 0.9 ** (s // 5)} | settings
    with qsim.Audit("audit", model, opt, terms, **settings) if audited else contextlib.nullcontext() as audit:
        for step in range(steps):
            if bug != "no zero_grad":
                opt.zero_grad()
            for x, *targets in batches(accumulate):
                batch = x.to(dtype), *targets
                if bug == "zero_grad in each batch":
                    opt.zero_grad()
                with torch.autocast("cpu", autocast, enabled=bool(autocast)):
                    value = loss(model, batch, step) / (1 if bug == "undivided" else accumulate)
                scaler.scale(value).backward()
                if audit:
                    audit.record(next(batches(1)) if bug == "other batch" else batch)
            if clip and bug != "never unscaled":
                scaler.unscale_(opt)
            if clip and bug != "clipped too late":
                nn.utils.clip_grad_norm_(net.parameters(), clip)
            if bug == "zero_grad before the step":
                opt.zero_grad()
            if bug == "new optimiser" and step == 5:
                opt = optimizer(net.parameters())
            scaler.step(opt)
            scaler.update()
            if bug == "stepped twice":
                opt.step()
            if bug == "decay by hand":
                net.head.weight.data.mul_(0.999)
            if (step % 5 == 4 or bug == "scheduler at each batch") and bug != "scheduler never":
                scheduler.step()
    return audit or net, net


def said(audit):
    return "\n".join([*audit.result.missed, *(f"{w.code}: {w.text}" for w in audit.result.warnings)])


def worst(audit, expect=EXPECT):
    """Return the weights' greatest error, as a share of each and in standard errors."""
    params = audit.result.params
    errors = {term: abs(params[term].value - weight) for term, weight in expect.items()}
    return max(errors[term] / expect[term] for term in expect), max(errors[term] / params[term].se for term in expect)


def with_(**changes):
    return lambda model, batch, step: loss(model, batch, **changes)


def plus(term, weight):
    return lambda model, batch, step: loss(model, batch) + weight * term(model, batch)


def detached(model, batch, step):
    return ce(model, batch) + 0.3 * aux(model, batch).detach()


def cut_off(model, batch, step):
    hidden = model.body(batch[0])
    side = model.side(hidden.detach())[:, 0]
    return F.cross_entropy(model.head(hidden), batch[1]) + 0.3 * F.mse_loss(side, batch[2])


def broadcast(model, batch, step):
    return ce(model, batch) + 0.3 * (model(batch[0])[1][:, None] - batch[2]).square().mean()


def l1(model, _):
    return sum(tensor.abs().sum() for tensor in model.parameters())


def decaying(tensors):
    return torch.optim.SGD(tensors, 0.05, momentum=0.9, weight_decay=0.002)


GALLERY = {
    "a detached term": ({"loss": detached}, "aux weighs 0.*, where 0.3 was expected: .* detached"),
    "a term that is detached in itself": (
        {"loss": detached, "terms": TERMS | {"aux": lambda model, batch: aux(model, batch).detach()}},
        "aux has no gradient, where a weight of 0.3",
    ),
    "a term cut off from the body": ({"loss": cut_off}, r"uneven-term: aux weighs .* in body\..*, but 0.3.* in side\."),
    "a sum for a mean": (
        {"loss": with_(reduction="sum")},
        "aux weighs 19.2.*, where 0.3 was expected: that is 64 times, the batch size",
    ),
    "a term's sign": ({"loss": with_(weight=-0.3)}, "aux weighs -0.3.*: its sign is reversed"),
    "a weight never applied": ({"loss": with_(weight=1)}, "aux weighs 1.*: its weight is never applied"),
    "a term added twice": ({"loss": plus(aux, 0.3)}, "aux weighs 0.6.* added twice"),
    "a softmax before the cross-entropy": (
        {"loss": with_(logits=lambda x: x.softmax(1))},
        "squashed-output: .* softmax .* before it takes ce",
    ),
    "a target that broadcasts": ({"loss": broadcast}, r"unexplained: .* side\.weight"),
    "a hidden L1 penalty": ({"loss": plus(l1, 1e-3)}, r"hidden-term: .* L1 penalty of 0\.001"),
    "decay in the loss and the optimiser": (
        {"loss": plus(l2, 0.004), "optimizer": decaying},
        "L2 penalty of 0.004.*\ndouble-decay: .* weight_decay of 0.002",
    ),
    "decay in a term and the optimiser": (
        {"loss": plus(l2, 0.004), "optimizer": decaying, "terms": TERMS | {"l2": l2}},
        "double-decay: .* the term l2",
    ),
    "undivided": ({"accumulate": 4}, "ce weighs 4.*: that is 4 times, the number of batches"),
    "no zero_grad": ({}, "stale-gradients: .* zero_grad"),
    "zero_grad in each batch": ({"accumulate": 2}, "lost-batches: .* only the last counts"),
    "zero_grad before the step": ({}, "gradients-altered: The optimiser gets no gradients"),
    "new head": ({}, "not-trained: The optimiser does not hold head.weight and head.bias"),
    "new optimiser": ({}, "not-stepped: .* another optimiser"),
    "never unscaled": ({"autocast": torch.float16, "clip_norm": 0.5}, "wrong-clipping: .* scaler.unscale_"),
    "clipped too late": ({"clip_norm": 0.1}, "wrong-clipping: The gradients are not clipped"),
    "scheduler at each batch": ({}, "off-schedule: .* stepped at each batch"),
    "scheduler never": ({}, "off-schedule: .* less often"),
    "stepped twice": ({}, "wrong-step: .* stepped twice"),
    "decay by hand": ({}, "wrong-step: .* shrinks head.weight by a share of 0.001"),
    "a loss that is not finite": ({"loss": with_(weight=float("nan"))}, "infinite-gradients"),
    "the same under a scaler": (
        {"loss": with_(weight=float("nan")), "autocast": torch.float16, "steps": 30},
        "infinite-gradients",
    ),
    "other batch": ({}, "not-replayed: .* not given the batch"),
}


@pytest.mark.parametrize("autocast", [None, torch.bfloat16] if LONG else [None])
@pytest.mark.parametrize("bug", GALLERY)
def test_a_planted_bug_is_named(bug, autocast):
    settings, sentence = GALLERY[bug]
    audit, _ = train(bug, **{"autocast": autocast} | settings)
    with pytest.raises(qsim.QsimError):
        audit.assert_ok()
    assert re.search(sentence, said(audit)), said(audit)
    assert len({w.code for w in audit.result.warnings} - {"double-decay"}) <= 1, "a wrong cause is named too"
    for term in ["ce"] if bug != "undivided" else []:  # an innocent term is right, or withheld
        found = audit.result.params[term]
        assert found.value is None or abs(found.value - 1) < max(0.01, 4 * found.se)


OPTIMIZERS = [
    lambda p: torch.optim.AdamW(p, 3e-3, weight_decay=0.1),
    lambda p: torch.optim.SGD(p, 0.05, momentum=0.9, nesterov=True, foreach=True),
    lambda p: torch.optim.Adam(p, 3e-3, amsgrad=True),
    lambda p: torch.optim.RMSprop(p, 1e-3, momentum=0.5, centered=True),
    lambda p: torch.optim.AdamW(p, 3e-3, fused=True),
]
PRECISIONS = [{}, {"autocast": torch.bfloat16}, {"autocast": torch.float16}, {"dtype": torch.bfloat16}]


def sound_loop(seed):
    rng = np.random.default_rng(seed)
    return PRECISIONS[seed % 4] | {
        "seed": seed,
        "kind": ["mlp", "conv", "transformer"][seed % 3],
        "optimizer": OPTIMIZERS[seed % 5],
        "accumulate": int(rng.choice([1, 1, 3])),
        "clip_norm": rng.choice([None, 0.5]),
        "loss": rng.choice([loss, lambda model, batch, step: ce(model, batch) + 0.3 * aux(model, batch)]),
        "steps": 60 if LONG else 10,
        "every": 3,
    }


def test_sound_loops_give_their_weights_and_raise_nothing():
    first = int(os.environ.get("QSIM_FIRST_SEED", 0))
    audits = [train(**sound_loop(seed))[0] for seed in range(first, first + (60 if LONG else 12))]
    raised = list(filter(None, map(said, audits)))
    errors = np.array([worst(audit) for audit in audits])
    print(
        f"{len(raised)} of {len(audits)} raised; the worst weight is off by {errors.max(0)}, as a share and in errors"
    )
    assert len(raised) <= len(audits) // 50, raised
    assert (errors < [0.01, 3]).all()
    assert all(test.status == "passed" for audit in audits for test in audit.result.estimator.tests)


def bits(net):
    return [*(tensor.flatten().view(torch.uint8) for tensor in net.state_dict().values()), torch.get_rng_state()]


def assert_same_bits(**settings):
    audit, net = train(**settings)
    audited = bits(net)
    assert all(map(torch.equal, audited, bits(train(**settings, audited=False)[1])))
    return audit


@pytest.mark.parametrize("seed", range(12) if LONG else [1, 2, 4, 7, 10])
def test_an_audited_training_ends_on_the_same_bits(seed):
    assert_same_bits(**sound_loop(seed))


def test_the_search_for_a_cause_leaves_no_trace_either():
    assert said(assert_same_bits(kind="conv", loss=with_(logits=torch.sigmoid), steps=3))


@pytest.mark.parametrize("in_place", [False, True])
@pytest.mark.parametrize("backend", ["aot_eager", "inductor"] if LONG else ["aot_eager"])
def test_a_compiled_model(backend, in_place):
    def wrap(net):
        return net.compile(backend=backend) or net if in_place else torch.compile(net, backend=backend)

    torch.compiler.reset()
    audit = assert_same_bits(kind="dropout", wrap=wrap, steps=7, every=3)
    assert not said(audit) and worst(audit)[0] < 1e-4


class Noisy(nn.Module):
    """Draws from a generator of its own, from NumPy's and from Python's, and counts its calls."""

    def __init__(self):
        super().__init__()
        self.generator, self.calls = torch.Generator().manual_seed(1), 0
        np.random.seed(1)
        random.seed(1)

    def forward(self, x):
        self.calls += 1
        return x + torch.randn(x.shape, generator=self.generator) * (np.random.rand() + random.random()) / self.calls


def test_all_that_a_forward_pass_changes_is_replayed_and_put_back():
    def wrap(net):
        net.body.append(Noisy())
        nn.utils.parametrizations.spectral_norm(net.body[0])
        return net

    audit = assert_same_bits(wrap=wrap, steps=5, every=2)
    assert not said(audit) and worst(audit)[0] < 1e-4


def test_masks_that_cannot_be_had_again_withhold_the_weights():
    generator = torch.Generator()

    def wrap(net):
        net.body.register_forward_hook(lambda _, __, y: y * (torch.rand(y.shape, generator=generator) < 0.8))
        return net

    audit, _ = train(wrap=wrap, steps=3)
    assert [w.code for w in audit.result.warnings] == ["not-replayed"] and "from body the output" in said(audit)
    assert audit.result.params["ce"].value is None


@pytest.mark.parametrize(("weight", "sentence"), [(1e-4, "^$"), (0, "l2 weighs .* adds nothing")])
def test_a_term_that_is_smaller_than_bfloat16s_rounding(weight, sentence):
    settings = {"terms": TERMS | {"l2": l2}, "expect": {"l2": 1e-4}, "optimizer": OPTIMIZERS[2]}
    audit, _ = train(loss=plus(l2, weight), autocast=torch.bfloat16, **settings)
    assert re.search(sentence, said(audit)), said(audit)


def test_a_loss_that_is_written_otherwise_than_its_term_and_is_all_but_zero():
    torch.manual_seed(0)
    model, (batch,) = Net(), batches(1)
    opt = torch.optim.Adam(model.parameters(), 0.03)
    with qsim.Audit("audit", model, opt, {"ce": ce}, expect={"ce": 1}, every=30) as audit:
        for _ in range(300):
            opt.zero_grad()
            logits = model(batch[0])[0]
            (logits.logsumexp(1) - logits[range(64), batch[1]]).mean().backward()
            audit.record(batch)
            opt.step()
    audit.assert_ok()


def test_a_loss_that_draws_before_it_calls_the_model():
    def noisy(model, batch):
        return ce(model, (batch[0] + torch.randn_like(batch[0]), batch[1]))

    model = Net("dropout")
    opt = torch.optim.SGD(model.parameters())
    with qsim.Audit("audit", model, opt, {"ce": noisy}, expect={"ce": 1}, every=1) as audit:
        for batch in [next(batches(1, size=8))] * 4:
            opt.zero_grad()
            noisy(model, batch).backward()
            audit.record(batch)
            opt.step()
    audit.assert_ok()
    assert "at 3 of 4" in audit.result.estimator.tests[0].text  # the first batch was drawn in between


def test_terms_that_cannot_be_told_apart():
    audit, _ = train(terms=TERMS | {"half": lambda model, batch: aux(model, batch) / 2}, expect={"ce": 1}, steps=3)
    assert said(audit).startswith("terms-alike: aux and half cannot be told apart")
    assert [found.value is None for found in map(audit.result.params.get, ["ce", "aux", "half"])] == [False, True, True]


def test_a_weight_on_a_schedule_is_a_curve():
    def ramp(step):
        return step / 20

    def ramped(model, batch, step):
        return loss(model, batch, weight=ramp(step))

    audit, _ = train(loss=ramped, expect={"aux": ramp})
    audit.assert_ok()
    assert audit.result.changes[0].gradual and audit.result.params["aux"].value == pytest.approx(0.95, 1e-4)
    assert "aux, step by step" in audit.result.report.read_text()
    assert "aux weighs 0.5 at step 10, where 0.45" in said(
        train(loss=ramped, expect={"aux": lambda s: ramp(min(s, 9))})[0]
    )


def test_the_command_finds_a_change_and_holds_a_param_to_a_value():
    train(loss=lambda model, batch, step: loss(model, batch, weight=0.3 if step < 12 else 0.6), expect={}, every=5)
    fit = qsim.fit("audit", set={"expect.terms.params.ce": 1})
    assert [(c.low, c.high) for c in fit.changes] == [(11, 15)]
    with pytest.raises(qsim.QsimError, match="from step 0 to 14, aux is 0.3 .* where 0.6 was expected") as raised:
        qsim.fit("audit", set={"expect.terms.params.aux": 0.6}, follow=True, idle=0.01)
    assert raised.value.status == 3


def test_a_log_with_more_numbers_in_a_line_than_a_table_may_have():
    def deepen(net):
        net.body.extend(nn.LayerNorm(32) for _ in range(200))
        return net

    assert "does not hold body.4.weight" in said(train(wrap=deepen, steps=2)[0])


def test_gradients_that_are_divided_in_place_of_the_loss():
    model = Net("dropout")
    opt = torch.optim.Adam(model.parameters())
    with qsim.Audit("audit", model, opt, TERMS, expect=EXPECT, every=1) as audit:
        for k, batch in enumerate(batches(12)):
            loss(model, batch).backward()
            for tensor in model.parameters() if k % 3 == 2 else []:
                tensor.grad /= 3
            audit.record(batch)
            if k % 3 == 2:
                opt.step()
                opt.zero_grad(set_to_none=False)
    audit.assert_ok()


def test_what_is_meant_can_be_allowed_and_a_failure_can_stop_the_loop():
    train("decay by hand", allow=["wrong-step"], steps=3, stop=True)[0].assert_ok()
    with pytest.raises(qsim.QsimError, match="aux weighs -0.3"):
        train(loss=lambda model, batch, step: loss(model, batch, weight=0.3 if step < 2 else -0.3), stop=True)
    with open("audit/1.jsonl") as log:
        assert [json.loads(line).get("step") for line in log] == [None, 0, 1, 2]


def test_a_closure_and_a_model_that_is_copied_meanwhile():
    model = Net()
    opt = torch.optim.LBFGS(model.parameters(), max_iter=3)
    with qsim.Audit("audit", model, opt, TERMS, expect=EXPECT, every=1) as audit:
        for batch in batches(3):
            pickle.loads(pickle.dumps(copy.deepcopy(model)))(batch[0])

            def closure(batch=batch):
                opt.zero_grad()
                (value := loss(model, batch)).backward()
                audit.record(batch)
                return value

            opt.step(closure)
    audit.assert_ok()
    assert audit.result.estimator.rows == 3 and audit.result.estimator.tests[1].status == "not made"


def test_mistakes_in_the_call():
    with pytest.raises(ValueError, match="expect names 'axu', which is no term"):
        train(expect={"axu": 1})
    with pytest.raises(ValueError, match="'ce' must return one number"):
        train(terms=TERMS | {"ce": lambda model, batch: model(batch[0])[1]})
    with pytest.raises(qsim.QsimError, match="holds no audited step"):
        train(steps=0)


def rank_main(rank):
    """Train with DistributedDataParallel, and print what the audits say."""
    torch.distributed.init_process_group("gloo", init_method=f"file://{os.getcwd()}/meet", rank=rank, world_size=2)

    def wrap(net):
        torch.manual_seed(10 + rank)
        return nn.parallel.DistributedDataParallel(net)

    first_of_two = itertools.cycle([True, False])

    def synced_once(model, batch, step):
        with model.no_sync() if next(first_of_two) else contextlib.nullcontext():
            return loss(model, batch)

    sound = assert_same_bits(wrap=wrap, loss=synced_once, kind="conv", accumulate=2, clip_norm=0.5, steps=7, every=2)
    apart, _ = train(wrap=wrap, loss=lambda model, batch, step: loss(model.module, batch), steps=3)
    print(json.dumps([said(sound), worst(sound)[0], said(apart)]))
    torch.distributed.destroy_process_group()


def test_two_ranks():
    env = os.environ | {"GLOO_SOCKET_IFNAME": "lo" if sys.platform == "linux" else "lo0"}
    ranks = [subprocess.Popen([sys.executable, __file__, rank], stdout=subprocess.PIPE, env=env) for rank in "01"]
    try:
        for rank in ranks:
            sound, error, apart = json.loads(rank.communicate(timeout=300)[0].splitlines()[-1])
            assert not sound and error < 1e-4
            assert apart.startswith("ranks-apart: The ranks' gradients are not averaged") and "\n" not in apart
    finally:
        for rank in ranks:
            rank.kill()
    assert sorted(os.listdir("audit")) == ["0.jsonl", "1.jsonl"]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("weight", "precision"), [(0.3, "32-true"), (0.3, "bf16-mixed"), (-0.3, "32-true")])
def test_lightning(weight, precision):
    import lightning

    class Module(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.net = Net("dropout")

        def training_step(self, batch):
            return loss(self.net, batch, weight=weight)

        def validation_step(self, batch):
            return loss(self.net, batch)

        def configure_optimizers(self):
            return torch.optim.AdamW(self.parameters())

    def fit(*callbacks):
        torch.manual_seed(0)
        quiet = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
        loop = {"accumulate_grad_batches": 2, "gradient_clip_val": 0.1, "max_epochs": 3, "precision": precision}
        trainer, data = (
            lightning.Trainer(accelerator="cpu", callbacks=list(callbacks), **quiet, **loop),
            list(batches(8)),
        )
        trainer.fit(Module(), torch.utils.data.DataLoader(data, None, True), torch.utils.data.DataLoader(data, None))
        return trainer.global_step, bits(trainer.lightning_module)

    terms = {name: lambda module, batch, term=term: term(module.net, batch) for name, term in TERMS.items()}
    audit = qsim.AuditCallback("audit", terms, expect=EXPECT, every=3, stop=True)
    steps, ended = fit(audit)
    if weight < 0:
        assert steps <= 2 and "aux weighs -0.3" in said(audit)
    else:
        audit.assert_ok()
        assert steps == 12 and worst(audit)[0] < 0.01 and all(map(torch.equal, ended, fit()[1]))


@pytest.mark.parametrize(
    ("bug", "sentence"),
    [("", "^$"), ("bfloat16", "^$"), ("sum", "that is 64 times, the batch size"), ("rate", "wrong-step: .* 2 times")],
)
def test_jax(bug, sentence):
    import jax
    import optax

    def forward(params, batch):
        narrow = "bfloat16" if bug == "bfloat16" else "float32"
        hidden = jax.nn.tanh(batch["x"].astype(narrow) @ params["body"].astype(narrow))
        hidden *= jax.random.bernoulli(batch["key"], 0.8, hidden.shape)
        return (hidden @ params["heads"][0].astype(narrow)).astype("float32"), hidden @ params["heads"][1]

    def ce(params, batch):
        return optax.softmax_cross_entropy_with_integer_labels(forward(params, batch)[0], batch["y"]).mean()

    def aux(params, batch):
        return (forward(params, batch)[1] ** 2).mean()

    gradient = jax.jit(jax.grad(lambda p, b: ce(p, b) + 0.3 * aux(p, b) * (64 if bug == "sum" else 1)))
    rng = np.random.default_rng(0)
    params = jax.device_put(
        {"body": rng.normal(0, 0.2, (20, 64)), "heads": [rng.normal(0, 0.1, (64, n)) for n in (5, 1)]}
    )
    meant, used = (optax.adamw(rate) for rate in (1e-3, 2e-3 if bug == "rate" else 1e-3))
    state = used.init(params)
    with qsim.JaxAudit("audit", {"ce": ce, "aux": aux}, optimizer=meant, expect=EXPECT, every=2) as audit:
        for step, (x, y, _) in enumerate(batches(8)):
            batch = {"x": x.numpy(), "y": y.numpy(), "key": jax.random.key(step)}
            gradients = gradient(params, batch)
            audit.record(params, batch, gradients, state)
            updates, state = used.update(gradients, state, params)
            params = optax.apply_updates(params, updates)
    assert re.search(sentence, said(audit)), said(audit)
    assert worst(audit, {"ce": 1, "aux": 19.2 if bug == "sum" else 0.3})[0] < 0.01


if __name__ == "__main__":
    rank_main(int(sys.argv[1]))
