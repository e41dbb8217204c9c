"""Map tiles for a browser: the engine's only port. It is on loopback, and each map's path holds a random secret."""

import re
import threading
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from gee_drought.offline.limits import Refusal

TILE_PATH = re.compile(r"/v1/(projects/[^/]+/maps/[\w-]+)/tiles/(\d{1,2})/(\d{1,10})/(\d{1,10})")


def serve(draw: Callable[[str, int, int, int], bytes]) -> str:
    """Start answering in the background, and return the base URL."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            match = TILE_PATH.fullmatch(self.path)
            try:
                if match is None:
                    raise Refusal("Not found.", 404)
                tile = draw(match[1], int(match[2]), int(match[3]), int(match[4]))
            except Refusal as refusal:
                self.send_error(refusal.status, explain=str(refusal))
                return
            self.send_response(200)
            self.send_header("Content-Type", "image/png")
            self.end_headers()
            self.wfile.write(tile)

        def log_message(self, format: str, *args: Any) -> None:
            """Paths are secrets, and a notebook has no use for an access log."""

    class Server(ThreadingHTTPServer):
        def handle_error(self, request: Any, client_address: Any) -> None:
            """A browser drops the tiles that it has panned away from."""

    server = Server(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.server_port}"
