"""Prints the share of a twin's CPU time that is qsim's, with loading checkpoints counted in: twin.py WIDTH."""

import os
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import qsim
import torch
from torch import nn

torch.set_num_threads(1)
WIDTH = int(sys.argv[1])
X, Y = torch.randn(1792, 64), torch.randint(10, (1792,))
training = 0.0


def train(unknown: dict[str, float], hops: Callable[[nn.Module], Iterable[object]]) -> None:
    global training
    model = nn.Sequential(nn.Linear(64, WIDTH), nn.ReLU(), nn.Linear(WIDTH, WIDTH), nn.ReLU(), nn.Linear(WIDTH, 10))
    opt = torch.optim.AdamW(model.parameters(), weight_decay=unknown["decay"], fused=True)
    for _ in hops(model):
        began = time.process_time()
        for rows in torch.randperm(len(X)).split(128):
            opt.zero_grad()
            nn.functional.cross_entropy(model(X[rows]), Y[rows], label_smoothing=unknown["smoothing"]).backward()
            opt.step()
        training += time.process_time() - began


with tempfile.TemporaryDirectory() as folder:

    def saving(model: nn.Module) -> Iterator[int]:
        for epoch in range(10):
            torch.save(model.state_dict(), Path(folder, f"{epoch}.pt"))
            yield epoch

    train({"smoothing": 0.1, "decay": 0.1}, saving)
    training, before = 0.0, sum(os.times()[:4])
    qsim.twin(folder, train, {"smoothing": (0, 0.3), "decay": (0, 0.5)}, out=Path(folder, "fit"))
    whole = sum(os.times()[:4]) - before
    print(f"| {WIDTH * (WIDTH + 76) + 10:,} | {whole:.1f} | {1 - training / whole:.1%} |")
