"""Stopping a command at once, even while it is inside a kernel or a compilation.

Python runs a signal's handler only between the main thread's bytecodes, but it writes the signal's number to
a socket straight away. A second thread waits on that socket and ends the process.
"""

import multiprocessing
import os
import signal
import socket
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from sparsemble._write_lock import write_lock

_STOPS = (signal.SIGINT, signal.SIGTERM)


@contextmanager
def stopping_on_interrupt() -> Iterator[None]:
    """End the process and its workers on Ctrl-C or `kill`, leaving no file half-written."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    # A shell tells its background jobs to ignore Ctrl-C.
    stops = [number for number in _STOPS if signal.getsignal(number) != signal.SIG_IGN]
    # joblib's helper process tidies up after the workers, and need not complain that it had to.
    os.environ.setdefault("PYTHONWARNINGS", "ignore:resource_tracker")
    receiver, sender = socket.socketpair()
    sender.setblocking(False)
    watcher = threading.Thread(target=_watch, args=(receiver, stops), daemon=True)
    with receiver, ExitStack() as undo:
        watcher.start()
        undo.callback(watcher.join)
        undo.enter_context(sender)
        undo.callback(signal.set_wakeup_fd, signal.set_wakeup_fd(sender.fileno()))
        for number in stops:
            undo.callback(signal.signal, number, signal.signal(number, lambda *_: None))
        yield


def _watch(receiver: socket.socket, stops: list[signal.Signals]) -> None:
    while received := receiver.recv(1):
        if received[0] in stops:
            _stop(128 + received[0])


def _stop(status: int) -> None:
    write_lock.acquire()
    try:
        for worker in multiprocessing.active_children():
            worker.terminate()
        os.write(2, b"\nStopped.\n")
    finally:
        os._exit(status)
