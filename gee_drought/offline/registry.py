"""The table of implemented functions. A Python signature is the contract: any other argument is refused by name."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from gee_drought.offline.limits import Refusal
from gee_drought.offline.values import Collection, Image

Implementation = TypeVar("Implementation", bound=Callable[..., Any])

CHECKED_TYPES = {Image: "Image<unknown bands>", Collection: "FeatureCollection"}
TYPE_NAMES: dict[type, str] = {int: "Integer", float: "Float", str: "String", list: "List<Object>", dict: "Dictionary"}


@dataclass(frozen=True)
class Function:
    name: str
    run: Callable[..., Any]
    parameters: frozenset[str]
    required: tuple[str, ...]
    typed: tuple[tuple[str, type], ...]

    def apply(self, arguments: dict[str, Any]) -> Any:
        for name in self.required:
            if arguments.get(name) is None:
                raise Refusal(f"{self.name}: Parameter '{name}' is required.")
        for name, expected in self.typed:
            if name in arguments and not isinstance(arguments[name], expected):
                raise Refusal(
                    f"{self.name}, argument '{name}': Invalid type.\n"
                    f"Expected type: {CHECKED_TYPES[expected]}.\nActual type: {type_name(arguments[name])}."
                )
        return self.run(**arguments)


FUNCTIONS: dict[str, Function] = {}


def function(name: str) -> Callable[[Implementation], Implementation]:
    """Parameters bear the service's names. One called `library` receives the request's view of the assets."""

    def register(run: Implementation) -> Implementation:
        parameters = inspect.signature(run).parameters.values()
        required = tuple(each.name for each in parameters if each.default is each.empty)
        typed = tuple((each.name, each.annotation) for each in parameters if each.annotation in CHECKED_TYPES)
        FUNCTIONS[name] = Function(name, run, frozenset(each.name for each in parameters), required, typed)
        return run

    return register


def type_name(value: Any) -> str:
    if isinstance(value, Collection):
        return "ImageCollection" if len(value.items) and isinstance(value.items[0], Image) else "FeatureCollection"
    return TYPE_NAMES.get(type(value)) or type(value).__name__
