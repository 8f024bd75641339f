"""A layer's recipe: its settings, with defaults filled in and files known by their digests."""

from geo_assets.core.errors import ProjectError
from geo_assets.core.grid import Matrices
from geo_assets.core.keys import VECTOR_RENDERER, Recipe
from geo_assets.core.matrix_sets import parse_matrices
from geo_assets.core.styles import Classes, Rgb, Terrain
from geo_assets.project.references import Reference, References
from geo_assets.project.settings import LayerSettings

_QUALITY = 85


def recipe_of(layer: str, settings: LayerSettings, references: References) -> Recipe:
    # A file counts by its content, so that moving it rebuilds nothing.
    unnamed = {"bands": None, **({"file": "colours"} if "colours" in references else {})}
    style = (settings.style or Rgb()).model_copy(update=unnamed)
    grid, matrices = settings.grid, None
    if "grid" in references:
        grid, matrices = _grid_in(references["grid"], layer, settings)
    if settings.kind == "vector":
        return Recipe(
            version=settings.version,
            format="mvt",
            crs=settings.crs,
            grid=grid,
            matrices=matrices,
            references={kind: one.sha256.hex() for kind, one in references.items()} or None,
            name=layer,
            key=settings.key,
            properties=None if (kept := settings.properties) is None else tuple(sorted({*kept})),
            encoding=settings.encoding,
            source_layer=settings.source_layer,
            renderer=VECTOR_RENDERER,
        )
    exact = isinstance(style, Terrain | Classes) and not settings.quality
    lossless = exact if settings.lossless is None else settings.lossless
    lossy = settings.format == "jpeg" or (settings.format == "webp" and not lossless)
    return Recipe(
        version=settings.version,
        style=style,
        format=settings.format or "png",
        quality=settings.quality or _QUALITY if lossy else None,
        background=settings.background or "#ffffff" if settings.format == "jpeg" else None,
        resampling=settings.resampling or ("nearest" if isinstance(style, Classes) else "bilinear"),
        crs=settings.crs,
        nodata=settings.nodata,
        scale=settings.scale,
        offset=settings.offset,
        bands=tuple(bands) if (bands := settings.chosen_bands) else None,
        variable=settings.variable,
        grid=grid,
        matrices=matrices,
        tile_size=settings.tile_size or (matrices.tile_size if matrices else 256),
        references={kind: one.sha256.hex() for kind, one in references.items()} or None,
    )


def _grid_in(file: Reference, layer: str, settings: LayerSettings) -> tuple[str, Matrices]:
    try:
        name, matrices = parse_matrices(file.data)
    except ValueError as error:
        raise ProjectError(
            f"{file.path} cannot be a grid: {error}.\nCorrect it, or grid under [layers.{layer}]."
        ) from None
    if (settings.tile_size or matrices.tile_size) not in (256, 512):
        raise ProjectError(
            f"{file.path} has tiles of {matrices.tile_size} pixels.\n"
            f"Set tile_size to 256 or 512 under [layers.{layer}]."
        )
    return name, matrices
