"""The files of a folder or a pattern, as one dated collection. Its record points to each file's own copy."""

import glob
import re
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import date
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from gee_drought.offline import name_dates

GRID_SUFFIX = re.compile(r"\.(tiff?|cog|nc4?)(\.gz)?$", re.IGNORECASE)
MOST_FILES = 50_000
# Grids that were once held in single precision differ by less than this share of a pixel.
SAME_GRID_PIXELS = 0.01
ONE_RECORD = 'If they are not of one record, choose the files with a pattern, such as "folder/*rain*.tif".'
VERSION = re.compile(r"(?<![a-z\d])v\.?(\d\d?(?:\.\d)?)(?!\d)")
RANDOM_FOLDER = re.compile(r"[\da-f-]{6,}")
MONTH_NAME = re.compile(
    r"(?<![a-z])(jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?|oct(ober)?"
    r"|nov(ember)?|dec(ember)?)(?![a-z])"
)


class Member(NamedTuple):
    name: str
    asset: str
    record: dict[str, Any]
    """Of its copy in the store."""

    @property
    def is_running(self) -> bool:
        """Whether it was read as running totals since midnight."""
        return "cadence" in self.record["properties"]


class Step(NamedTuple):
    time: int
    member: Member
    position: int

    @property
    def version(self) -> int:
        return self.member.record["versions"][self.position]

    @property
    def is_early(self) -> bool:
        return self.position in self.member.record.get("early", [])


def find(path: Path) -> dict[str, Path]:
    """By their names from the folder. Hidden files, and those of other types, are left out."""
    folder = next(place for place in (path, *path.parents) if place.is_dir())
    # Unlike Path.glob, this passes over hidden files and follows links to folders.
    matching = partial(glob.glob, root_dir=folder, recursive=True)
    names: set[str] = set()
    for match in matching(_in_any_case(path.relative_to(folder).as_posix())):
        names.update(matching(f"{glob.escape(match)}/**/*") if (folder / match).is_dir() else [match])
    files = {Path(name).as_posix(): folder / name for name in sorted(names) if GRID_SUFFIX.search(name)}
    if not files:
        raise ValueError(
            "it names no file that ends in .tif, .tiff, .cog, .nc or .nc4, with or without .gz. "
            "Correct the source's path, or unpack or convert the files."
        )
    if len(files) > MOST_FILES:
        raise ValueError(f"it has {len(files):,} files, and the limit is {MOST_FILES:,}. Join them by month or year.")
    return files


def _in_any_case(pattern: str) -> str:
    """So that *.tif finds RAIN.TIF on every system."""
    return re.sub(r"(\[.+?\])|[A-Za-z]", lambda found: found[1] or f"[{found[0]}{found[0].swapcase()}]", pattern)


def joined(names: Iterable[str], copy: Callable[[str, bool | None], Member]) -> dict[str, Any]:
    """The collection's record. `copy` takes a name, and whether the file holds running totals if that is known."""
    members: list[Member] = []
    dates: dict[str, name_dates.DatedName | None] = {}
    first_with: dict[str, tuple[str, object]] = {}
    # One by one, so that a wrong file stops the copying early.
    for name in names:
        members.append(member := copy(name, None))
        _require_alike(members[0], member)
        dates[name] = _date_in_name(member)
        for trait, value in _traits(member, dates[name]).items():
            first, expected = first_with.setdefault(trait, (name, value))
            if value != expected:
                raise ValueError(
                    f"{first} and {name} are named differently. If they are of one record, name them alike, and their "
                    f"folders too. Write parts of a month as 2012.06-dk1 or 2012.06-pt1. {ONE_RECORD}"
                )
    members = _read_alike(members, copy)
    named = [(member, found) for member in members if member.record["times"] is None and (found := dates[member.name])]
    steps = [Step(time, member, at) for member in members for at, time in enumerate(member.record["times"] or [])]
    starts = name_dates.starts([name for _, name in named])
    steps += [Step(_milliseconds(start), member, 0) for (member, _), start in zip(named, starts, strict=True)]
    steps = _one_for_each_time(steps)
    return {
        **{key: members[0].record[key] for key in ("bands", "crs", "transform", "about_file")},
        "type": "IMAGE_COLLECTION",
        "times": [step.time for step in steps],
        "versions": [step.version for step in steps],
        "parts": [[step.member.asset, step.position] for step in steps],
        "properties": _properties(members) | name_dates.stated_periods(dates.items()),
    }


def _date_in_name(member: Member) -> name_dates.DatedName | None:
    """A file with dates of its own needs none. The name of a single step may still say how long that is."""
    times = member.record["times"]
    if times is not None:
        with suppress(ValueError):
            return _dated(member.name) if len(times) == 1 else None
        return None
    found = _dated(member.name)
    if found is None:
        raise ValueError(
            f"{member.name} has no date in its name, such as 2012.06, 201206, 2012-06-01 or A2012153. "
            "Rename it, or move it out of the folder. If the files are tiles of one layer, join them into one file."
        )
    return found


