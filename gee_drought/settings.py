"""What every table of a study file shares: strict keys, months, and paths relative to the file."""

import datetime
import re
from pathlib import Path
from typing import Annotated, Any

import pandas as pd
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    ValidationError,
    ValidationInfo,
    model_validator,
)

from gee_drought.errors import DroughtError, suggest


def parse_month(value: object) -> pd.Period:
    """A month from '2011-08', '2011/8', a date in it, or a pandas period."""
    if isinstance(value, pd.Period | datetime.date):
        return pd.Period(year=value.year, month=value.month, freq="M")
    match = re.fullmatch(r"(\d{4})[-/.](0?[1-9]|1[0-2])(?:[-/.]\d{1,2})?", str(value).strip())
    if not match or not 1700 <= int(match[1]) <= 2200:
        raise DroughtError(f"{value!r} is not a month. Write it as YYYY-MM, such as 2011-08.")
    return pd.Period(year=int(match[1]), month=int(match[2]), freq="M")


def _month_text(value: object) -> str:
    try:
        return str(parse_month(value))
    except DroughtError as error:
        raise ValueError(str(error)) from None


def _beside_study(path: Path, info: ValidationInfo) -> Path:
    return ((info.context or {}).get("folder", Path()) / path.expanduser()).resolve()


Month = Annotated[str, BeforeValidator(_month_text)]
StudyPath = Annotated[Path, AfterValidator(_beside_study)]


class Table(BaseModel):
    """One table of a study file."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        for key in given if isinstance(given, dict) else ():
            if key not in cls.model_fields:
                raise ValueError(f"unknown key {key!r}. {suggest(key, cls.model_fields)}")
        return given


def describe(error: ValidationError, where: object) -> DroughtError:
    """One line for each fault, naming its place."""
    lines = []
    for fault in error.errors():
        place = ".".join(str(part) for part in fault["loc"])
        reason = "is missing; add it." if fault["type"] == "missing" else fault["msg"].removeprefix("Value error, ")
        lines.append(f"{where}: {place}: {reason}" if place else f"{where}: {reason}")
    return DroughtError("\n".join(lines))
