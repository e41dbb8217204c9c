"""The engine as a client meets it: the REST methods, the choice among open engines, and map tiles."""

from __future__ import annotations

import gc
import hashlib
import json
import re
import secrets
import threading
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.resources import files
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import parse_qs, unquote, urlsplit

import httplib2
import numpy as np
import pandas as pd
from filelock import FileLock

from gee_drought.offline import asset_methods, limits, local_files
from gee_drought.offline.evaluator import evaluate
from gee_drought.offline.library import Library
from gee_drought.offline.limits import DROPPED, REFUSALS, Faults, Refusal, unsupported
from gee_drought.offline.replies import npy, png_tile, reply
from gee_drought.offline.store import Store, Superseded
from gee_drought.offline.tasks import Queue
from gee_drought.offline.values import Image

# --- Where a user's own `ee` calls go while several offline engines are open.

MARK = re.compile(r"offline-store-[0-9a-f]{12}")


class Switchboard:
    """A request goes to the engine whose mark its graph carries, or else to the one that was used last."""

    is_switchboard = True
    current: Engine

    def __init__(self) -> None:
        self.marked: dict[str, Engine] = {}

    def request(self, uri: str, method: str = "GET", body: str | None = None, *_: Any, **__: Any) -> tuple[Any, bytes]:
        marks = dict.fromkeys(MARK.findall(body or ""))
        engines = [self.marked[mark] for mark in marks if mark in self.marked]
        if engines:
            self.current = engines[0]
        return self.current.request(uri, method, body, beside=engines[1:])


SWITCHBOARD = Switchboard()


# --- The REST methods, behind the interface of an HTTP transport, so that the client needs no socket.

ROUTE = re.compile(r"/v1\w*/(projects/([^/:]+)(?:/([^/:]+))?[^:]*)(?::(\w+))?")
LOG_LENGTH = 10_000


class Entry(NamedTuple):
    """One request that was carried out."""

    method: str
    size: int
    reads: set[tuple[str, int | None]]


