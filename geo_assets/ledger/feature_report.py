"""What became of a vector layer's features."""

from dataclasses import dataclass

from geo_assets.sql import Connection, fetch_one, run


@dataclass(frozen=True, slots=True)
class LeftOut:
    zoom: int
    tiles: int
    features: int
    """Counted once for each of those tiles that lacks them."""


@dataclass(frozen=True, slots=True)
class FeatureReport:
    count: int
    repaired: int
    """Of them, those whose shapes were invalid."""
    without_geometry: int
    outside_grid: int
    left_out: list[LeftOut]


def feature_report(connection: Connection, layer: str) -> FeatureReport:
    """For the newest revision."""
    left_out = [LeftOut(*row) for row in run(connection, "left_out_by_zoom", layer=layer)]
    return FeatureReport(
        **fetch_one(connection, "feature_counts", layer=layer)._asdict(), left_out=left_out
    )
