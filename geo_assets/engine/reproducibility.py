"""Whether this process would render the bytes that a revision's work keys stand for.

The bytes depend on the renderer's version, on the libraries and on PROJ's datum grids. All three
are in the keys, as they were in the process that opened the revision.
"""

from dataclasses import replace

import pyproj
import rasterio

from geo_assets.core.errors import SceneChanged
from geo_assets.core.keys import Recipe, sha256
from geo_assets.core.libraries import library_versions
from geo_assets.ledger.revisions import Revision
from geo_assets.project import Layer
from geo_assets.raster.render.probe import rendering_digest
from geo_assets.raster.survey import why_reread
from geo_assets.sources.cutline import load_cutline
from geo_assets.sql import Connection, fetch_one


class LibrariesDiffer(SceneChanged):
    """The revision was opened by a process that renders other bytes than this one."""


def with_libraries(connection: Connection, layer: Layer) -> Layer:
    """Return the layer with the digest of this process's libraries in its recipe."""
    return replace(layer, libraries=_libraries_digest(connection, layer, layer.recipe))


def why_irreproducible(connection: Connection, layer: Layer, revision: Revision) -> str | None:
    """Name what differs from the process that opened the revision, or return None."""
    recipe = revision.recipe
    if not recipe.has_current_renderer:
        return "renderer"
    if recipe.libraries != _libraries_digest(connection, layer, recipe):
        return "libraries"
    grid = recipe.load_grid()
    return next(filter(None, (why_reread(scene.facts, grid) for scene in revision.scenes)), None)


def check_reproducible(connection: Connection, layer: Layer, revision: Revision) -> None:
    """Raise LibrariesDiffer rather than store other bytes under the revision's keys."""
    if difference := why_irreproducible(connection, layer, revision):
        versions = ", ".join(f"{name} {number}" for name, number in library_versions().items())
        raise LibrariesDiffer(
            f"Revision {revision.number} of {layer.name} was opened by a process whose "
            f"{difference} would give other tiles than this one's ({versions}). Nothing was "
            "rendered.\nInstall the same versions and datum grids on every worker. After an "
            f"upgrade, run `geo-assets build` or materialize {layer.name}/scenes."
        )


def versions_for_step(connection: Connection, recipe: Recipe) -> dict[str, str]:
    """Return the versions that the lineage records with a step that renders tiles."""
    if recipe.is_vector:
        server = fetch_one(connection, "vector_probe")
        return {**library_versions(), "postgis": server.postgis, "geos": server.geos}
    return {
        **library_versions(),
        "gdal": rasterio.__gdal_version__,
        "proj": pyproj.proj_version_str,
    }


def _libraries_digest(connection: Connection, layer: Layer, recipe: Recipe) -> str:
    if recipe.is_vector:
        return sha256(fetch_one(connection, "vector_probe").tile).hex()[:32]
    cutline = layer.references.get("cutline") if "cutline" in (recipe.references or ()) else None
    shift = load_cutline(cutline, recipe.load_grid()).transformation if cutline else None
    return f"{rendering_digest(recipe)} {shift or ''}".rstrip()
