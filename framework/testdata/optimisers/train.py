"""Writes the logs in this folder, with real PyTorch and real optax.

Each is one run of logistic regression on table.csv, in float32, with 31 weights and batches of 32.
The cost is the mean loss + L2·|w|²/2 + L1·Σ|w|. The table is simulated.

    micromamba create -y -p env -c conda-forge python pytorch-cpu optax
    env/bin/python train.py
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
import torch

HERE = Path(__file__).parent
ROWS, WEIGHTS, BATCH = 300, 31, 32
L2, L1 = 0.05, 0.02
CLIP = 0.4
STEPS = {"adam": 1000, "adamw": 1000, "sgd": 1000}  # the others take 400


def make_table() -> tuple[Any, Any]:
    rng = np.random.default_rng(0)
    labels = np.arange(ROWS) % 2
    hidden = 0.7 * rng.normal(size=(ROWS, 6)) + 0.7 * rng.normal(size=(2, 6))[labels]
    features = hidden @ rng.normal(size=(6, WEIGHTS)) / 7**0.5 + 0.2 * rng.normal(size=(ROWS, WEIGHTS))
    features[:, -1] = 1
    features = features.round(2)
    header = ",".join([f"f{i}" for i in range(WEIGHTS)] + ["y"])
    np.savetxt(HERE / "table.csv", np.c_[features, labels], "%g", ",", header=header, comments="")
    return features.astype("f4"), labels.astype("f4")


FEATURES, LABELS = make_table()


def schedule(step: Any) -> Any:
    """A warm-up from 0, and then a decay."""
    return 0.1 * jnp.minimum(step / 20, 1) / (1 + step / 200)


def train_pytorch(name: str, start: Any, batches: Any) -> tuple[Any, Any]:
    w = torch.nn.Parameter(torch.tensor(start))
    makers: dict[str, Callable[[], Any]] = {
        "momentum": lambda: torch.optim.SGD([w], 0.01, momentum=0.9),
        "nesterov": lambda: torch.optim.SGD([w], 0.01, momentum=0.9, nesterov=True),
        "dampening": lambda: torch.optim.SGD([w], 0.05, momentum=0.9, dampening=0.9),
        "adam": lambda: torch.optim.Adam([w], 0.005),
        "adamw": lambda: torch.optim.AdamW([w], 0.005, weight_decay=0.1),
        "schedule": lambda: torch.optim.SGD([w], 1, momentum=0.5),
    }
    optimiser = makers.get(name, lambda: torch.optim.SGD([w], 0.05))()
    scheduler = torch.optim.lr_scheduler.LambdaLR(optimiser, lambda k: float(schedule(k)) if name == "schedule" else 1)
    iterates, rates = [], []
    for rows in batches:
        iterates.append(w.detach().numpy().copy())
        rates.append(scheduler.get_last_lr()[0])
        loss = torch.nn.functional.binary_cross_entropy_with_logits(
            torch.tensor(FEATURES[rows]) @ w, torch.tensor(LABELS[rows])
        )
        optimiser.zero_grad()
        (loss + L2 * (w @ w) / 2 + L1 * w.abs().sum()).backward()
        if name == "clipping":
            torch.nn.utils.clip_grad_norm_([w], CLIP)
        optimiser.step()
        scheduler.step()
    return iterates, rates


@jax.jit
@jax.grad
def gradient(w: Any, features: Any, labels: Any) -> Any:
    return optax.sigmoid_binary_cross_entropy(features @ w, labels).mean() + L2 * (w @ w) / 2 + L1 * jnp.abs(w).sum()


def train_optax(name: str, start: Any, batches: Any) -> tuple[Any, Any]:
    rate, optimiser = {
        "sgd": (0.05, optax.sgd(0.05)),
        "momentum": (0.01, optax.sgd(0.01, 0.9)),
        "nesterov": (0.01, optax.sgd(0.01, 0.9, nesterov=True)),
        "dampening": (0.05, optax.chain(optax.ema(0.9, debias=False), optax.sgd(0.05))),
        "adam": (0.005, optax.adam(0.005)),
        "adamw": (0.005, optax.adamw(0.005, weight_decay=0.1)),
        "schedule": (None, optax.sgd(schedule, 0.5)),
        "clipping": (0.05, optax.chain(optax.clip_by_global_norm(CLIP), optax.sgd(0.05))),
    }[name]
    w, update = jnp.asarray(start), jax.jit(optimiser.update)
    state, iterates = optimiser.init(w), []
    for rows in batches:
        iterates.append(w)
        change, state = update(gradient(w, FEATURES[rows], LABELS[rows]), state, w)
        w = optax.apply_updates(w, change)
    return iterates, [rate or schedule(k) for k in range(len(batches))]


def main() -> None:
    rng = np.random.default_rng(1)
    for library, train in {"pytorch": train_pytorch, "optax": train_optax}.items():
        for name in ["sgd", "momentum", "nesterov", "dampening", "adam", "adamw", "schedule", "clipping"]:
            steps = np.arange(STEPS.get(name, 400) + 1, dtype="i4")
            iterates, rates = train(
                name, rng.normal(size=WEIGHTS).astype("f4"), rng.integers(ROWS, size=(len(steps), BATCH))
            )
            w, lr = np.array(iterates), np.array(rates, "f4")
            np.savez_compressed(HERE / f"{library}-{name}.npz", step=steps, lr=lr, w=w)
            if name == "sgd":
                np.savez_compressed(HERE / f"{library}-coarse.npz", step=steps[::50], lr=lr[::50], w=w[::50])


if __name__ == "__main__":
    main()
