"""A sample project, and a tour of the product on it."""

from pathlib import Path

DEMO_FOLDER = Path("geo-assets-demo")
