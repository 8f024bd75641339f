"""Describe each of a layer's assets to Dagster: its key, its description and its metadata."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, get_args

import dagster as dg

from geo_assets.core.keys import RENDERERS
from geo_assets.core.locations import is_s3, shown
from geo_assets.orchestration.deployment import Deployment, identifier
from geo_assets.project import Layer
from geo_assets.sources.origins.table import ORIGINS, origin_of

AssetName = Literal["scenes", "plan", "tiles", "overviews", "release"]
"""The last part of the key of a layer's asset."""

_DESCRIPTIONS: dict[AssetName, str] = {
    "scenes": "The source of the layer `{}`. Materializing it lists and hashes the source, and "
    "marks the blocks that a change touches as pending.",
    "plan": "The planned blocks of the layer `{}`, which `scenes` updates. A block is observed "
    "each time that it becomes pending again, which makes its tiles unsynced.",
    "tiles": "The tiles of the layer `{}`, with a partition for each block. A block is missing or "
    "failed while it is pending, and materializing it renders only its stale tiles.",
    "overviews": "The tiles of the layer `{}` at lower zooms than its blocks. When it is "
    "materialized together with `scenes`, it first renders the pending blocks.",
    "release": "The release of the layer `{}`. Materializing it checks that every tile is built, "
    "advances the watermark and publishes the tiles.",
}
_PARENTS: dict[AssetName, tuple[AssetName, ...]] = {
    "plan": ("scenes",),
    # If `tiles` depended on `scenes` directly, every change would make every block unsynced.
    "tiles": ("plan",),
    "overviews": ("scenes", "tiles"),
    "release": ("overviews",),
}


@dataclass(frozen=True, slots=True)
class LayerAsset:
    """One asset of one layer, as `ProjectComponent.get_asset_spec` receives it.

    Attributes:
        layer: The layer, which has the attributes `name` and `settings`.
        name: One of `scenes`, `plan`, `tiles`, `overviews` and `release`.
    """

    layer: Layer
    name: AssetName


SpecMaker = Callable[[LayerAsset], dg.AssetSpec]


def default_spec(asset: LayerAsset, deployment: Deployment) -> dg.AssetSpec:
    """Describe an asset. Users' Dagster histories hold its key, so that must not change."""
    layer, prefix = asset.layer, deployment.key_prefix
    parents = [dg.AssetKey([*prefix, layer.name, name]) for name in _PARENTS.get(asset.name, ())]
    if asset.name == "scenes" and layer.asset:
        parents.append(dg.AssetKey.from_user_string(layer.asset))
    # Any other release of geo-assets makes the same tiles, and must not make them look unsynced.
    kind = layer.settings.assumed_kind
    return dg.AssetSpec(
        [*prefix, layer.name, asset.name],
        deps=parents,
        description=_DESCRIPTIONS[asset.name].format(layer.name),
        group_name=identifier(*prefix, layer.name),
        code_version=f"renderer-{RENDERERS[kind]}",
        kinds=_kinds(asset),
        owners=list(deployment.owners),
        metadata=_metadata(layer),
        partitions_def=_partitions(layer, deployment) if asset.name in ("plan", "tiles") else None,
    )


def layer_specs(
    layer: Layer, deployment: Deployment, make_spec: SpecMaker | None = None
) -> dict[AssetName, dg.AssetSpec]:
    """Return the spec of each asset. If `make_spec` changes a key, the dependencies follow it."""
    assets = [LayerAsset(layer, name) for name in get_args(AssetName)]
    defaults = {asset.name: default_spec(asset, deployment) for asset in assets}
    if make_spec is None:
        return defaults
    specs = {asset.name: make_spec(asset) for asset in assets}
    new_keys = {defaults[name].key: spec.key for name, spec in specs.items()}
    return {
        name: spec.replace_attributes(
            deps=[
                dg.AssetDep(new_keys[dep.asset_key]) if dep.asset_key in new_keys else dep
                for dep in spec.deps
            ],
            partitions_def=defaults[name].partitions_def,
        )
        for name, spec in specs.items()
    }


def _partitions(layer: Layer, deployment: Deployment) -> dg.DynamicPartitionsDefinition:
    return dg.DynamicPartitionsDefinition(
        name="_".join([*deployment.key_prefix, layer.name, "blocks"])
    )


def _kinds(asset: LayerAsset) -> set[str]:
    layer = asset.layer
    if asset.name == "scenes":
        origin = next(name for name, origin in ORIGINS.items() if origin is origin_of(layer))
        return {{"bucket": "s3", "folder": "file", "asset": "dagster"}.get(origin, origin)}
    if asset.name == "plan":
        return {"postgres"}
    if asset.name == "release":
        return {"postgres", *("s3" if is_s3(target) else "file" for target in layer.targets)}
    return {"tiles", *filter(None, [layer.settings.format])}


def _metadata(layer: Layer) -> dict[str, Any]:
    zooms = layer.settings.zoom
    return {
        "source": dg.MetadataValue.text(", ".join(map(shown, layer.sources))),
        "grid": dg.MetadataValue.text(layer.settings.grid),
        "zooms": f"{zooms[0]} to {zooms[1]}" if zooms else "measured from the source",
        "targets": dg.MetadataValue.text(", ".join(layer.settings.publish) or "none"),
        **({"period": layer.settings.period} if layer.settings.period else {}),
    }
