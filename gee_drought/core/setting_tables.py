"""What every table of a study file shares: strict keys, months, and paths relative to the file."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    ValidationError,
    ValidationInfo,
    model_validator,
)

from gee_drought.core.errors import DroughtError, suggest
from gee_drought.core.months import parse_month


@contextmanager
def as_value_error(keys: str = "") -> Iterator[None]:
    """In or round a validator, so that the message gets its file and key. A check of several `keys` names them."""
    try:
        yield
    except DroughtError as error:
        raise ValueError(f"{keys}: {error}" if keys else str(error)) from None


def checked_by(check: Callable[[Any], Any]) -> AfterValidator:
    """For a key that a constructor checks too, with the same function."""
    decorate = as_value_error()
    return AfterValidator(decorate(check))


def one_of(choices: Any, what: str) -> BeforeValidator:
    """For a key whose value is one of some names, in any letter case."""

    def check(given: Any) -> str:
        name = str(given).strip().lower()
        if name not in choices:
            raise ValueError(f"there is no {what} {given!r}. {suggest(name, choices)}")
        return name

    return BeforeValidator(check)


def _month_text(value: object) -> str:
    with as_value_error():
        return str(parse_month(value))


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
        known = [field.alias or name for name, field in cls.model_fields.items()]
        for key in given if isinstance(given, dict) else ():
            if key not in known:
                raise ValueError(f"unknown key {key!r}. {suggest(key, known)}")
        return given


def describe(error: ValidationError, where: object) -> DroughtError:
    """One line for each fault, naming its place."""
    lines = []
    for fault in error.errors():
        place = ".".join(str(part) for part in fault["loc"])
        reason = "is missing; add it." if fault["type"] == "missing" else fault["msg"].removeprefix("Value error, ")
        lines.append(f"{where}: {place}: {reason}" if place else f"{where}: {reason}")
    return DroughtError("\n".join(lines))
