"""Small web servers on the loopback interface, which note what they are asked."""

import http.client
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import urlsplit


@contextmanager
def web_server(answer, tls=None):
    """`answer` takes a request, and gives a status, headers and a body.

    The body may be an iterator of pieces if the headers have Content-Length. `tls` is a
    server's SSLContext.
    """

    class Handler(BaseHTTPRequestHandler):
        def respond(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            request = SimpleNamespace(
                method=self.command, path=self.path, headers=self.headers, body=body
            )
            server.requests.append(request)
            status, headers, body = answer(request)
            is_whole = isinstance(body, bytes)
            request.sent = len(body) if is_whole else int(headers["Content-Length"])
            self.send_response_only(status)
            for name, value in {"Content-Length": str(request.sent), **headers}.items():
                self.send_header(name, value)
            self.end_headers()
            with suppress(ConnectionError):
                for piece in [body] if is_whole else body:
                    self.wfile.write(piece)

        do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = respond  # noqa: N815

    class Server(ThreadingHTTPServer):
        request_queue_size = 64  # With the default, a pool's connections wait a second to retry.

    with Server(("127.0.0.1", 0), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        scheme = "https" if tls else "http"
        server.requests, server.url = [], f"{scheme}://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def forward(request, endpoint):
    """The answer of one of the tests' own servers."""
    connection = http.client.HTTPConnection(urlsplit(endpoint).netloc)
    try:
        connection.request(request.method, request.path, request.body, dict(request.headers))
        reply = connection.getresponse()
        headers = {k: v for k, v in reply.getheaders() if k != "Transfer-Encoding"}
        return reply.status, headers, reply.read()
    finally:
        connection.close()
