"""Finds a training's settings from its checkpoints, by serving the user's loop to qsim as a learner."""

import contextlib
import csv
import hashlib
import inspect
import io
import json
import logging
import multiprocessing
import os
import shlex
import signal
import socket
import sys
import tempfile
import time
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from .commands import PathLike, _toml, _warn
from .driver import QsimError, call, executable
from .results import Fit
from .twin_hops import SAMPLE, Train, Twin
from .twin_log import Checkpoint, find, refuse

_USUAL_HOPS = 2**20 // SAMPLE


def twin(
    checkpoints: Any,
    train: Train,
    unknown: Mapping[str, Sequence[float]] | None = None,
    *,
    hops: int = _USUAL_HOPS,
    warm_up: int | None = None,
    jobs: int = 1,
    seed: int = 1,
    out: PathLike | None = None,
) -> Fit:
    """Find the settings under which a training loop, started from each checkpoint, lands on the next.

    checkpoints: a glob, a folder or a list of files with numbers in their names, or a list of pairs of files.
    train: the loop. It is called as train(settings, hops), and trains for each hop in hops(model).
    unknown: a range (low, high) for each setting. With none, the loop is only tested.
    hops: use only so many of the first hops.
    warm_up: how long the learner had trained before the first checkpoint. By default, the number in its name.
    jobs: how many twins run side by side. With more than one, they run in forks of this process.
    out: the run's folder. If it holds the same fit unfinished, that goes on. By default it is a new one under runs/.
    """
    if hops < 1 or jobs < 1 or (warm_up or 0) < 0:
        raise ValueError("hops and jobs must be at least 1, and warm_up at least 0")
    ranges = {name: np.asarray(ends, dtype=float) for name, ends in (unknown or {}).items()}
    for name, ends in ranges.items():
        if ends.shape != (2,) or not np.isfinite(ends).all() or ends[0] >= ends[1]:
            raise QsimError(
                f"the unknown {name} needs a range (low, high), and has {ends}", "estimator.twin.unknown", 2
            )
    with _notices_shown(), tempfile.TemporaryDirectory(prefix="qsim-input") as temporary:
        folder = Path(temporary)
        middle = {name: float(ends.mean()) for name, ends in ranges.items()}
        learner = Twin(train, _first_hops(find(checkpoints), hops), warm_up, middle)
        table = _table(learner)
        # The table's name stands for all that a resume must find unchanged.
        identity = table + _source(train) + _toml([ranges, seed, learner.warm_up])
        name = f"checkpoints-{hashlib.sha256(identity.encode()).hexdigest()[:12]}.csv"
        (folder / name).write_text(table, encoding="utf-8")
        scenario = {
            "title": "A twin of " + getattr(train, "__name__", "a training loop"),
            "seed": seed,
            "learner": {"plugin": "checkpoints", "file": name, "columns": ["*]"]},
            "estimator": {"twin": {"learner": "function", "unknown": ranges, "hops": hops}},
        }
        (folder / "twin.toml").write_text("".join(f"{k} = {_toml(v)}\n" for k, v in scenario.items()), encoding="utf-8")
        out = Path(out or _new_folder())
        resumes = (out / "inputs" / name).exists() and (out / "checkpoints").exists()
        if not resumes and any(out.glob("inputs/checkpoints-*.csv")):
            text = f"{out} holds a finished twin, or one of another function, ranges or checkpoints; give a new out"
            raise QsimError(text, None, 2)
        command = ["resume", str(out)] if resumes else ["run", str(folder / "twin.toml"), f"--out={out}"]
        try:
            result = _call_and_serve(command, learner, jobs)
        except BaseException:
            if (out / "inputs" / name).exists() and (out / "checkpoints").exists():
                logging.getLogger("qsim").info("to continue, call qsim.twin again with out=%r", str(out))
            raise
    found = Fit(Path(result.pop("dir")), result)
    _warn(found.warnings)
    return found


