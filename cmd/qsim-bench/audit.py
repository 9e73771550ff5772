"""What an audit of each 100th step costs a training of 10 million weights. Prints one line of JSON.

The argument is "time", for a step's CPU seconds, or "memory", for the peak in copies of the weights.
"""

import contextlib
import json
import multiprocessing
import os
import resource
import sys
import tempfile
import time
from collections.abc import Iterator
from typing import Any

import qsim
import torch
from torch import nn

WIDTH, LAYERS, BATCH, STEPS = 1580, 4, 64, 200
WEIGHTS = {"ce": 1, "confidence": 0.1, "activity": 0.3}


def parts(model: Any, batch: Any) -> dict[str, Any]:
    hidden = model[:-1](batch[0])
    logits = model[-1](hidden)
    ce = nn.functional.cross_entropy(logits, batch[1])
    return {"ce": ce, "confidence": logits.logsumexp(1).square().mean(), "activity": hidden.square().mean()}


def training(audited: bool, steps: int) -> Iterator[None]:
    """Yield after each step, and once more after the audit's fit."""
    layers = [layer for _ in range(LAYERS) for layer in (nn.Linear(WIDTH, WIDTH), nn.Tanh())]
    model = nn.Sequential(*layers, nn.Linear(WIDTH, 10))
    optimizer = torch.optim.AdamW(model.parameters(), 1e-4)
    terms = {name: lambda model, batch, name=name: parts(model, batch)[name] for name in WEIGHTS}
    yield
    with contextlib.ExitStack() as stack:
        if audited:
            folder = stack.enter_context(tempfile.TemporaryDirectory())
            every = min(100, steps // 2)
            audit = qsim.Audit(folder, model, optimizer, terms, expect=WEIGHTS, every=every, out=f"{folder}/.fit")
            stack.callback(audit.assert_ok)
        for _ in range(steps):
            batch = torch.randn(BATCH, WIDTH), torch.randint(10, (BATCH,))
            optimizer.zero_grad()
            sum(WEIGHTS[name] * part for name, part in parts(model, batch).items()).backward()
            if audited:
                audit.record(batch)
            optimizer.step()
            yield
    yield


def seconds() -> list[float]:
    """Take turns step by step, so that both trainings meet the machine in the same state."""

    def clock() -> float:
        return time.process_time() + os.times().children_user + os.times().children_system

    spent, trainings = [0.0, 0.0], [training(True, STEPS), training(False, STEPS)]
    for turn in range(STEPS + 2):
        for k, one in enumerate(trainings):
            began = clock()
            next(one)
            spent[k] += (clock() - began) / STEPS * (turn > 0)
    return spent


def peak(audited: bool) -> float:
    for _ in training(audited, 8):
        pass
    return 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (4 * LAYERS * WIDTH**2)


def main() -> None:
    torch.set_num_threads(1)
    if sys.argv[1] == "time":
        figures = seconds()
    else:
        with multiprocessing.get_context("fork").Pool(1, maxtasksperchild=1) as pool:
            figures = pool.map(peak, [True, False], chunksize=1)
    print(json.dumps(dict(zip(["with", "without"], figures, strict=True))))


if __name__ == "__main__":
    main()
