"""The run's folder: whose it is, and the record of the last command."""

import platform
from datetime import UTC, datetime
from importlib.metadata import version

from gee_drought.errors import DroughtError
from gee_drought.files import check_format, write_json
from gee_drought.workflow.bundle import read_json
from gee_drought.workflow.workspace import Workspace

FORMAT = 1
OUTPUTS = ("maps", "model", "tables", "figures", "compare", "monthly", "metrics.csv", "report.html")
LIBRARIES = ("gee-drought", "earthengine-api", "xee", "numpy", "pandas", "scikit-learn")


def claim(space: Workspace) -> None:
    """Refuse a folder in which the outputs would replace something that is not this study's."""
    out, record = space.out, space.out / "run.json"
    if out.exists() and not out.is_dir():
        raise DroughtError(f"{out} is a file. Give a folder for the results.")
    if record.exists():
        content = read_json(record)
        if "study" not in content or content["study"] != space.config.name:
            raise DroughtError(
                f"{out} holds the results of another study ({content.get('study')}). Give another folder."
            )
        check_format(content.get("format"), FORMAT, record)
    elif clashes := [name for name in OUTPUTS if (out / name).exists()]:
        raise DroughtError(
            f"{out} already holds {', '.join(clashes)}, which gee-drought did not write. Give another folder."
        )
    else:
        note(space, None, 0, 0)


def note(space: Workspace, command: str | None, requests: int, exports_started: int) -> None:
    settings = space.config.model_dump(mode="json", exclude={"engine": {"key_file"}})
    settings["model"] |= {
        "settings": space.plan.choice.settings,
        "features": {scale: [each.name for each in features] for scale, features in space.plan.wanted.items()},
    }
    content = {
        "format": FORMAT,
        "study": space.config.name,
        "command": command,
        "time": datetime.now(UTC).isoformat(timespec="seconds"),
        "requests": requests,
        "exports_started": exports_started,
        "settings": settings,
        "versions": {"python": platform.python_version(), **{name: version(name) for name in LIBRARIES}},
    }
    write_json(space.out / "run.json", content)
