"""The process: go-plugin's handshake, the gRPC server and the lifeline."""

import contextlib
import os
import pkgutil
import queue
import shutil
import signal
import sys
import threading
import traceback
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import grpc

from . import wire
from .base import Plugin
from .session import Session, describe

_LIFELINE = 3


def serve(plugin: type[Plugin] | str) -> None:
    """Answer the host until it ends.

    Given as "module:Class", the plugin is imported after the handshake, so that an import which
    is slow or prints cannot break that. Its code runs in the calling thread.
    """
    if os.environ.get("QSIM_PLUGIN") != "learner-or-sampler":
        sys.exit(f"This is a qsim plugin, which qsim starts. Try: qsim plugin test {sys.argv[0]}")
    _outlast_signals()
    folder = os.environ["PLUGIN_UNIX_SOCKET_DIR"]
    threading.Thread(target=_exit_with_host, args=(folder,), daemon=True).start()
    service = _Service()
    server = grpc.server(ThreadPoolExecutor(4), service.handlers(), options=[("grpc.max_receive_message_length", -1)])
    server.add_insecure_port(f"unix:{folder}/plugin")
    server.start()
    os.write(1, f"1|1|unix|{folder}/plugin|grpc\n".encode())
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    try:
        cls = pkgutil.resolve_name(plugin) if isinstance(plugin, str) else plugin
        service.description.set_result(wire.DescribeReply(plugins=[describe(cls)]))
    except Exception:
        traceback.print_exc()
        os._exit(1)  # a plain exit would wait for the calls in flight
    for requests, replies in iter(service.exchanges.get, None):
        with contextlib.suppress(grpc.RpcError):  # the host hung up
            Session(cls, requests, replies.put).run()
        replies.put(None)
    server.stop(0.5).wait()


def _outlast_signals() -> None:
    """A scheduler signals every process of a job, and the host needs its plugins for a last checkpoint.

    A forked child must still obey them, or multiprocessing could not end its workers.
    """
    usual = {
        number: signal.signal(number, lambda *_: None) for number in (signal.SIGINT, signal.SIGTERM)
    }  # SIG_IGN would pass through exec

    def release() -> None:
        signal.pthread_sigmask(signal.SIG_UNBLOCK, usual)

    def obey() -> None:
        for number, handler in usual.items():
            signal.signal(number, handler)
        release()

    # Signals wait during the fork, so that none reaches the child before it obeys.
    os.register_at_fork(
        before=lambda: signal.pthread_sigmask(signal.SIG_BLOCK, usual), after_in_parent=release, after_in_child=obey
    )


def _exit_with_host(folder: str) -> None:
    os.read(_LIFELINE, 1)
    shutil.rmtree(folder, ignore_errors=True)
    os._exit(1)


class _Service:
    """The calls, which gRPC's threads hand over to the main one."""

    def __init__(self) -> None:
        self.description: Future[Any] = Future()
        self.exchanges: queue.SimpleQueue[Any] = queue.SimpleQueue()

    def handlers(self) -> list[Any]:
        unary, stream = grpc.unary_unary_rpc_method_handler, grpc.stream_stream_rpc_method_handler
        calls = {
            "Describe": unary(lambda *_: self.description.result().SerializeToString()),
            "Exchange": stream(self.exchange, wire.Request.FromString, wire.Reply.SerializeToString),
        }
        return [
            grpc.method_handlers_generic_handler("qsim.v1.Plugin", calls),
            grpc.method_handlers_generic_handler("plugin.GRPCController", {"Shutdown": unary(self.shutdown)}),
        ]

    def exchange(self, requests: Iterator[Any], _: Any) -> Iterator[Any]:
        replies: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self.exchanges.put((requests, replies))
        return iter(replies.get, None)

    def shutdown(self, *_: Any) -> bytes:
        self.exchanges.put(None)
        return b""
