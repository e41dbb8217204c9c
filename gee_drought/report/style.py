"""What a weather service sets of its pages: the wording, the title, the logo, and the forms that they come in."""

import base64
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path

import PIL.Image

from gee_drought.core.errors import DroughtError
from gee_drought.core.files import digest
from gee_drought.core.naming import fingerprint
from gee_drought.earthengine.region import Region
from gee_drought.report.options import featured_scale
from gee_drought.report.wording import Wording

LOGO_TYPES = {".png": "png", ".jpg": "jpeg", ".jpeg": "jpeg", ".svg": "svg+xml"}
MAX_LOGO_BYTES = 2 * 2**20


@dataclass(frozen=True)
class HouseStyle:
    name: str
    """The study's."""
    title: str | None = None
    logo: Path | None = None
    scale: int | None = None
    wording: Path | None = None
    comments: Mapping[str, str] = field(default_factory=dict)
    """By month."""
    language: str | None = None
    zones: Sequence[str] | bool = ()
    """Those that get a bulletin of their own. True is all."""
    pdf: bool = False

    @cached_property
    def say(self) -> Wording:
        return Wording(self.wording, self.language)

    @property
    def key(self) -> str:
        """A fingerprint of the settings and of the files that they name."""
        return fingerprint(
            asdict(self), [digest(path) for path in (self.logo, self.wording) if path and path.is_file()]
        )

    @property
    def heading(self) -> str:
        return self.title or self.say("title", name=self.name)

    def main_scale(self, scales: Collection[int]) -> int:
        """An earlier map may lack the scale that is set now."""
        return self.scale if self.scale and self.scale in scales else featured_scale(scales)

    def own_zones(self, region: Region) -> list[str]:
        """Those that get a bulletin of their own."""
        if isinstance(self.zones, bool):
            return list(region.zones) if self.zones else []
        for name in self.zones:
            try:
                region.zone_named(name)
            except DroughtError as error:
                raise DroughtError(f"The bulletin's `zones`: {error}") from None
        return list(self.zones)

    @cached_property
    def embedded_logo(self) -> str | None:
        if self.logo is None:
            return None
        kind = LOGO_TYPES.get(self.logo.suffix.lower())
        if not (kind and self.logo.is_file() and self.logo.stat().st_size <= MAX_LOGO_BYTES and _is_picture(self.logo)):
            raise DroughtError(f"The logo {self.logo} is not a PNG, JPEG or SVG file of at most 2 MiB. Give one.")
        return f"data:image/{kind};base64," + base64.b64encode(self.logo.read_bytes()).decode()


def _is_picture(path: Path) -> bool:
    if path.suffix.lower() == ".svg":
        return b"<svg" in path.read_bytes()
    try:
        PIL.Image.open(path).close()
    except PIL.UnidentifiedImageError:
        return False
    return True
