"""A loopback HTTP server for a WSGI app.

Werkzeug's server closes every connection, and a pooled one (waitress, cheroot) can deadlock when
a request runs a function that calls back in. So this one keeps a thread per open connection.
"""

import contextlib
import io
import logging
import socket
import socketserver
import sys
import threading
from http.server import BaseHTTPRequestHandler
from typing import Any
from urllib.parse import unquote
from wsgiref.types import WSGIApplication, WSGIEnvironment

from werkzeug.serving import DechunkedInput
from werkzeug.test import run_wsgi_app

_HOST = "127.0.0.1"
_log = logging.getLogger(__name__)


def serve(wsgi_app: WSGIApplication, port: int = 0) -> "Server":
    """Starts a server on 127.0.0.1, on a thread of its own. Port 0 picks a free one."""
    server = Server(wsgi_app, port)
    threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
    return server


class Server(socketserver.ThreadingTCPServer):
    """An HTTP server with a thread for each open connection."""

    allow_reuse_address = True
    daemon_threads = True
    request_queue_size = 512

    def __init__(self, app: WSGIApplication, port: int) -> None:
        super().__init__((_HOST, port), _Handler)
        self.app = app
        self.port = self.server_address[1]
        self.url = f"http://{_HOST}:{self.port}"
        self._connections: set[socket.socket] = set()

    def stop(self) -> None:
        self.shutdown()
        self.server_close()
        for connection in list(self._connections):
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def answer(
        self, method: str, target: str, headers: dict[str, str], body: bytes
    ) -> tuple[str, dict[str, str], bytes]:
        """Runs one request through the app, and returns the status, headers and body."""
        environ = self._environ(method, target, headers, body)
        try:
            chunks, status, app_headers = run_wsgi_app(self.app, environ, buffered=True)
            body, headers = b"".join(chunks), dict(app_headers)
        except ConnectionError:
            raise  # an app's way to lose the reply
        except Exception as error:  # noqa: BLE001 (the client must get an answer)
            _log.exception("The sandbox failed on %s %s", method, target)
            status, body, headers = "500 Internal Server Error", repr(error).encode(), {}
        if method != "HEAD":
            headers = {k: v for k, v in headers.items() if k.lower() != "content-length"}
            headers["Content-Length"] = str(len(body))
        return status, headers, body

    def _environ(
        self, method: str, target: str, headers: dict[str, str], body: bytes
    ) -> WSGIEnvironment:
        path, _, query = target.partition("?")
        named = {f"HTTP_{k.upper().replace('-', '_')}": v for k, v in headers.items()}
        return {
            **named,
            "REQUEST_METHOD": method,
            "SCRIPT_NAME": "",
            "PATH_INFO": unquote(path, "latin-1"),
            "QUERY_STRING": query,
            "RAW_URI": target,  # an ARN in a path has encoded slashes, which PATH_INFO loses
            "CONTENT_TYPE": named.get("HTTP_CONTENT_TYPE", ""),
            "CONTENT_LENGTH": str(len(body)),
            "REMOTE_ADDR": _HOST,
            "SERVER_NAME": _HOST,
            "SERVER_PORT": str(self.port),
            "SERVER_PROTOCOL": "HTTP/1.1",
            "wsgi.version": (1, 0),
            "wsgi.url_scheme": "http",
            "wsgi.input": io.BytesIO(body),
            "wsgi.input_terminated": True,
            "wsgi.errors": sys.stderr,
            "wsgi.multithread": True,
            "wsgi.multiprocess": False,
            "wsgi.run_once": False,
        }

    def process_request(self, request: Any, client_address: Any) -> None:
        self._connections.add(request)
        super().process_request(request, client_address)

    def close_request(self, request: Any) -> None:
        self._connections.discard(request)
        super().close_request(request)

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), ConnectionError):
            _log.exception("The sandbox could not read a request")


class _Handler(BaseHTTPRequestHandler):
    server: Server
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def _respond(self) -> None:
        if self.headers.get("Transfer-Encoding", "").lower() == "chunked":
            sent = DechunkedInput(self.rfile).read()  # type: ignore[arg-type]
            del self.headers["Transfer-Encoding"]
        else:
            sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        status, headers, body = self.server.answer(
            self.command, self.path, dict(self.headers.items()), sent
        )
        head = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
        self.wfile.write(f"HTTP/1.1 {status}\r\n{head}\r\n".encode("latin-1") + body)

    do_DELETE = do_GET = do_HEAD = do_PATCH = do_POST = do_PUT = _respond

    def log_message(self, format: str, *args: Any) -> None:
        pass
