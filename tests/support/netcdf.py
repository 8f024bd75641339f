"""A writer of classic NetCDF files, which can put a variable's dimensions in any order."""

import struct

import numpy as np

_DIMENSIONS, _VARIABLES, _ATTRIBUTES, _CHAR, _DOUBLE = 10, 11, 12, 2, 6


def write_netcdf(path, dimensions, variables):
    """Write `variables`, a dict of name: (dimension names, values, text attributes), as doubles."""

    def header(offset):
        parts = [b"CDF\1", _integers(0, _DIMENSIONS, len(dimensions))]
        parts += [_text(name) + _integers(size) for name, size in dimensions.items()]
        parts.append(_integers(0, 0, _VARIABLES, len(variables)))
        for name, (over, values, attributes) in variables.items():
            parts += [_text(name), _integers(len(over), *map(list(dimensions).index, over))]
            parts.append(_integers(_ATTRIBUTES if attributes else 0, len(attributes)))
            parts += [_text(k) + _integers(_CHAR) + _text(v) for k, v in attributes.items()]
            parts.append(_integers(_DOUBLE, 8 * np.size(values), offset))
            offset += 8 * np.size(values)
        return b"".join(parts)

    data = (np.asarray(values, ">f8").tobytes() for _, values, _ in variables.values())
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(header(len(header(0))) + b"".join(data))
    return path


def _integers(*numbers):
    return struct.pack(f">{len(numbers)}i", *numbers)


def _text(text):
    data = text.encode()
    return _integers(len(data)) + data + bytes(-len(data) % 4)
