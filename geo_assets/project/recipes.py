"""Turn a layer's settings into its recipe, by filling in defaults and hashing the named files."""

from collections.abc import Callable
from typing import Any

from geo_assets.core.errors import ProjectError
from geo_assets.core.formats import KindName
from geo_assets.core.grid import Matrices
from geo_assets.core.keys import VECTOR_RENDERER, Recipe
from geo_assets.core.matrix_sets import parse_matrices
from geo_assets.core.styles import Classes, Rgb, Terrain
from geo_assets.project.references import PER_SCENE, Reference, References
from geo_assets.project.settings import LayerSettings

_DEFAULT_QUALITY = 85

_Fields = dict[str, Any]
"""Fields of a `Recipe`, by name."""


def recipe_of(layer_name: str, settings: LayerSettings, references: References) -> Recipe:
    """Return the layer's recipe. A layer whose kind is still undecided gets a raster recipe.

    Raises:
        ProjectError: If the layer's grid file is invalid or has an unsupported tile size.
    """
    grid, matrices = settings.grid, None
    if "grid" in references:
        grid, matrices = _parse_grid_file(references["grid"], layer_name, settings)
    digests = {kind: file.sha256.hex() for kind, file in references.items()}
    return Recipe(
        version=settings.version,
        crs=settings.crs,
        grid=grid,
        matrices=matrices,
        references={kind: digests[kind] for kind in digests if kind not in PER_SCENE} or None,
        **_FIELDS_OF_KIND[settings.assumed_kind](layer_name, settings, matrices),
    )


def _raster_fields(layer_name: str, settings: LayerSettings, matrices: Matrices | None) -> _Fields:
    """Return the fields that are specific to a raster layer's recipe."""
    style = (settings.style or Rgb()).model_copy(update={"bands": None})
    if getattr(style, "file", None):
        # The recipe holds the colour file's digest instead of its path, so that moving the file
        # rebuilds nothing.
        style = style.model_copy(update={"file": "colours"})
    needs_exact_colours = isinstance(style, Terrain | Classes) and not settings.quality
    lossless = needs_exact_colours if settings.lossless is None else settings.lossless
    lossy = settings.format == "jpeg" or (settings.format == "webp" and not lossless)
    default_resampling = "nearest" if isinstance(style, Classes) else "bilinear"
    return {
        "style": style,
        "format": settings.format or "png",
        "quality": (settings.quality or _DEFAULT_QUALITY) if lossy else None,
        "background": (settings.background or "#ffffff") if settings.format == "jpeg" else None,
        "resampling": settings.resampling or default_resampling,
        "nodata": settings.nodata,
        "scale": settings.scale,
        "offset": settings.offset,
        "bands": tuple(bands) if (bands := settings.chosen_bands) else None,
        "variable": settings.variable,
        "mask": settings.mask,
        "composite": None if settings.composite == "top" else settings.composite,
        "collar": settings.collar,
        "feather": settings.feather or None,
        "expression": settings.expression,
        "expression_ranks": settings.expression_ranks or None,
        "period": settings.period,
        "tile_size": settings.tile_size or (matrices.tile_size if matrices else 256),
    }


def _vector_fields(layer_name: str, settings: LayerSettings, matrices: Matrices | None) -> _Fields:
    """Return the fields that are specific to a vector layer's recipe."""
    zooms = settings.property_zooms
    later = {name: zoom for name, zoom in (zooms or {}).items() if zoom and name != settings.key}
    same_name = ("key", "encoding", "source_layer", "table", "sql", "geometry", "wkt", "decimal")
    return {
        **{name: getattr(settings, name) for name in same_name},
        "format": "mvt",
        "name": layer_name,
        "properties": None if zooms is None else tuple(sorted(zooms)),
        "property_zooms": later or None,
        "where": settings.filters,
        "xy": settings.xy and tuple(settings.xy),
        "gzip": settings.gzip or None,
        "renderer": VECTOR_RENDERER,
    }


_FIELDS_OF_KIND: dict[KindName, Callable[[str, LayerSettings, Matrices | None], _Fields]] = {
    "raster": _raster_fields,
    "vector": _vector_fields,
}


def _parse_grid_file(
    file: Reference, layer_name: str, settings: LayerSettings
) -> tuple[str, Matrices]:
    """Return the name and the tile matrices of the tile matrix set in a JSON file."""
    try:
        name, matrices = parse_matrices(file.data)
    except ValueError as error:
        raise ProjectError(
            f"{file.path} cannot be a grid: {error}.\n"
            f"Correct the file, or change grid under [layers.{layer_name}]."
        ) from None
    if (settings.tile_size or matrices.tile_size) not in (256, 512):
        raise ProjectError(
            f"{file.path} has tiles of {matrices.tile_size} pixels, which is not supported.\n"
            f"Set tile_size to 256 or 512 under [layers.{layer_name}]."
        )
    return name, matrices
