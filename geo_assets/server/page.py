"""Serve the web map's HTML page and static files, and pin the MapLibre version it loads."""

import html
import re
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from string import Template

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from geo_assets.core.errors import ProjectError

MAPLIBRE_VERSION = "5.24.2"
MAPLIBRE_HOME = f"https://cdn.jsdelivr.net/npm/maplibre-gl@{MAPLIBRE_VERSION}/dist/"
_INTEGRITY = {
    "maplibre-gl.js": "sha384-X6kbdejl82fAIaiA17OIV7LfhWyT6rQvwuUjE6h1+vcrMM+DMjVkzy6lgHDrNksF",
    "maplibre-gl.css": "sha384-uTttxo/aOKbdE5RlD/SPzSDoDmNvGlUYPjONi2MN/b7c9HPSvW07OIuyP7uL6jxK",
}
_ORIGIN = re.compile(r"https?://[A-Za-z0-9.-]+(:[0-9]+)?(?=/)")
_STATIC = files(__package__) / "static"
_MEDIA_TYPES = {"js": "text/javascript", "css": "text/css", "svg": "image/svg+xml"}


@dataclass(frozen=True, slots=True)
class Page:
    """The handlers for the page and its static files."""

    maplibre: Path | None
    """A local folder with MapLibre GL JS. If this is None, browsers load it from a CDN."""
    basemap: str | None = None
    """The URL of Web Mercator image tiles to draw under the layers."""
    basemap_credit: str | None = None

    def __post_init__(self) -> None:
        url = self.basemap
        if url is not None and not (_ORIGIN.match(url) and all(f"{{{a}}}" in url for a in "zxy")):
            raise ProjectError(
                "--basemap is not a URL of tiles.\nGive one with {z}, {x} and {y}, such as "
                "https://tiles.example.org/{z}/{x}/{y}.png."
            )
        for name in _INTEGRITY:
            if self.maplibre and not (self.maplibre / name).is_file():
                raise ProjectError(
                    f"{self.maplibre} holds no {name}.\n"
                    "Point --maplibre at the dist folder of the npm package "
                    f"maplibre-gl@{MAPLIBRE_VERSION}."
                )

    def index(self, request: Request) -> Response:
        """Send the page, with a content security policy that allows only its own scripts."""
        home = "-/static/" if self.maplibre else MAPLIBRE_HOME
        integrity = {
            name.rpartition(".")[2]: "" if self.maplibre else f' integrity="{digest}" crossorigin'
            for name, digest in _INTEGRITY.items()
        }
        template = Template((_STATIC / "index.html").read_text("utf-8"))
        text = template.substitute(
            integrity,
            home=home,
            basemap=html.escape(self.basemap or ""),
            credit=html.escape(self.basemap_credit or ""),
        )
        origin = found[0] if (found := _ORIGIN.match(self.basemap or "")) else ""
        sources = "'self'" if self.maplibre else f"'self' {MAPLIBRE_HOME}"
        policy = (
            f"default-src 'self'; script-src {sources}; style-src {sources}; worker-src blob:; "
            f"img-src 'self' data: blob: {origin}; connect-src 'self' {origin}; base-uri 'none'"
        )
        return Response(text, 200, {"content-security-policy": policy}, "text/html")

    def static(self, request: Request) -> Response:
        """Send one of the page's files, or one of the local MapLibre files."""
        by_name = {file.name: file for file in _STATIC.iterdir()}
        by_name |= {name: self.maplibre / name for name in _INTEGRITY if self.maplibre}
        name = request.path_params["name"]
        if name not in by_name or not (media_type := _MEDIA_TYPES.get(name.rpartition(".")[2])):
            raise HTTPException(404)
        return Response(by_name[name].read_bytes(), 200, {"cache-control": "no-cache"}, media_type)
