"""Calls the executable, and turns what it says into Python's exceptions and progress."""

import collections
import json
import logging
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

INTERRUPTED = 130


class QsimError(Exception):
    """qsim refused its input, or a run failed.

    key is the setting at fault, if there is one. status is the executable's: 1 for a failure, 2 for bad
    input, and 3 for a missed [expect]. result is what the run found all the same, if it came that far.
    """

    def __init__(self, message: str, key: str | None = None, status: int = 1, result: Any = None) -> None:
        super().__init__(message)
        self.key, self.status, self.result = key, status, result


class QsimWarning(UserWarning):
    """One of a report's warnings. Its code is fixed, and its key is the setting to change."""

    def __init__(self, text: str, code: str = "", key: str | None = None) -> None:
        super().__init__(text)
        self.text, self.code, self.key = text, code, key


def executable() -> str:
    """Return $QSIM_EXECUTABLE, or the one that came with this package, or else the one on the PATH."""
    own = Path(__file__).parent / "bin" / "qsim"
    found = os.environ.get("QSIM_EXECUTABLE") or (str(own) if own.exists() else shutil.which("qsim"))
    if not found:
        raise QsimError("the qsim executable is missing; install this package with pip, which builds it")
    return found


def call(*arguments: str | os.PathLike[str], follows: bool = False) -> Any:
    """Run a command, and return its JSON. Ctrl-C reaches it, and is raised again unless it only ends a live run."""
    error: dict[str, Any] = {}
    with tempfile.TemporaryFile("w+", encoding="utf-8") as output:
        command = [executable(), "--json", "--json-messages", *arguments]
        with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=output, stderr=subprocess.PIPE) as process:
            assert process.stderr is not None
            try:
                _listen(process.stderr, error)
            except KeyboardInterrupt:
                process.terminate()  # a terminal has sent SIGINT already, and a second one would end it at once
                _listen(process.stderr, error)
                if process.wait() == INTERRUPTED or not follows:
                    raise KeyboardInterrupt(error.get("message", "")) from None
        output.seek(0)
        text = "".join(collections.deque(output, 1)) if follows else output.read()
    result = json.loads(text) if text else None
    if process.returncode:
        message = error.get("message") or f"qsim ended with the status {process.returncode}"
        raise QsimError(message, error.get("key"), process.returncode, result)
    return result


def _listen(lines: Iterable[bytes], error: dict[str, Any]) -> None:
    """Show progress on one line, to a person. Keep the error, or whatever else was printed in its place."""
    watched = sys.stderr.isatty() or "ipykernel" in sys.modules
    width = 0
    for line in lines:
        try:
            message = json.loads(line)
        except ValueError:
            message = {"type": "error", "message": error.get("message", "") + line.decode(errors="replace")}
        if message["type"] == "error":
            error.update(message)
        elif message["type"] == "notice":
            logging.getLogger("qsim").info("%s", message["message"])
        elif watched:
            text = f"qsim: {message['part']} {100 * message['done'] // max(1, message['total'])}%"
            print("\r" + text.ljust(width), end="", file=sys.stderr, flush=True)
            width = len(text)
    if width:
        print("\r" + " " * width + "\r", end="", file=sys.stderr, flush=True)
