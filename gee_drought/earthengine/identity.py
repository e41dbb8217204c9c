"""A computed thing is known by what it is made from: its graph, and the source images that the graph reads."""

import json
from collections.abc import Mapping
from typing import Protocol

import ee

from gee_drought.core.months import ANY_MONTH, Months
from gee_drought.core.naming import fingerprint
from gee_drought.earthengine.images import Imager, image_of


class Versioned(Protocol):
    """A source whose images can change."""

    @property
    def assets(self) -> list[str]:
        """The ids by which a graph reads it."""

    @property
    def is_file(self) -> bool: ...

    def version(self, months: Months | None) -> str:
        """Empty if it has no bearing on these months."""


class Identity:
    def __init__(self, graph: ee.ComputedObject, sources: Mapping[str, Versioned]) -> None:
        text = graph.serialize()
        in_order = [source for _, source in sorted(sources.items())]
        self._read = [source for source in in_order if any(json.dumps(asset) in text for asset in source.assets)]
        for source in self._read:
            if source.is_file:
                # A file's id changes with every byte of it. Its images' versions say which months changed.
                text = text.replace(json.dumps(source.assets[0]), '"file"')
        self.formula = fingerprint(text)

    def over(self, months: Months | None = None) -> str:
        """`months` are those that the graph reads of its dated sources."""
        return fingerprint(self.formula, [version for source in self._read if (version := source.version(months))])


def identity_of(imager: Imager, sources: Mapping[str, Versioned]) -> Identity:
    """Of every month that an imager makes: their graphs differ only in the date."""
    return Identity(image_of(imager, ANY_MONTH.first), sources)
