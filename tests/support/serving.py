"""`geo-assets serve` as a process of its own."""

import re
from contextlib import contextmanager

from tests.support.services import eventually, running
from tests.support.site import COMMAND


@contextmanager
def serving(folder, *options):
    """Gives its URL. It must have logged no traceback."""
    log = folder / "serve.log"
    log.write_text("")
    with running([*COMMAND, "serve", "--port", 0, *options], log, cwd=folder) as process:
        eventually(lambda: "Ctrl-C" in log.read_text() or process.poll() is not None, pause=0.05)
        assert process.poll() is None, log.read_text()
        yield re.search(r"(?:Map|Tiles) +(\S+)/", log.read_text())[1]
    assert "Traceback" not in log.read_text()
