"""Names for assets and caches that change exactly when their content would."""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Iterable

from gee_drought.core.errors import DroughtError

METHOD = 1
"""Part of the names of fits and maps. Raise it when the same inputs come to give other values, and only then."""
PROJECT_ID = re.compile(r"([\w.-]+:)?[a-z][a-z0-9-]{4,28}[a-z0-9]")
ASSET_ID = re.compile(r"projects/[\w.:-]+/assets(/[A-Za-z0-9_-]+)+")


def check_project_of(asset: str) -> None:
    """The client silently moves an asset of anything but a project's id to another place."""
    project = asset.split("/")[1]
    if not PROJECT_ID.fullmatch(project):
        raise DroughtError(
            f"{project!r} is not the id of a Cloud project, so it cannot hold assets. Give the id, such as "
            '"my-cloud-project", and not the number or the display name. The Cloud console shows all three.'
        )


def fingerprint(*content: object) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True, default=str).encode()).hexdigest()[:12]


def slug(text: str) -> str:
    """Text made fit for an asset or task name. Two different texts never share a slug."""
    plain = re.sub(r"[^A-Za-z0-9_-]+", "-", text).strip("-")[:28]
    return plain if plain == text else f"{plain}-{fingerprint(text)[:6]}".lstrip("-")


def file_name(text: str) -> str:
    """As `slug`, but letters of every script are kept, for people to find the file by."""
    plain = re.sub(r"[^\w-]+", "-", text).strip("-")[:40]
    return plain if plain == text else f"{plain}-{fingerprint(text)[:6]}".lstrip("-")


def file_names(texts: Iterable[str]) -> dict[str, str]:
    """For files in one folder. Windows and macOS do not tell letter cases apart."""
    names = {text: file_name(text) for text in texts}
    counts = Counter(name.casefold() for name in names.values())
    return {
        text: name if counts[name.casefold()] == 1 else f"{name}-{fingerprint(text)[:6]}"
        for text, name in names.items()
    }
