import os
import re
import sys
from pathlib import Path

import pytest

from tests.support.manual import shell_lines
from tests.support.site import command


@pytest.mark.long
def test_the_page_works_as_written(tmp_path):
    script, path = "\n".join(shell_lines("getting-started.md")), Path(sys.executable).parent
    try:
        said = command(
            tmp_path, script, program=["sh", "-ec"], PATH=f"{path}:{os.environ['PATH']}"
        ).stdout.partition("Added layer ortho")[2]
    finally:
        for project in tmp_path.glob("*/geo-assets.toml"):
            command(project.parent, "db", "stop")
    expected = ["release 1 has", "withdrawn: sheet_c3.tif", "release 2 has", "up to date"]
    expected += [r"sheet_..\.tif  used", "releases  1\n", "1 scene withdrawn", "Release 1 is held"]
    assert re.search(".*".join([*expected, "release 2 is served"]), said, re.DOTALL), said
    assert (tmp_path / "maps/tiles/ortho/tiles.json").exists()
