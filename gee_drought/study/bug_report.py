"""What a user attaches to a bug report: the findings of `check`, the settings and the versions. No credential."""

import json
import os
import platform
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

from gee_drought.core.errors import DroughtError
from gee_drought.core.files import write_text
from gee_drought.core.progress import log
from gee_drought.earthengine.connection import GOOGLES_VARIABLE, KEY_VARIABLE
from gee_drought.study import folder
from gee_drought.study.config import Config

REMOVED = "[removed]"
# The findings quote errors from Google's libraries, whose texts we do not control.
SECRETS = re.compile(
    r"""
    -----BEGIN[^-]*-----[^-]*(-----END[^-]*-----)?
    | \bya29\.[\w.-]+ | \b1//[\w-]{20,} | \bAIza[\w-]{30,} | \bGOCSPX-[\w-]+ | \beyJ[\w-]+\.[\w.-]+
    | \bBearer\ [\w.-]+ | (?<=://)[^/@\s"]+(?=@)
    | (?<=[?&])[\w-]+=[^&\s"]+ | \w*(_secret|_token|_key)["']?\s*[:=]\s*["']?[\w./+-]+
    | [\w.+-]+@[\w-]+(\.[\w-]+)+
    """,
    re.VERBOSE,
)


@contextmanager
def of_any_error(path: Path | None, check: str, config: Config | None = None) -> Iterator[None]:
    """An error that ends the checks is written as the report's one finding, and then goes on its way."""
    try:
        yield
    except Exception as error:
        if path:
            detail = str(error) if isinstance(error, DroughtError) else f"{type(error).__name__}: {error}"
            write(path, config, {"findings": [{"check": check, "result": "failed", "detail": detail}]})
            log.info(f"Saved {path}. It holds this error and the software's versions, and no credential.")
        raise


def write(path: Path, config: Config | None, sections: Mapping[str, object]) -> None:
    content = {
        "time": datetime.now(UTC).isoformat(timespec="seconds"),
        "system": f"{platform.system()} {platform.machine()}",
        "versions": folder.versions(),
        "settings": config and config.model_dump(mode="json", exclude={"engine": {"key_file"}}),
        **sections,
    }
    keys = [config and config.engine.key_file, os.environ.get(KEY_VARIABLE), os.environ.get(GOOGLES_VARIABLE)]
    private = {str(key): REMOVED for key in keys if key}
    if Path.home() != Path(Path.home().anchor):
        private[str(Path.home())] = "~"
    write_text(path, json.dumps(_cleaned(content, private), indent=1, ensure_ascii=False) + "\n")


def _cleaned(content: object, private: dict[str, str]) -> object:
    if isinstance(content, dict):
        return {_cleaned(key, private): _cleaned(value, private) for key, value in content.items()}
    if isinstance(content, list):
        return [_cleaned(item, private) for item in content]
    if not isinstance(content, str):
        return content
    for text, replacement in private.items():
        content = content.replace(text, replacement)
    return SECRETS.sub(REMOVED, content)
