"""Ordinary PyTorch loops, held to the exact minimum and curvatures of their loss."""

import itertools

import numpy as np
import pytest
import qsim
import torch
from torch.nn import functional

LOSSES = {"linear": functional.mse_loss, "logistic": functional.binary_cross_entropy_with_logits}


def exact(x, y, loss, dropout):
    """Return the minimum and the curvatures of the loss, as a mean over every mask."""
    masks = torch.tensor(list(itertools.product([0.0, 1.0], repeat=x.shape[1])), dtype=torch.float64)
    chances = (masks * (1 - dropout) + (1 - masks) * dropout).prod(1)

    def cost(w):
        outputs = (x.double() * masks[:, None] / (1 - dropout)) @ w[:-1] + w[-1]
        return chances @ loss(outputs, y.double().expand_as(outputs), reduction="none").mean(1)

    w = torch.zeros(x.shape[1] + 1, dtype=torch.float64)
    for _ in range(12):
        hessian = torch.autograd.functional.hessian(cost, w)
        w = w - torch.linalg.solve(hessian, torch.autograd.functional.jacobian(cost, w))
    return w.numpy(), torch.linalg.eigvalsh(hessian).numpy()


@pytest.mark.parametrize("dropout", [0.0, 0.1])
@pytest.mark.parametrize("kind", LOSSES)
def test_a_dozen_shuffled_runs_from_default_starts(kind, dropout, tmp_path):
    torch.manual_seed(0)
    x = torch.randn(300, 3) * torch.tensor([0.7, 1.0, 1.4])
    y = x @ torch.tensor([1.0, -0.7, 0.4]) + 0.3
    y = y + 0.5 * torch.randn(300) if kind == "linear" else torch.bernoulli(torch.sigmoid(y))
    loader = torch.utils.data.DataLoader(torch.utils.data.TensorDataset(x, y), batch_size=32, shuffle=True)
    for run in range(12):
        model = torch.nn.Sequential(torch.nn.Dropout(dropout), torch.nn.Linear(3, 1))
        opt = torch.optim.SGD(model.parameters(), lr=0.03 if kind == "linear" else 0.3)
        told = {"loader": loader} if dropout else {}  # otherwise the noise must show the epochs
        with qsim.Recorder(tmp_path / f"log/{run}", optimizer=opt, **told) as log:
            for _ in range(20):
                for inputs, targets in loader:
                    opt.zero_grad()
                    LOSSES[kind](model(inputs)[:, 0], targets).backward()
                    log.record(model)
                    opt.step()
    fit = qsim.fit(tmp_path / "log", out=tmp_path / "fit")
    at, curvatures = exact(x, y, LOSSES[kind], dropout)
    (found,) = fit.minima
    assert not fit.warnings and not fit.changes
    assert np.all(np.abs(found.at - at) < 4 * np.array(found.at_se))
    assert np.all(np.abs(found.curvatures - curvatures) < 4 * np.array(found.curvatures_se))
    assert np.all(np.array(found.curvatures_se) < 0.2 * curvatures)
