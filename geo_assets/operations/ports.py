"""Taking a port, or saying why it cannot be had."""

import socket

from geo_assets.core.errors import GeoAssetsError


def listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family, backlog=1024)
    except OSError as error:
        raise GeoAssetsError(
            f"Nothing can listen on {host}:{port}: {error.strerror}.\nChoose another --port."
        ) from error
