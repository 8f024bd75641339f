"""The pinned digests of sample tiles, by kind of layer and renderer version."""

import hashlib
import json
from pathlib import Path

PINS = Path(__file__).parents[1] / "compatibility/tile_digests.json"


def assert_as_pinned(kind, version, case, files):
    """Compare the tiles, a dict of bytes by address, with the digests of that renderer version."""
    found = {str(tile): hashlib.sha256(data).hexdigest()[:16] for tile, data in files.items()}
    pinned = json.loads(PINS.read_text()).get(f"{kind} renderer {version}", {}).get(case)
    assert found == pinned, (
        f"The bytes of {case} are not those of {kind} renderer {version}. If the change is "
        f"meant, raise the version in keys.py, and pin these under it: {json.dumps(found)}"
    )
