"""Ending a command promptly, and without a traceback, on Ctrl-C or SIGTERM."""

import os
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

import typer

_GRACE_SECONDS = 3
_STOPS = (signal.SIGINT, signal.SIGTERM)
_MESSAGE = b"\nStopped. What was committed is kept; run the command again to finish.\n"


@contextmanager
def interruptible() -> Iterator[None]:
    """Either signal unwinds the block, which has a few seconds for that."""
    received, heard = list[int](), threading.Event()
    reader, writer = os.pipe()
    os.set_blocking(writer, False)

    def watch() -> None:
        """Apart from the handlers, which Dagster replaces and a long call into C holds up."""
        with os.fdopen(reader, "rb", buffering=0) as numbers:
            while not received and (number := numbers.read(1)):
                received.extend(one for one in number if one in _STOPS)
            heard.set()
            if received:
                os.write(2, _MESSAGE)
                time.sleep(_GRACE_SECONDS)
                # Commits are safe against SIGKILL, and so against this.
                os._exit(128 + received[0])

    threading.Thread(target=watch, daemon=True).start()
    wakeup = signal.set_wakeup_fd(writer, warn_on_full_buffer=False)
    handlers = {
        signal.SIGINT: signal.signal(signal.SIGINT, signal.default_int_handler),
        signal.SIGTERM: signal.signal(
            signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT)
        ),
    }
    try:
        yield
    finally:
        signal.set_wakeup_fd(wakeup)
        os.close(writer)
        heard.wait()
        # Whatever is on its way up: in a library, an interruption may become anything.
        if received:
            raise typer.Exit(128 + received[0])
        for number, handler in handlers.items():
            signal.signal(number, handler)
