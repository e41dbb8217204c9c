"""A folder of copies of a web server's files. A copy is whole, or it is not there."""

import gzip
import re
import time
import zlib
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import requests
import urllib3

from gee_drought.core.files import read_cached_json, write_json
from gee_drought.core.progress import track

PAUSES_SECONDS = (1, 2, 4, 8)
LONGEST_PAUSE_SECONDS = 60
CONNECT_SECONDS, SILENCE_SECONDS = 15, 60
FILE_SECONDS, ALL_SECONDS = 15 * 60, 2 * 3600
# NOAA's largest list has 35 MB, and a station's record unpacks to under 30 MB.
MAX_FILE_BYTES, MAX_UNPACKED_BYTES = 150 * 2**20, 300 * 2**20
MAX_TOTAL_BYTES = 10 * 2**30
THREADS, BLOCK_BYTES = 4, 2**16
# So many files in a row fail only when the host is down.
FAILURES_OF_A_HOST = 8
PASSING_STATUSES = (408, 416, 429, 500, 502, 503, 504)
ABSENT_STATUSES = (404, 410)


class Copy(NamedTuple):
    path: Path | None
    """With a `problem`, an earlier copy or None."""
    problem: str = ""
    is_absent: bool = False
    """Whether the host says that it has no such file, so that asking again will not help."""


@dataclass
class _Failure(Exception):
    reason: str
    may_pass: bool = True
    status: int | None = None
    pause: float = 0
    is_unreachable: bool = False