def _first_hops(log: list[Checkpoint], hops: int) -> list[Checkpoint]:
    ends = [row for row in range(1, len(log)) if log[row].run == log[row - 1].run]
    if len(ends) > hops:
        logging.getLogger("qsim").info("only the first %d of the %d hops are used", hops, len(ends))
    return log[: ends[:hops][-1] + 1]


def _table(learner: Twin) -> str:
    """Return the sample of each checkpoint, as CSV."""
    text = io.StringIO()
    rows = csv.writer(text, lineterminator="\n")
    rows.writerow(["run", "step", *(f"{name}[{i}]" for name, at in learner.sample.items() for i in at)])
    for c in learner.log:
        theta = learner.sampled(learner.weights(c.file))
        if not np.isfinite(theta).all():
            raise refuse(f"{c.file} holds weights that are not finite; leave it out")
        rows.writerow([c.run, c.step, *theta.tolist()])
    return text.getvalue()


def _source(train: Train) -> str:
    try:
        return inspect.getsource(getattr(train, "func", train))
    except (OSError, TypeError):
        return ""


def _new_folder() -> str:
    os.makedirs("runs", exist_ok=True)
    return os.path.relpath(tempfile.mkdtemp(prefix=time.strftime("twin-%Y%m%d-%H%M%S-"), dir="runs"))


@contextlib.contextmanager
def _notices_shown() -> Iterator[None]:
    """A fit may take hours, so its notices are printed, unless the caller has set up logging."""
    logger, handler = logging.getLogger("qsim"), logging.StreamHandler()
    handler.setFormatter(logging.Formatter("qsim: %(message)s"))
    level = logger.level
    if not logger.hasHandlers():
        logger.addHandler(handler)
    logger.setLevel(level or logging.INFO)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)


def _call_and_serve(command: list[str], learner: Twin, jobs: int) -> Any:
    """Run qsim, and answer its trials. The function runs in the calling thread, or else in that of each fork."""
    short = None if len(tempfile.gettempdir()) < 50 else "/tmp"  # a socket's path holds about 100 bytes
    with tempfile.TemporaryDirectory(dir=short) as folder, ThreadPoolExecutor(1) as thread:
        launcher = Path(folder, "qsim-learner-function")
        qsim = shlex.quote(os.path.abspath(executable()))
        launcher.write_text(f'#!/bin/sh\nexec {qsim} serve-function "${{0%/*}}/socket"\n', encoding="utf-8")
        launcher.chmod(0o700)
        with socket.socket(socket.AF_UNIX) as listener, contextlib.ExitStack() as workers:
            listener.bind(f"{folder}/socket")
            listener.listen(jobs)
            listener.settimeout(0.05)
            for _ in range(jobs if jobs > 1 else 0):
                worker = multiprocessing.get_context("fork").Process(
                    target=_work, args=(listener, learner, os.getpid())
                )
                worker.start()
                workers.callback(worker.join)
                workers.callback(worker.kill)
            running = thread.submit(call, *command, f"--jobs={jobs}", f"--plugin-dir={folder}")
            if jobs == 1:
                _serve(listener, learner, running.done)
            return running.result()


def _work(listener: socket.socket, learner: Twin, parent: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(1)  # its threads do not survive a fork
    while os.getppid() == parent:
        with contextlib.suppress(Exception):  # qsim has been told
            _serve(listener, learner, lambda: os.getppid() != parent)


def _serve(listener: socket.socket, learner: Twin, ended: Callable[[], bool]) -> None:
    while not ended():
        try:
            connection, _ = listener.accept()
        except TimeoutError:
            continue
        with connection, connection.makefile("rb") as request:
            try:
                trial = json.loads(request.readline())
                if trial["runs"] != [c.run for c in learner.log]:
                    raise refuse("some of the checkpoints repeat others; leave those out")
                connection.sendall(b"\0" + learner.land(trial).T.astype("<f8").tobytes())
            except Exception:
                connection.sendall(traceback.format_exc().encode())
                raise
            finally:
                with contextlib.suppress(OSError):
                    connection.shutdown(socket.SHUT_RDWR)  # a loader's workers may hold it open too
