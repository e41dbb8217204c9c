"""Long text kept in table assets: cut into numbered pieces, spread over tables, joined again in order."""

import base64
import hashlib
import zlib
from collections.abc import Sequence
from functools import partial

import ee

from gee_drought.core.errors import DroughtError
from gee_drought.earthengine.connection import Connection
from gee_drought.earthengine.exports import Export, table_export, table_row

PIECE_CHARACTERS = 100_000
# 8 MB of text, which leaves room in a 10 MiB request.
PIECES_PER_TABLE = 80


def table_exports(prefix: str, text: str) -> list[Export]:
    """The exports that store ASCII text in the tables <prefix>_0, <prefix>_1 and so on."""
    pieces = [text[start : start + PIECE_CHARACTERS] for start in range(0, len(text), PIECE_CHARACTERS)]

    def rows(first: int, tile_scale: int) -> ee.FeatureCollection:
        numbered = enumerate(pieces[first : first + PIECES_PER_TABLE], first)
        return ee.FeatureCollection([table_row({"piece": number, "text": piece}) for number, piece in numbered])

    firsts = range(0, len(pieces), PIECES_PER_TABLE)
    return [table_export(f"{prefix}_{table}", partial(rows, first)) for table, first in enumerate(firsts)]


def joined(tables: list[str]) -> ee.String:
    """The text, on the server. Tables keep no order of rows, so each is sorted."""
    pieces = [ee.FeatureCollection(table).sort("piece").aggregate_array("text") for table in tables]
    return ee.List(pieces).flatten().join("")


def check_whole(connection: Connection, texts: Sequence[tuple[list[str], int]]) -> None:
    """Each text is given by its tables and its length."""
    lengths = connection.value(ee.List([joined(tables).length() for tables, _ in texts])) if texts else []
    for (tables, length), found in zip(texts, lengths, strict=True):
        if found != length:
            raise _damaged(tables, f"it has {found:,} characters in place of {length:,}")


def encode(content: bytes) -> str:
    """Bytes as text that carries its own checksum."""
    return hashlib.sha256(content).hexdigest() + base64.b64encode(zlib.compress(content)).decode()


def download(connection: Connection, tables: list[str]) -> bytes:
    text = "".join(connection.value(joined([table])) for table in tables)
    try:
        content = zlib.decompress(base64.b64decode(text[64:]))
    except (ValueError, zlib.error):
        content = b""
    if hashlib.sha256(content).hexdigest() != text[:64]:
        raise _damaged(tables, "its checksum is wrong")
    return content


def _damaged(tables: list[str], how: str) -> DroughtError:
    return DroughtError(
        f"The text in {', '.join(tables)} did not come back whole: {how}. Delete those assets and publish again."
    )
