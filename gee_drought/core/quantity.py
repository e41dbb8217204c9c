"""What a map is of, and its bands."""

from dataclasses import dataclass

PROBABILITY_BANDS = ("p_moderate", "p_severe", "p_extreme")
"""The probability of that class or a worse one."""
MAP_BANDS = ("spei", "lower", "upper", "drought_class", "flags", *PROBABILITY_BANDS, "dry_season")
"""Inside the package the first band is `spei`, whatever is mapped. Users see it under the quantity's name."""
INDEX_BANDS = ("spei", "lower", "upper", "drought_class", *PROBABILITY_BANDS)
"""The index, and those that follow from it."""
WHOLE_NUMBER_BANDS = ("drought_class", "flags", "dry_season")
HISTORY_BANDS = ("spei", "drought_class", "p_severe")
"""All that a history stores."""
RANK_BANDS = ("months_in_drought", "start_is_known", "rank", "years", "dry_season")
OUTLOOK_BANDS = ("spei", *PROBABILITY_BANDS, "dry_season")
MONTHLY_RAIN_BANDS = ("rain_mm", "normal_mm")
RAIN_BANDS = (*MONTHLY_RAIN_BANDS, "percent_of_normal")
SEASON_BANDS = (*RAIN_BANDS, "rank", "return_period")
LEADS = (1, 2, 3)
"""How many months an outlook looks ahead."""
FLAG_FILLED, FLAG_UNFAMILIAR = 1, 2

Scale = int | None
"""The months that an index covers. A target of the user's own may not say."""


def leads_of(scale: int) -> list[int]:
    """Those at which some of the window is known."""
    return [lead for lead in LEADS if lead < scale]


def at_lead(band: str, lead: int) -> str:
    """A band's name among those of several leads."""
    return f"{band}_lead{lead}"


@dataclass(frozen=True)
class Quantity:
    name: str = "spei"
    scale: Scale = None
    is_standardised: bool = True
    """Whether it is in standard deviations, as SPEI is and soil moisture is not."""

    @classmethod
    def rain(cls, scale: int) -> "Quantity":
        return cls("rain", scale, is_standardised=False)

    def __str__(self) -> str:
        return f"{self.title}-{self.scale}" if self.scale else self.title

    @property
    def title(self) -> str:
        return self.name.upper() if self.name in ("spei", "spi") else self.name

    @property
    def hides_dry_season(self) -> bool:
        """Whether a cell in its dry season has no value. SPEI has one there, as heat still varies."""
        return self.name == "spi"

    @property
    def suffix(self) -> str:
        return f"_{self.scale}" if self.scale else ""

    @property
    def stem(self) -> str:
        """For the names of files and assets."""
        return self.name + self.suffix

    def shown(self, band: str) -> str:
        """The name that users see."""
        return self.name if band == "spei" else band

    def stored(self, band: str, lead: int = 0) -> str:
        """The name in an image that may hold several scales, and their outlooks."""
        name = self.shown(band) + self.suffix
        return at_lead(f"outlook_{name}", lead) if lead else name