class Engine:
    def __init__(self, folder: Path, *, generated: bool, announce_tiles: Callable[[str], None]) -> None:
        """Assets and tasks are kept in `folder`. With `generated`, catalog ids serve the demo world.

        `announce_tiles` is told the address of the map tiles, whenever a map is made.
        """
        self.store, self.generated = Store(folder), generated
        self._announce_tiles = announce_tiles
        self.today: pd.Timestamp | None = None
        """The generated world has only what would have arrived by this day."""
        self.faults = Faults()
        self.has_partial_masks = False
        """See Library."""
        self.queue = Queue(folder / "tasks", self.faults)
        self.log: deque[Entry] = deque(maxlen=LOG_LENGTH)
        self._maps: dict[str, Image] = {}
        self._tile_url: str | None = None
        self._turn = threading.RLock()

    def take_plain_calls(self) -> Switchboard:
        SWITCHBOARD.current = self
        return SWITCHBOARD

    def mark(self) -> str:
        """Text that brings a user's request to this engine, wherever it stands in the graph."""
        digest = hashlib.sha256(repr((self.store.folder, self.generated)).encode()).hexdigest()
        mark = f"offline-store-{digest[:12]}"
        SWITCHBOARD.marked[mark] = self
        return mark

    def image_reads(self, *, by_tasks: bool) -> Counter[tuple[str, int]]:
        """For each dated image, by its asset and time: how many tasks, or how many other requests, read its pixels."""
        entries = (entry for entry in self.log if entry.method.startswith("operations:") == by_tasks)
        return Counter((asset, time) for entry in entries for asset, time in entry.reads if time is not None)

    def serve_file(self, path: Path, band: str, project: str, first_month: str | None) -> local_files.ServedFile:
        with self._turn:
            return local_files.serve(self.store, path, band, project, first_month)

    def request(
        self, uri: str, method: str = "GET", body: str | None = None, *_: Any, beside: Sequence[Engine] = (), **__: Any
    ) -> tuple[Any, bytes]:
        """`beside` are other engines whose images the graph reads too."""
        url = urlsplit(uri)
        path = unquote(url.path)
        if path.endswith(("/$discovery/rest", "/algorithms")):
            # The client ships both documents for its own tests.
            name = "algorithms.json" if path.endswith("/algorithms") else "cloud_api_discovery_document.json"
            return httplib2.Response({"status": 200}), (files("ee") / "tests" / name).read_bytes()
        with self._turn, np.errstate(all="ignore"), _without_collector():
            fault, status = self.faults.draw(path), 200
            try:
                if fault in REFUSALS:
                    raise Refusal(*REFUSALS[fault])
                answer = self._answer(method, path, parse_qs(url.query), body or "{}", beside)
            except Refusal as refusal:
                status, answer = refusal.status, {"error": {"code": refusal.status, "message": str(refusal)}}
        if fault == DROPPED:
            raise ConnectionResetError("Connection reset by peer")
        content = answer if isinstance(answer, bytes) else json.dumps(answer).encode()
        quota = limits.OVER_QUOTA if self.faults.is_over_quota else {}
        return httplib2.Response({"status": status, "content-type": "application/json", **quota}), content

    def _answer(self, verb: str, path: str, query: dict[str, list[str]], body: str, beside: Sequence[Engine]) -> Any:
        if len(body.encode()) > limits.REQUEST_BYTES:
            raise Refusal(f"Request payload size exceeds the limit: {limits.REQUEST_BYTES} bytes.")
        route = ROUTE.fullmatch(path)
        if route is None:
            raise unsupported(f"{verb} {path}")
        _, _, resource, action = route.groups()
        request = json.loads(body)
        library = Library(
            self.store, self.generated, self.today, [Library(each.store, each.generated, each.today) for each in beside]
        )
        library.has_partial_masks = self.has_partial_masks
        library.workload.most_calls = self.faults.most_calls
        self.log.append(Entry(f"{resource}:{action or verb}", len(body), library.reads))
        try:
            return self._carry_out(route, verb, query, request, library)
        except Superseded:
            return self._answer(verb, path, query, body, beside)
        finally:
            library.forget()

    def _carry_out(
        self, route: re.Match[str], verb: str, query: dict[str, list[str]], request: Any, library: Library
    ) -> Any:
        name, project, resource, action = route.groups()
        match resource, action or verb:
            case "value", "compute":
                result = json.dumps({"result": reply(evaluate(request["expression"], library))}).encode()
                if len(result) > limits.VALUE_BYTES:
                    raise Refusal("Computed value is too large.")
                return result
            case "image", "computePixels":
                return npy(evaluate(request["expression"], library), request, library.workload)
            case "maps", "POST":
                return self._new_map(project, evaluate(request["expression"], library))
            case "image" | "table", "export":
                return self.queue.submit(project, "EXPORT_IMAGE" if resource == "image" else "EXPORT_FEATURES", request)
            case "operations", "GET" if name.endswith("/operations"):
                return {"operations": self.queue.all()}
            case "operations", "GET":
                # Two processes that wait for one task must not both carry it out.
                with FileLock(self.store.folder / "tasks.lock"):
                    return self.queue.poll(name, library)
            case "operations", "cancel":
                with FileLock(self.store.folder / "tasks.lock"):
                    self.queue.cancel(name)
                return {}
            case "assets", "GET":
                return asset_methods.describe(name, library)
            case "assets", "listAssets":
                return asset_methods.listing(name, library)
            case "assets", "testIamPermissions":
                asked = request["permissions"] if library.record(name) else []
                return {"permissions": [each for each in asked if each not in self.faults.denied]}
            case "assets", "POST" if "assetId" not in query:
                return asset_methods.create_root(name, library)
            case "assets", "POST":
                return asset_methods.create(f"{name}/{query['assetId'][0]}", request, library)
            case "assets", "copy":
                return asset_methods.copy(name, request["destinationName"], library)
            case "assets", "PATCH":
                return asset_methods.update(name, request, library)
            case "assets", "DELETE":
                return asset_methods.delete(name, library)
        raise unsupported(f"{verb} {route[0]}")

    def _new_map(self, project: str, image: Image) -> dict[str, str]:
        if self._tile_url is None:
            self._tile_url = serve(self._draw)
        self._announce_tiles(self._tile_url)
        name = f"projects/{project}/maps/{secrets.token_urlsafe(24)}"
        self._maps[name] = image
        return {"name": name}

    def _draw(self, name: str, zoom: int, x: int, y: int) -> bytes:
        if name not in self._maps:
            raise Refusal("Not found.", 404)
        with self._turn, np.errstate(all="ignore"):
            return png_tile(self._maps[name], zoom, x, y)


@contextmanager
def _without_collector() -> Iterator[None]:
    """A graph makes millions of small objects that live to its end, so scanning them over and over is waste."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        gc.collect(0)
        if was_enabled:
            gc.enable()


# --- Map tiles for a browser: the engine's only port. It is on loopback, and each map's path holds a random secret.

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
