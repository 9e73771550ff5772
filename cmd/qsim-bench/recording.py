"""The time of a PyTorch step on a small model, with qsim's Recorder and without. Prints one line of JSON."""

import json
import tempfile
import time

import qsim
import torch


def main() -> None:
    torch.set_num_threads(1)
    model = torch.nn.Sequential(torch.nn.Linear(30, 16), torch.nn.Tanh(), torch.nn.Linear(16, 1))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)
    x, y = torch.randn(32, 30), torch.randn(32, 1)
    seconds = {True: 0.0, False: 0.0}
    with tempfile.TemporaryDirectory() as folder, qsim.Recorder(folder, optimizer) as log:
        for turn in range(82):  # short turns, so that both meet the machine in the same state
            recording, began = turn % 2 == 0, time.perf_counter()
            for _ in range(100):
                optimizer.zero_grad()
                torch.nn.functional.mse_loss(model(x), y).backward()
                if recording:
                    log.record(model)
                optimizer.step()
            seconds[recording] += (time.perf_counter() - began) / 4000 * (turn > 1)
    print(json.dumps({"with": seconds[True], "without": seconds[False]}))


if __name__ == "__main__":
    main()