def _dated(name: str) -> name_dates.DatedName | None:
    """The folders may hold the date, or its first part, as in 2012/06.tif."""
    stem = GRID_SUFFIX.sub("", name)
    return name_dates.dated(stem.rpartition("/")[2]) or name_dates.dated(stem)


def _traits(member: Member, found: name_dates.DatedName | None) -> dict[str, object]:
    """What the names of one record share. A number on its own may be the time at which the file was made."""
    name, times = MONTH_NAME.sub("", GRID_SUFFIX.sub("", member.name).lower()), member.record["times"]
    traits: dict[str, object] = {}
    if versions := set(VERSION.findall(name)):
        traits["versions"] = versions
    if found and times is None:
        traits["form"] = found.has_day, re.findall(r"[^\W\d_]+\d*", MONTH_NAME.sub("", found.rest.lower()))
    # A download without its year is often named at random. ERA5's early values belong with its final ones.
    has_year = times is None or any(str(np.datetime64(time, "ms"))[:4] in name for time in times[:1] + times[-1:])
    if member.record.get("early"):
        return traits
    if has_year:
        traits["words"] = set(re.findall(r"[^\W\d_]+", name))
    folders = [folder for folder in name.split("/")[:-1] if not RANDOM_FOLDER.fullmatch(folder)]
    if words := set(re.findall(r"[^\W\d_]+", " ".join(folders))):
        traits["folders"] = words
    return traits


def _read_alike(members: list[Member], copy: Callable[[str, bool | None], Member]) -> list[Member]:
    """A file that cannot show whether it holds running totals is read as the others are."""
    decided = [member for member in members if not member.record.get("is_undecided")]
    # Where none is sure, a file with some rain says more than a dry one.
    first, *others = decided or [max(members, key=lambda member: member.is_running)]
    for other in others:
        if other.is_running != first.is_running:
            raise ValueError(
                f"only one of {first.name} and {other.name} shows running totals since midnight. "
                f"Join the files into one, so that they are judged together. {ONE_RECORD}"
            )
    return [each if each.is_running == first.is_running else copy(each.name, first.is_running) for each in members]


def _milliseconds(day: date) -> int:
    return int(np.datetime64(day, "ms").astype(np.int64))


def _require_alike(first: Member, other: Member) -> None:
    ours, theirs = first.record, other.record
    if ours["crs"] != theirs["crs"] or ours["shape"] != theirs["shape"] or not _have_same_corners(ours, theirs):
        raise ValueError(
            f"{first.name} and {other.name} are on different grids: {_grid(ours)}, and {_grid(theirs)}. "
            f"Put them on one grid, or join the tiles of each date into one file. {ONE_RECORD}"
        )
    if ours["times"] is theirs["times"] is None and ours["band_count"] != theirs["band_count"]:
        raise ValueError(
            f"{first.name} has {ours['band_count']} bands and {other.name} has {theirs['band_count']}. "
            f"If the bands are days, give each its date as its description. {ONE_RECORD}"
        )


def _have_same_corners(ours: dict[str, Any], theirs: dict[str, Any]) -> bool:
    rows, columns = ours["shape"]
    shift = np.subtract(ours["transform"], theirs["transform"]).reshape(2, 3) @ [[0, columns], [0, rows], [1, 1]]
    return bool(np.abs(shift).max() <= SAME_GRID_PIXELS * abs(ours["transform"][0]))


def _grid(record: dict[str, Any]) -> str:
    rows, columns = record["shape"]
    return f"{columns} x {rows} pixels over {record['about_file']['extent']}"


def _one_for_each_time(steps: list[Step]) -> list[Step]:
    """The same pixels twice, as in a file and its packed original, count once. Final values replace early ones."""
    by_time: dict[int, Step] = {}
    for step in sorted(steps, key=lambda step: step.is_early):
        earlier = by_time.setdefault(step.time, step)
        if earlier.version != step.version and earlier.is_early == step.is_early:
            when = np.datetime_as_string(np.datetime64(step.time, "ms"), "D")
            raise ValueError(
                f"{earlier.member.name} and {step.member.name} are both of {when}, and their values differ. "
                f"Remove one, or put each one's own first day in its name. {ONE_RECORD}"
            )
    return [by_time[time] for time in sorted(by_time)]


def _properties(members: list[Member]) -> dict[str, Any]:
    """What `era5` has found in any file holds for all. The sign is that of most, as a winter's dew can turn it."""
    found = [member.record["properties"] for member in members]
    properties = {key: value for each in found for key, value in each.items()}
    if signs := Counter(each["sign"] for each in found if "sign" in each):
        properties["sign"] = -1 if signs[-1] >= signs[1] else 1
    by_unit = {member.record["about_file"]["unit"]: member.name for member in members}
    if len(by_unit) > 1:
        properties["units_differ"] = ", ".join(f"{unit or 'none'} in {name}" for unit, name in by_unit.items())
    return properties
