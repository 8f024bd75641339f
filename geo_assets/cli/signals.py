"""End a command promptly, and without a traceback, on Ctrl-C or SIGTERM."""

import os
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

import typer

_GRACE_SECONDS = 3
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)
_MESSAGE = b"\nStopped. What was committed is kept; run the command again to finish.\n"


@contextmanager
def interruptible() -> Iterator[None]:
    """Interrupt the block on SIGINT or SIGTERM, and exit with status 128 plus the signal's number.

    The block has a few seconds to clean up. After that the process is ended at once.
    """
    received, pipe_read = list[int](), threading.Event()
    reader, writer = os.pipe()
    os.set_blocking(writer, False)

    def watch() -> None:
        """Wait for a signal on the wakeup pipe, and end the process after the grace period.

        A signal handler is not enough, because Dagster replaces it and a long C call delays it.
        """
        with os.fdopen(reader, "rb", buffering=0) as numbers:
            while not received and (number := numbers.read(1)):
                received.extend(code for code in number if code in _STOP_SIGNALS)
            pipe_read.set()
            if received:
                os.write(2, _MESSAGE)
                time.sleep(_GRACE_SECONDS)
                # Exiting without cleanup is safe, because commits are designed to survive SIGKILL.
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
        pipe_read.wait()
        # Replace any exception, because a library may turn KeyboardInterrupt into another error.
        if received:
            raise typer.Exit(128 + received[0])
        for number, handler in handlers.items():
            signal.signal(number, handler)
