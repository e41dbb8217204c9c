"""The tables [bulletin] and [exposure] of a study file."""

from typing import Annotated, Any, Self

from pydantic import Field, field_validator, model_validator

from gee_drought.core.setting_tables import Month, StudyPath, Table, checked_by
from gee_drought.report.options import checked_comments, checked_language, checked_title, checked_zones
from gee_drought.sources.source import FILE_SUFFIXES, Source


class BulletinSettings(Table):
    title: Annotated[str | None, checked_by(checked_title)] = None
    logo: StudyPath | None = None
    scale: int | None = None
    wording: StudyPath | None = None
    comments: Annotated[dict[Month, str], checked_by(checked_comments)] = {}
    language: Annotated[str | None, checked_by(checked_language)] = None
    zones: Annotated[list[str] | bool, checked_by(checked_zones)] = False
    pdf: bool = False


class PopulationRaster(Table):
    asset: str | None = None
    file: StudyPath | None = None
    band: str = Field(default="b1", min_length=1)
    credit: str | None = None

    @model_validator(mode="after")
    def _one_origin(self) -> Self:
        if (self.asset is None) == (self.file is None) or (self.asset or "").lower().endswith(FILE_SUFFIXES):
            raise ValueError('give either asset = "projects/..." or file = "people.tif"')
        return self

    def source(self) -> Source:
        return Source(self.file or self.asset, self.band, cadence="static", credit=self.credit)


class ExposureSettings(Table):
    people: bool | None = None
    hectares: bool | None = None
    """Each is by default on where there is a source for it."""
    population: PopulationRaster | None = None
    population_year: int | None = Field(default=None, ge=1900, le=2200)

    @field_validator("population", mode="before")
    @classmethod
    def _a_table(cls, given: Any) -> Any:
        if not isinstance(given, dict | None):
            raise ValueError('is GHSL by default. Your own is written { asset = "projects/...", band = "b1" }')
        return given
