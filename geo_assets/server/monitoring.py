"""Handle `/healthz` and `/metrics`, count the requests, and log those that fail."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from geo_assets.ledger.health import layer_health
from geo_assets.ledger.status import layer_state
from geo_assets.project import Layer
from geo_assets.server.catalog import Catalog
from geo_assets.server.connections import ReadOnlyPool
from geo_assets.sql import Connection

_log = logging.getLogger("uvicorn.error")

_LOGGED_PATH = 300
_NO_STORE = {"cache-control": "no-store"}
_PROMETHEUS_TEXT = "text/plain; version=0.0.4"
_GAUGES = {
    "age_seconds": "The time since the watermark of the served release.",
    "fresh": "Whether the layer has a watermark, and serves one no older than its max_age.",
    "pending": "The number of blocks and overviews that are not built yet.",
    "release": "The number of the release that is served, or 0 if there is none.",
    "staged": "The number of the release that awaits approval, or 0 if there is none.",
    "held": "Whether a rollback keeps later releases from being served.",
    "last_failure_timestamp_seconds": "When work on the layer last failed, or 0 if it never has.",
    "failing": "Whether the layer has not been up to date since its last failure.",
}


@dataclass(frozen=True, slots=True)
class MonitoringRoutes:
    """The handlers of the routes for load balancers and for Prometheus."""

    catalog: Catalog
    pool: ReadOnlyPool
    _requests: Counter[tuple[str, int]] = field(default_factory=Counter)
    """The number of responses by layer and status. Other requests have an empty layer."""

    async def health(self, request: Request) -> Response:
        """Send 200 if the database answers. Its failure becomes a 503, as on every route."""
        await self.catalog.served_releases()
        return PlainTextResponse("ok\n", headers=_NO_STORE)

    async def metrics(self, request: Request) -> Response:
        """Send the metrics in Prometheus's text format."""
        await self.catalog.served_releases()  # This also reloads an edited project file.
        gauges = await run_in_threadpool(self._read_gauges, [*self.catalog.project.layers.values()])
        text = "".join(f"{line}\n" for line in self._lines(gauges))
        return Response(text, 200, _NO_STORE, _PROMETHEUS_TEXT)

    def counting(self, app: ASGIApp) -> ASGIApp:
        """Wrap an application, so that its responses are counted and its failures logged."""

        async def counted(scope: Scope, receive: Receive, send: Send) -> None:
            async def count_and_send(message: Message) -> None:
                if message["type"] == "http.response.start":
                    name = (
                        scope.get("path_params", {})
                        .get("layer", "")
                        .partition("@")[0]
                        .partition(".")[0]
                    )
                    # Only known layers become labels, or any client could make the counter grow.
                    known_name = name if name in self.catalog.project.layers else ""
                    self._requests[known_name, message["status"]] += 1
                    if message["status"] >= 400:
                        path = ascii(scope["path"][:_LOGGED_PATH])[1:-1]
                        _log.warning("%s %s %s", message["status"], scope["method"], path)
                await send(message)

            await app(scope, receive, count_and_send)

        return counted

    def _read_gauges(self, layers: Iterable[Layer]) -> dict[str, dict[str, float]]:
        with self.pool.connection() as connection:
            return {layer.name: _gauges_of(connection, layer) for layer in layers}

    def _lines(self, gauges: dict[str, dict[str, float]]) -> Iterator[str]:
        # A layer's name has no character that a label would have to escape.
        for gauge, description in _GAUGES.items():
            yield f"# HELP geo_assets_layer_{gauge} {description}"
            yield f"# TYPE geo_assets_layer_{gauge} gauge"
            for layer_name, values in gauges.items():
                if gauge in values:
                    yield f'geo_assets_layer_{gauge}{{layer="{layer_name}"}} {values[gauge]}'
        yield "# HELP geo_assets_requests_total The responses of this server since it started."
        yield "# TYPE geo_assets_requests_total counter"
        counts = {(layer_name, 200): 0 for layer_name in gauges} | self._requests
        for (layer_name, status), count in sorted(counts.items()):
            yield f'geo_assets_requests_total{{layer="{layer_name}",status="{status}"}} {count}'


def _gauges_of(connection: Connection, layer: Layer) -> dict[str, float]:
    state, health = layer_state(connection, layer.name), layer_health(connection, layer.name)
    age = {} if state.age is None else {"age_seconds": round(state.age.total_seconds(), 3)}
    return age | {
        "fresh": int(state.is_fresh(layer.settings.max_age)),
        "pending": state.pending,
        "release": state.release or 0,
        "staged": state.staged or 0,
        "held": int(state.is_held),
        "last_failure_timestamp_seconds": health.failed_at.timestamp() if health.failed_at else 0,
        "failing": int(health.failing),
    }
