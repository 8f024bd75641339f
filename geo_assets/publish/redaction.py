"""Check that a release has every redaction that the project file now asks for."""

from geo_assets.core.errors import LineageError, StoreError
from geo_assets.core.redaction import Redaction
from geo_assets.ledger.releases import Release, choose_release
from geo_assets.ledger.status import layer_state
from geo_assets.project import Layer
from geo_assets.project.references import read_reference
from geo_assets.publish.target import Target
from geo_assets.sql import Connection, run


def lacks_redaction(connection: Connection, layer: Layer, release: Release) -> bool:
    """Return whether a release shows ground that is now redacted, or shows it in more detail.

    Raises:
        SourceError: If the file of polygons cannot be read.
    """
    if not (setting := layer.settings.redact) or release.recipe.period:
        return False
    import shapely  # Few layers need these, which are slow to import.

    from geo_assets.sources.cutline import load_redacted_area

    file = read_reference(layer.whole.name, layer.settings, layer.folder, "redact")
    area = load_redacted_area(file, release.grid)
    for row in run(
        connection, "redactions_of_release", layer=release.layer, release=release.number
    ):
        if not (area.intersects(footprint := shapely.from_wkb(row.footprint))):
            continue
        exposed = area & footprint
        if row.redaction and Redaction(**row.redaction["method"]).is_as_strong_as(setting):
            exposed -= shapely.from_wkb(row.redaction["area"]).buffer(row.pixel_size / 2)
        if exposed.area:
            return True
    return False


def refuse_unredacted(connection: Connection, layer: Layer, release: Release) -> None:
    """Raise LineageError if the release lacks a redaction that is now in force."""
    if lacks_redaction(connection, layer, release):
        raise LineageError(
            f"Release {release.number} of {layer.name} lacks a redaction that is now in force. "
            "Nothing was changed.\nChoose a release that was built with it, or add "
            "--allow-unredacted."
        )


def refuse_new_unredacted_copy(target: Target, served: int) -> None:
    """Raise StoreError if an empty target would get detail that a staged release redacts."""
    connection, layer, backend = target.connection, target.layer, target.backend
    if not layer.settings.redact or not (staged := layer_state(connection, layer.name).own_staged):
        return
    is_new = backend.size(target.archive) is None if target.archive else backend.is_empty()
    if is_new and lacks_redaction(
        connection, layer, choose_release(connection, layer.name, served)
    ):
        raise StoreError(
            f"{target.location} was not written, because release {served} of {layer.name} lacks a "
            f"redaction that is now in force.\nApprove release {staged}, which is then published."
        )
