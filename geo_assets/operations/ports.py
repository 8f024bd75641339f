"""Bind the TCP ports of `geo-assets serve` and `geo-assets ui`."""

import socket

from geo_assets.core.errors import GeoAssetsError


def listen(host: str, port: int) -> socket.socket:
    """Open a listening socket.

    Args:
        host: An IPv4 address, an IPv6 address or a host name.
        port: The port, or 0 for any free port.

    Returns:
        The socket, which the caller must close.

    Raises:
        GeoAssetsError: If the port is taken or forbidden, or the address is not this machine's.
    """
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family, backlog=1024)
    except OSError as error:
        raise GeoAssetsError(
            f"Cannot listen on {host}:{port}: {error.strerror}.\nChoose another --port or --host."
        ) from error