class Downloads:
    def __init__(self, url: str, folder: Path, fresh_since: float, beginning: re.Pattern[bytes]) -> None:
        """A copy that was last held against the host before `fresh_since`, a Unix time, is asked about again.

        Every file's content has this `beginning`, which a notice of maintenance or a sign-in page lacks.
        """
        self.url, self.folder, self.fresh_since, self.beginning = url, folder, fresh_since, beginning
        self._deadline = time.monotonic() + ALL_SECONDS
        self._bytes = self._failures_in_a_row = 0
        self._given_up = ""

    def all(self, names: Sequence[str], description: str) -> list[Copy]:
        if all(map(self._is_current, names)):
            return [Copy(self._path(name)) for name in names]
        pool = ThreadPoolExecutor(THREADS)
        try:
            return list(track(pool.map(self._one, names), description, len(names)))
        except BaseException:
            # After Ctrl-C, the threads end at their next block.
            self._given_up = "it was interrupted"
            raise
        finally:
            pool.shutdown(cancel_futures=True)

    def _path(self, name: str, ending: str = "") -> Path:
        return self.folder / (name.rpartition("/")[2] + ending)

    def _note(self, name: str, ending: str) -> dict:
        """What the host said of a copy or of a part of one. Another host's word is worth nothing."""
        note = read_cached_json(self._path(name, f"{ending}.json")) or {}
        return note if self._path(name, ending).exists() and note.get("url") == self.url else {}

    def _is_current(self, name: str) -> bool:
        return self._is_intact(name) and self._note(name, "")["checked"] >= self.fresh_since

    def _is_intact(self, name: str) -> bool:
        note = self._note(name, "")
        return bool(note) and note.get("bytes") == self._path(name).stat().st_size

    def _one(self, name: str) -> Copy:
        path = self._path(name)
        if self._is_current(name):
            return Copy(path)
        try:
            self._with_retries(name)
        except _Failure as failure:
            noted = read_cached_json(self._path(name, ".json")) or {}
            is_whole = path.exists() and noted.get("bytes") == path.stat().st_size
            return Copy(path if is_whole else None, failure.reason, failure.status in ABSENT_STATUSES)
        return Copy(path)

    def _with_retries(self, name: str) -> None:
        deadline = min(self._deadline, time.monotonic() + FILE_SECONDS)
        for pause in (*PAUSES_SECONDS, None):
            try:
                self._check_bounds(deadline)
                self._attempt(name, deadline)
            except _Failure as failure:
                if not failure.may_pass:
                    raise
                if pause is None:
                    self._failures_in_a_row += 1
                    if failure.is_unreachable or self._failures_in_a_row >= FAILURES_OF_A_HOST:
                        self._given_up = failure.reason
                    raise
                time.sleep(max(pause, min(failure.pause, LONGEST_PAUSE_SECONDS)))
            else:
                self._failures_in_a_row = 0
                return

    def _check_bounds(self, deadline: float) -> None:
        if self._given_up:
            raise _Failure(self._given_up, may_pass=False)
        if time.monotonic() > deadline:
            raise _Failure("the download took too long", may_pass=False)
        if self._bytes > MAX_TOTAL_BYTES:
            raise _Failure(f"the downloads passed {MAX_TOTAL_BYTES // 2**30} GiB in all", may_pass=False)

    def _attempt(self, name: str, deadline: float) -> None:
        try:
            timeout = (CONNECT_SECONDS, SILENCE_SECONDS)
            response = requests.get(self.url + name, headers=self._headers(name), stream=True, timeout=timeout)
        except requests.RequestException:
            raise _Failure("the host cannot be reached", is_unreachable=True) from None
        with response:
            if response.status_code == 304 and self._is_intact(name):
                write_json(self._path(name, ".json"), self._note(name, "") | {"checked": time.time()})
                return
            self._refuse_status(name, response)
            self._receive(name, response, deadline)
        part = self._path(name, ".part")
        try:
            _check_whole(part, self.beginning, is_packed=name.endswith(".gz"))
            note = self._note(name, ".part") | {"checked": time.time(), "bytes": part.stat().st_size}
            part.replace(self._path(name))
            write_json(self._path(name, ".json"), note)
        finally:
            self._drop_part(name)

    def _headers(self, name: str) -> dict[str, str]:
        # Ranges count the bytes as they are stored.
        headers, copy, part = {"Accept-Encoding": "identity"}, self._note(name, ""), self._note(name, ".part")
        if version := part.get("etag") or part.get("modified"):
            return headers | {"Range": f"bytes={self._path(name, '.part').stat().st_size}-", "If-Range": version}
        # A date is too coarse for this: a file may change twice in one second.
        return headers | ({"If-None-Match": copy["etag"]} if copy.get("etag") and self._is_intact(name) else {})

    def _refuse_status(self, name: str, response: requests.Response) -> None:
        status, part = response.status_code, self._path(name, ".part")
        continues = f"bytes {part.stat().st_size}-" if part.exists() else "nothing"
        if status == 200 or (status == 206 and response.headers.get("Content-Range", "").startswith(continues)):
            return
        if status in (206, 416):
            self._drop_part(name)
        asked = response.headers.get("Retry-After", "")
        reason = "the host has no such file" if status in ABSENT_STATUSES else f"the host answered {status}"
        raise _Failure(reason, status in (206, *PASSING_STATUSES), status, int(asked) if asked.isdigit() else 0)

    def _receive(self, name: str, response: requests.Response, deadline: float) -> None:
        is_continued = response.status_code == 206
        with self._path(name, ".part").open("ab" if is_continued else "wb") as part:
            if not is_continued:
                versions = {"etag": response.headers.get("ETag"), "modified": response.headers.get("Last-Modified")}
                write_json(self._path(name, ".part.json"), {"url": self.url, **versions})
            try:
                # read1 returns what has come, so that a trickle cannot outlast the deadline.
                while part.tell() <= MAX_FILE_BYTES and (
                    block := response.raw.read1(BLOCK_BYTES, decode_content=False)
                ):
                    self._bytes += part.write(block)
                    self._check_bounds(deadline)
            except urllib3.exceptions.HTTPError:
                raise _Failure("the download was cut off") from None

    def _drop_part(self, name: str) -> None:
        for ending in (".part", ".part.json"):
            self._path(name, ending).unlink(missing_ok=True)


def _check_whole(path: Path, beginning: re.Pattern[bytes], is_packed: bool) -> None:
    """A host need not say how long a file is, so its end must show that it is all there."""
    if path.stat().st_size > MAX_FILE_BYTES:
        raise _Failure(f"the file is larger than {MAX_FILE_BYTES // 2**20} MiB", may_pass=False)
    size, last = 0, b""
    try:
        with gzip.open(path) if is_packed else path.open("rb") as stream:
            while size <= MAX_UNPACKED_BYTES and (block := stream.read(2**20)):
                if not size and not beginning.match(block):
                    raise _Failure("the host sent something else in place of the file")
                size, last = size + len(block), block
    except (EOFError, gzip.BadGzipFile, zlib.error):
        raise _Failure("the download was cut off or damaged") from None
    if size > MAX_UNPACKED_BYTES:
        raise _Failure(f"the file unpacks to more than {MAX_UNPACKED_BYTES // 2**20} MiB", may_pass=False)
    if not size or not (is_packed or last.endswith(b"\n")):
        raise _Failure("the download was cut off")
