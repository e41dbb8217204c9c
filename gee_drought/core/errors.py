"""Errors that the user can act on. The command line prints them without a traceback."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from typing import Any

LISTED_STATIONS = 10


class DroughtError(Exception):
    """Something is wrong with the input or the account. The message names the place and the remedy.

    Parameters
    ----------
    *args
        The message.

    Examples
    --------
    >>> import gee_drought as gd
    >>> try:
    ...     gd.Source("chirps-3")
    ... except gd.DroughtError as error:
    ...     print(error)
    There is no source 'chirps-3' in the catalog. Did you mean 'chirps-v3' or 'chirps-v2'?
    """


class TooFewStations(DroughtError):
    """The stations cannot calibrate a map. One without them is still possible."""


class NothingToMap(DroughtError):
    """The screening leaves nothing sound for any of the months that were asked for."""


class SettingAdvised(DroughtError):
    """The message advises a setting of the station readers. Only the caller knows where its user writes those."""

    def __init__(self, message: str) -> None:
        super().__init__(message)
        # A traceback shows a note, and the command line does not.
        self.add_note('In Python, a setting is a keyword argument, as in units={"precip_mm": "in"} or missing=[-999].')


@contextmanager
def settings_go(place: str) -> Iterator[None]:
    """For a caller whose user writes the readers' settings in a file."""
    try:
        yield
    except SettingAdvised as error:
        raise DroughtError(f"{error}\nSettings for reading the records go {place}.") from None


def suggest(word: str, choices: Iterable[str]) -> str:
    """A sentence that offers the nearest choices, or all of them where none is near."""
    by_folded = {choice.casefold(): choice for choice in choices}
    folded = word.casefold()
    near = get_close_matches(folded, by_folded, n=3)
    near += [choice for choice in by_folded if len(folded) > 3 and folded in choice and choice not in near]
    if near:
        return "Did you mean " + " or ".join(repr(by_folded[choice]) for choice in near[:4]) + "?"
    return "Choose from: " + ", ".join(sorted(by_folded.values())[:60]) + "."


def list_stations(details: Iterable[Iterable[str]]) -> str:
    """Indented lines for a message, from pairs of a station and what to say about it. A long list is cut short."""
    lines = [f"  {station}: {detail}" for station, detail in details]
    if len(lines) > LISTED_STATIONS:
        lines[LISTED_STATIONS:] = [f"  and {len(lines) - LISTED_STATIONS} more"]
    return "\n".join(lines)


def listing(names: list[str], most: int = 10) -> str:
    more = len(names) - most
    return ", ".join(names[:most]) + (f" and {more:,} more" if more > 0 else "")


def list_reasons(left_out: Any) -> str:
    """The same from a table with the columns `station_id` and `reason`."""
    return list_stations(left_out[["station_id", "reason"]].to_numpy())
