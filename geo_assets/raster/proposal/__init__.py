"""Choosing, by looking at a layer's scenes, the settings that its project file leaves open."""

from geo_assets.core.styles import Hillshade
from geo_assets.project import ResolvedLayer
from geo_assets.raster.proposal.bands import propose_bands, propose_variable
from geo_assets.raster.proposal.samples import take_samples
from geo_assets.raster.proposal.style import Trial, propose_nodata, propose_style
from geo_assets.sources.files import SceneFiles

_MOST_SCENES = 32


def measure(layer: ResolvedLayer, listing: list[SceneFiles], trial: Trial) -> ResolvedLayer:
    """The layer with those settings chosen. A scene that cannot be read is left for the survey."""
    few = listing[:: -(-len(listing) // _MOST_SCENES)]
    layer = layer.with_choices(*propose_variable(layer, few))
    layer = layer.with_choices(*propose_bands(layer, few))
    samples = take_samples(layer, few)
    if nodata := propose_nodata(layer, samples):
        samples = take_samples(layer := layer.with_choices(*nodata), few)
    if not samples:
        return layer
    choices = propose_style(layer, samples, trial)
    if layer.settings.style is None and isinstance(choices[0].value, Hillshade):
        # Which reads heights in feet as metres, so its range is measured again.
        choices = propose_style(layer, take_samples(layer.with_choices(*choices), few), trial)
    return layer.with_choices(*choices)
