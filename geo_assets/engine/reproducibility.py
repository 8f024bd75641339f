"""Check that this process would render the bytes that a revision's work keys stand for.

The bytes depend on the renderer's version, on the libraries and on PROJ's datum grids. The keys
cover all three as they were in the process that opened the revision.
"""

from geo_assets.core.errors import SceneChanged
from geo_assets.core.keys import Recipe
from geo_assets.core.libraries import library_versions
from geo_assets.engine.kinds import load_kind
from geo_assets.ledger.revisions import Revision
from geo_assets.project import ResolvedLayer
from geo_assets.sql import Connection


class LibrariesDiffer(SceneChanged):
    """The revision was opened by a process that renders other bytes than this one."""


def why_irreproducible(
    connection: Connection, layer: ResolvedLayer, revision: Revision
) -> str | None:
    """Name what differs from the process that opened the revision, or return None."""
    recipe, kind = revision.recipe, load_kind(revision.recipe.kind)
    if not recipe.has_current_renderer:
        return "renderer"
    if recipe.libraries != kind.libraries_digest(connection, layer, recipe):
        return "libraries"
    return min(reasons_to_reread(revision), default=None)


def reasons_to_reread(revision: Revision) -> set[str]:
    """Name everything that has changed on this machine and affects a scene of the revision."""
    kind, grid = load_kind(revision.recipe.kind), revision.recipe.load_grid()
    return set(filter(None, (kind.why_reread(scene.facts, grid) for scene in revision.scenes)))


def check_reproducible(connection: Connection, layer: ResolvedLayer, revision: Revision) -> None:
    """Raise LibrariesDiffer if this process would render different bytes for the revision."""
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
    return library_versions() | load_kind(recipe.kind).library_versions(connection)
