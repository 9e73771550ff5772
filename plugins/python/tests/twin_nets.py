"""Small trainings for the twin's tests and studies. Each loop serves as the learner too, through write."""

import random
from pathlib import Path

import numpy as np
import torch
from qsim import Hop
from torch import nn

ROWS, INPUTS, CLASSES, EPOCHS = 512, 16, 6, 9
RANGES = {"smoothing": (0, 0.3), "aux": (0, 1), "weight": (0.5, 4)}


def data(seed):
    rng = np.random.default_rng(seed)
    y = rng.integers(CLASSES, size=ROWS)
    x = np.random.default_rng(0).normal(size=(CLASSES, INPUTS))[y] + rng.normal(size=(ROWS, INPUTS))
    return torch.tensor(x, dtype=torch.float32), torch.tensor(y)


def truth(optimiser):
    return {"smoothing": 0.1, "aux": 0.3, "weight": 2.0, "decay": 0.3 if optimiser == "adamw" else 0.005}


def ranges(optimiser):
    return RANGES | {"decay": (0, 1 if optimiser == "adamw" else 0.03)}


def classifier(net, optimiser, *, l1=0.0, batch=128, data_seed=1, width=32):
    """Return a loop. The net "deep" has BatchNorm, dropout and a schedule, and "mlp" has none."""
    x, y = data(data_seed)

    def train(unknown, hops):
        s = truth(optimiser) | unknown
        body = nn.Sequential(nn.Linear(INPUTS, width), nn.ReLU())
        if net == "deep":
            body = nn.Sequential(
                nn.Linear(INPUTS, width, bias=False), nn.BatchNorm1d(width), nn.ReLU(), nn.Dropout(0.2)
            )
        model = nn.Sequential(body, nn.Linear(width, CLASSES))
        if optimiser == "adamw":
            opt = torch.optim.AdamW(model.parameters(), 0.02, weight_decay=s["decay"], fused=True)
        else:
            opt = torch.optim.SGD(model.parameters(), 0.1, momentum=0.9, weight_decay=s["decay"], fused=True)
        schedule = torch.optim.lr_scheduler.CosineAnnealingLR(opt, EPOCHS + 1)
        weights = torch.where(y < 3, s["weight"], 1.0)
        targets = (nn.functional.one_hot(y) * (1 - s["smoothing"]) + s["smoothing"] / CLASSES) * weights[:, None]
        for hop in hops(model):
            for _ in range(hop.start, hop.end):
                for rows in torch.randperm(ROWS).split(batch):
                    hidden = body(x[rows])
                    loss = (
                        nn.functional.cross_entropy(model[1](hidden), targets[rows]) + s["aux"] * hidden.square().mean()
                    )
                    if l1:
                        loss = loss + l1 * body[0].weight.abs().sum()
                    opt.zero_grad()
                    (loss * s["scale"] if "scale" in s else loss).backward()
                    opt.step()
                if net == "deep":
                    schedule.step()

    return train


def save_state(model, stem):
    torch.save(model.state_dict(), f"{stem}.pt")


def write(folder, train, settings, seed, *, first=0, last=EPOCHS, save=save_state):
    """Run a loop freely, and save its checkpoints from first to last."""
    Path(folder).mkdir(parents=True)

    def hops(model):
        for step in range(last + 1):
            if step > 0:
                yield Hop(step - 1, step, step - 1, Path())
            if step >= first:
                save(model, Path(folder, f"epoch-{step}"))

    random.seed(seed)
    np.random.seed(seed)
    torch.manual_seed(seed)
    train(settings, hops)
    return str(folder)


def texts():
    """Four sources of made-up text, as rows of bytes below 128."""
    pick = random.Random(0).choice
    animals, verbs, digits = ["fox", "hen", "owl", "goat", "mole"], ["sees", "follows", "feeds", "wakes"], range(100)
    lines = {
        "prose": lambda: f"the {pick(animals)} {pick(verbs)} a {pick(animals)}. ",
        "sums": lambda: f"{(a := pick(digits))} + {(b := pick(digits))} = {a + b}. ",
        "code": lambda: f"if {pick(animals)} > {pick(digits)}: {pick(verbs)}({pick('xyz')}); ",
        "diary": lambda: f"on {pick(digits) % 28 + 1} {pick(['may', 'june', 'july'])} we met the {pick(animals)}. ",
    }
    return torch.tensor([list("".join(line() for _ in range(400)).encode()[:4000]) for line in lines.values()])


TEXTS, CONTEXT = texts().unique(return_inverse=True)[1], 12
SHARES = {"sums": 0.3, "code": 0.2, "diary": 0.0}  # prose has the rest


def language_model(shares, hops):
    letters, width = int(TEXTS.max()) + 1, 16
    block = nn.TransformerEncoderLayer(width, 2, 2 * width, dropout=0.0, batch_first=True, norm_first=True)
    parts = {"letter": nn.Embedding(letters, width), "place": nn.Embedding(CONTEXT, width), "block": block}
    model = nn.ModuleDict(parts | {"head": nn.Linear(width, letters)})
    opt = torch.optim.AdamW(model.parameters(), 0.005, fused=True)
    mask = nn.Transformer.generate_square_subsequent_mask(CONTEXT)
    edges = torch.tensor([shares[name] for name in SHARES]).cumsum(0)
    for hop in hops(model):
        for _ in range(5 * (hop.end - hop.start)):
            source = (torch.searchsorted(edges, torch.rand(48, 1)) + 1) % 4
            text = TEXTS[source, torch.randint(TEXTS.shape[1] - CONTEXT, (48, 1)) + torch.arange(CONTEXT + 1)]
            logits = model.head(block(model.letter(text[:, :-1]) + model.place.weight, mask, is_causal=True))
            opt.zero_grad()
            nn.functional.cross_entropy(logits.flatten(0, 1), text[:, 1:].flatten()).backward()
            opt.step()
