"""The files of records on the disk: finding them, and opening them plain, compressed or in a zip archive."""

import bz2
import glob
import gzip
import io
import lzma
import re
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path, PurePath
from typing import IO, Any, TextIO

from gee_drought.core.errors import DroughtError
from gee_drought.stations.layouts import LayoutAdvised
from gee_drought.stations.limits import MAX_BYTES, MAX_FILES, refuse_above
from gee_drought.stations.settings import StationSettings

WORKBOOKS = (".xlsx", ".xlsm", ".xls")
SUFFIXES = (".csv", ".tsv", ".txt", ".dat", ".dly", *WORKBOOKS)
OPENERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
# What the Bureau of Meteorology, the Deutscher Wetterdienst and ECA&D pack beside their records.
PACKED_NOTES = re.compile(r"^\.|^~\$|readme|^metadaten_|_note\.txt$|^(stations|sources|elements)\.txt$", re.IGNORECASE)


def record_files(settings: StationSettings) -> list[Path]:
    """List the files of records, without reading them.

    Parameters
    ----------
    settings : StationSettings
        Its `records` are files, folders or patterns. The last two leave out the sites file, notes and hidden files.

    Returns
    -------
    list of pathlib.Path
        Sorted, each file once.
    """
    found: set[Path] = set()
    for given in settings.records if isinstance(settings.records, list) else [settings.records]:
        if given.is_file():
            found.add(given)
            continue
        if given.is_dir():
            visible = set(given.rglob("*")).difference(given.rglob(".*/**/*"))
            matches = {path for path in visible if StationFile(path).suffix in (*SUFFIXES, ".zip")}
        else:
            matches = set(map(Path, glob.glob(str(given), recursive=True)))  # noqa: PTH207 (the pattern is absolute)
        matches = {
            path
            for path in matches
            if path.is_file() and not _is_note(path) and not any(map(path.is_relative_to, settings.not_records))
        }
        if not matches:
            problem = f"holds no {', '.join(SUFFIXES)} file" if given.is_dir() else "matches no file"
            raise DroughtError(f"{given} {problem}. Check the path of the station records.")
        found |= matches
    refuse_above(len(found), MAX_FILES, f"{settings.records}: number of files")
    refuse_above(sum(path.stat().st_size for path in found), MAX_BYTES, f"{settings.records}: size in bytes")
    return sorted(found)


def _is_note(path: Path) -> bool:
    return path.name.startswith((".", "~$")) or "readme" in path.name.lower()


@dataclass(frozen=True)
class StationFile:
    path: Path
    member: str = ""
    """Its name in a zip archive."""
    ending: str = ""
    """As much of its path as tells it from the other files, where its name does not."""

    def __str__(self) -> str:
        return f"{self.path}/{self.member}" if self.member else str(self.path)

    @property
    def short_name(self) -> str:
        return self.ending or PurePath(str(self)).name

    @property
    def unpacked(self) -> PurePath:
        """The name that it would have as a plain file."""
        name = PurePath(self.member or self.path.name)
        return PurePath(name.stem if name.suffix.lower() in OPENERS else name.name)

    @property
    def suffix(self) -> str:
        return self.unpacked.suffix.lower()

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        with _faults_explained(self), self._stored() as stream:
            opener = OPENERS.get(PurePath(self.member or self.path).suffix.lower())
            yield opener(stream) if opener else stream

    @contextmanager
    def text(self, encoding: str) -> Iterator[TextIO]:
        try:
            with self.open() as stream:
                yield io.TextIOWrapper(stream, "utf-8-sig" if encoding == "utf-8" else encoding)
        except UnicodeError:
            problem = (
                f"{self} is not {encoding} text. State its encoding, such as utf-8, cp1252, gb18030 or utf-16, with"
            )
            raise LayoutAdvised(problem, encoding="cp1252" if encoding == "utf-8" else "utf-8") from None

    @contextmanager
    def _stored(self) -> Iterator[IO[bytes]]:
        if not self.member:
            with self.path.open("rb") as stream:
                yield stream
            return
        with zipfile.ZipFile(self.path) as archive:
            try:
                packed = archive.open(self.member)
            except RuntimeError:
                raise DroughtError(f"{self} has a password, or is packed in an unusual way. Unpack it first.") from None
            with packed:
                yield packed


def told_apart(files: list[StationFile], depth: int = 2) -> list[StationFile]:
    """Those that share a name get an `ending`."""
    names = Counter(file.short_name for file in files)
    if len(names) == len(files) or all(len(PurePath(str(file)).parts) <= depth for file in files):
        return files
    longer = [replace(file, ending="/".join(PurePath(str(file)).parts[-depth:])) for file in files]
    return told_apart(
        [new if names[old.short_name] > 1 else old for old, new in zip(files, longer, strict=True)], depth + 1
    )


def files_in(path: Path) -> tuple[list[StationFile], list[str]]:
    """The file itself or, of a zip archive, the files of records and the names of the others."""
    file = StationFile(path)
    if file.suffix in (".tar", ".tgz", ".7z", ".rar"):
        raise DroughtError(f"{path} is an archive of a kind that is not read. Unpack it, and give the files in it.")
    if file.suffix != ".zip":
        return [file], []
    with _faults_explained(file), zipfile.ZipFile(path) as archive:
        members = [each for each in archive.infolist() if not each.is_dir()]
    refuse_above(len(members), MAX_FILES, f"{path}: number of files")
    refuse_above(sum(each.file_size for each in members), MAX_BYTES, f"{path}: unpacked size in bytes")
    files = [StationFile(path, name) for name in sorted(each.filename for each in members)]
    records = [each for each in files if each.suffix in SUFFIXES and not PACKED_NOTES.search(each.unpacked.name)]
    return records, sorted(each.member for each in set(files).difference(records))


@contextmanager
def _faults_explained(file: StationFile) -> Iterator[None]:
    try:
        yield
    except (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
        if isinstance(error, OSError) and error.strerror:
            raise DroughtError(f"{file} cannot be read: {error.strerror}. Check the path.") from None
        raise DroughtError(f"{file} cannot be unpacked: it is cut off or damaged. Fetch it again.") from None
