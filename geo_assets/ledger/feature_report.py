"""Count a vector layer's features, and those that were repaired or left out."""

from dataclasses import dataclass

from geo_assets.sql import Connection, fetch_one, run


@dataclass(frozen=True, slots=True)
class LeftOut:
    """The features that were left out of the tiles of one zoom."""

    zoom: int
    tiles: int
    features: int
    """The number of features. Each is counted once for every tile that it was left out of."""


@dataclass(frozen=True, slots=True)
class FeatureReport:
    """The counts of a vector layer's features."""

    count: int
    repaired: int
    """The number of features whose invalid geometry was repaired."""
    without_geometry: int
    outside_grid: int
    left_out: list[LeftOut]


def feature_report(connection: Connection, layer_name: str) -> FeatureReport:
    """Count the features of the layer's newest revision."""
    left_out = [LeftOut(*row) for row in run(connection, "left_out_by_zoom", layer=layer_name)]
    return FeatureReport(
        **fetch_one(connection, "feature_counts", layer=layer_name)._asdict(), left_out=left_out
    )
