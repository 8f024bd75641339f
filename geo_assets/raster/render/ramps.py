"""Colour ramps, which map values to colours."""

from collections.abc import Sequence

import cv2
import numpy as np

from geo_assets.core.colours import Colour, parse_colour
from geo_assets.core.styles import RampName
from geo_assets.raster.render.pixels import Bytes, Floats, as_bytes

Stops = Sequence[tuple[float, Colour]]

_OWN = {
    "grey": "#000000 #ffffff",
    "elevation": "#5f9c6e #a3c184 #e3dba0 #cfa96f #a17f62 #b9aca4 #f4f2f0",
    "vegetation": "#8a5a2b #c9a566 #f2edc2 #8fc46a #2f8a3e #0b4a22",
    "diverging": "#1f4e9c #7fb2d6 #f5f5f5 #ee9a76 #a81f2d",
}


def named_stops(name: RampName, low: float, high: float) -> Stops:
    """Return the stops of a named ramp, spread evenly from `low` to `high`."""
    if name in _OWN:
        colours = [*map(parse_colour, _OWN[name].split())]
    else:
        levels = np.arange(256, dtype=np.uint8)[:, None]
        table = cv2.applyColorMap(levels, getattr(cv2, f"COLORMAP_{name.upper()}"))[:, 0]
        colours = [(red, green, blue, 255) for blue, green, red in table.tolist()]
    return list(zip(np.linspace(low, high, len(colours)).tolist(), colours, strict=True))


class ColourRamp:
    """Interpolates linearly between its stops. Values beyond an end get the colour of that end."""

    def __init__(self, stops: Stops) -> None:
        values, colours = zip(*stops, strict=True)
        self._values = np.array(values)
        # The lookup table has two entries for each level by which a channel changes.
        steps = 2 * np.abs(np.diff(colours, axis=0)).max(axis=1, initial=1)
        self._places = np.cumsum([0, *steps])
        every = np.arange(self._places[-1] + 1)
        channels = [np.interp(every, self._places, channel) for channel in np.transpose(colours)]
        self._table = as_bytes(np.column_stack(channels))

    def __call__(self, values: Floats) -> Bytes:
        """Return the RGBA colours of the values, of the shape (row, column, 4)."""
        places = np.interp(values, self._values, self._places) + 0.5
        return np.asarray(self._table.take(places.astype(np.intp), axis=0))
