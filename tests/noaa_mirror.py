"""A loopback server that holds stations in the layout of NOAA's GHCN-Daily bucket, and fails on request."""

import gzip
import hashlib
import threading
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pandas as pd


def station_path(station):
    return f"/csv.gz/by_station/{station}.csv.gz"


MONTHLY_LIST = "/ghcnm/doc/ghcn-m_v4_prcp_inventory.txt"


def monthly_path(station):
    return f"/ghcnm/access/{station}.csv"


def monthly_rows(station, months, rain):
    name = f'"SITE {station}"'
    start = f"{station},{name:>40},{11:9.4f},{21:10.4f},{100:8.1f}"
    return "".join(
        f"{start},{month.strftime('%Y%m')},{round(mm * 10):6}, , ,M,     1\n"
        for month, mm in zip(months, rain, strict=True)
    )


def rows_of(station, months, **elements):
    """A month's rain falls on its first day, and its other elements are the same every day. All are in tenths."""
    days = pd.date_range(months[0].start_time, months[-1].end_time)
    at, dates = days.to_period("M").asi8 - months[0].ordinal, days.strftime("%Y%m%d")
    lines = []
    for element, monthly in elements.items():
        values = (pd.Series(monthly).to_numpy()[at] * 10).round().astype(int) * ((days.day == 1) | (element != "PRCP"))
        lines += [f"{station},{date},{element},{value},,,7,\n" for date, value in zip(dates, values, strict=True)]
    return "".join(lines)


class Mirror:
    def __init__(self):
        self.files = {"/ghcnd-stations.txt": b"", "/ghcnd-inventory.txt": b""}
        # By path, what each of the next requests gets: a status, "cut", "cut without a length" or "page".
        self.faults = defaultdict(list)
        self.requests = []
        self.server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self.server.mirror = self
        self.url = f"http://127.0.0.1:{self.server.server_port}/"
        threading.Thread(target=self.server.serve_forever, args=(0.01,), daemon=True).start()

    def stop(self):
        self.server.shutdown()
        self.server.server_close()

    def add(self, station, lat, lon, rows=None, years=(1950, 2026), elements=("PRCP", "TMAX", "TMIN"), wmo=""):
        place = f"{station} {lat:8.4f} {lon:9.4f}"
        self.files["/ghcnd-stations.txt"] += f"{place}  100.0    {'SITE ' + station:<30}         {wmo:>5}\n".encode()
        for element in elements:
            self.files["/ghcnd-inventory.txt"] += f"{place} {element} {years[0]} {years[1]}\n".encode()
        if rows is not None:
            self.put(station, rows)

    def add_monthly(self, station, lat, lon, rows, years=(1950, 2026), wmo="99999"):
        line = f"{station} {lat:8.4f} {lon:9.4f}  100.0    {'MONTHLY ' + station:<38} {wmo} {years[0]} {years[1]}\n"
        self.files[MONTHLY_LIST] = self.files.get(MONTHLY_LIST, b"") + line.encode()
        self.files[monthly_path(station)] = rows.encode()

    @property
    def files_sent(self):
        return sum(status == 200 for _, status, _ in self.requests)

    def put(self, station, rows):
        self.files[station_path(station)] = gzip.compress(rows.encode(), 1, mtime=0)

    def answers(self, path):
        return [(status, size) for asked, status, size in self.requests if asked == path]


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        mirror = self.server.mirror
        body, fault = mirror.files.get(self.path), (mirror.faults[self.path] or [None]).pop(0)
        if body is None or isinstance(fault, int):
            return self._answer(fault or 404)
        if fault == "page":
            return self._answer(200, b"<html>Sign in to this network</html>\n")
        headers = {"ETag": f'"{hashlib.md5(body).hexdigest()}"'}
        if self.headers["If-None-Match"] == headers["ETag"]:
            return self._answer(304)
        is_continued = self.headers["If-Range"] == headers["ETag"]
        start = int(self.headers["Range"][6:-1]) if is_continued else 0
        if is_continued:
            headers["Content-Range"] = f"bytes {start}-{len(body) - 1}/{len(body)}"
        if fault != "cut without a length":
            headers["Content-Length"] = len(body) - start
        end = start + (len(body) - start) // 2 - 1 if fault else None
        return self._answer(206 if is_continued else 200, body[start:end], headers)

    def _answer(self, status, body=b"", headers=None):
        self.server.mirror.requests.append((self.path, status, len(body)))
        self.send_response(status)
        for name, value in (headers or {}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass
