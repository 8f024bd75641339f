"""A sample project, and the tour of geo-assets that `geo-assets demo` runs on it."""

from pathlib import Path

DEMO_FOLDER = Path("geo-assets-demo")
