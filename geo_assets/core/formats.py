"""The file formats of tiles, and the kind of layer that each belongs to."""

from typing import Literal, NamedTuple

Format = Literal["png", "webp", "jpeg", "mvt"]
KindName = Literal["raster", "vector"]


class TileFormat(NamedTuple):
    """What code that is shared by all kinds of layer needs to know about a format."""

    kind: KindName
    extension: str
    media_type: str
    is_image: bool = True
    other_extensions: tuple[str, ...] = ()
    """Further extensions under which clients ask for such tiles."""


FORMATS: dict[Format, TileFormat] = {
    "png": TileFormat("raster", "png", "image/png"),
    "webp": TileFormat("raster", "webp", "image/webp"),
    "jpeg": TileFormat("raster", "jpg", "image/jpeg", other_extensions=("jpeg",)),
    "mvt": TileFormat(
        "vector",
        "mvt",
        "application/vnd.mapbox-vector-tile",
        is_image=False,
        other_extensions=("pbf",),
    ),
}
EXTENSIONS = {name: format_.extension for name, format_ in FORMATS.items()}
