"""`gee-drought indices`: drought indices from station records alone."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from gee_drought.core.errors import DroughtError

if TYPE_CHECKING:
    import pandas as pd

FILE = click.Path(dir_okay=False, path_type=Path)
DEFAULT_SCALES = "1,3,6,12"
LISTED_PER_KIND = 8


def _pairs(context: click.Context, option: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    if any("=" not in pair for pair in given):
        raise click.BadParameter(f"write it as {option.metavar}.")
    return {key.strip(): value.strip() for key, value in (pair.split("=", 1) for pair in given)}


def _choices(context: click.Context, option: click.Parameter, given: tuple[str, ...]) -> dict[str, list[str]]:
    choices: dict[str, list[str]] = {}
    for name, value in (pair for text in given for pair in _pairs(context, option, (text,)).items()):
        choices.setdefault(name, []).append(value)
    return choices


def _tables(context: click.Context, option: click.Parameter, given: tuple[str, ...]) -> list[Any]:
    """Each is the keys of a TOML table, or a file that holds them."""
    import tomllib

    tables = []
    for text in given:
        try:
            if "=" in text:
                tables.append(
                    tomllib.loads("layout = " + (text if text.startswith("{") else f"{{ {text} }}"))["layout"]
                )
            else:
                tables.append(tomllib.loads(Path(text).read_text(encoding="utf-8-sig")))
        except (OSError, ValueError) as error:
            example = "\"files = '*.csv', across = 'Val{day}'\""
            raise click.BadParameter(
                f"{text}: {error}. Give a TOML file in UTF-8, or keys such as {example}."
            ) from None
    return tables


@click.command()
@click.argument("records", nargs=-1, required=True)
@click.option("--sites", type=FILE, help="Table of station_id, lat, lon, elevation_m. Some formats carry their own.")
@click.option("--out", type=FILE, required=True, help="CSV of station_id, month, pet, spei_<k>, spi_<k>.")
@click.option("--scales", help=f"Windows in months; July's 6 covers February to July.  [default: {DEFAULT_SCALES}]")
@click.option("--pet", metavar="NAME", help="thornthwaite (default), hargreaves or penman-monteith.")
@click.option("--reference", metavar="START:END", help="Months to fit on: 1981-01:2010-12. Either may be left out.")
@click.option("--save-fits", type=FILE, help="Also write the fitted parameters.")
@click.option("--fits", type=FILE, help="Apply saved parameters instead of fitting.")
@click.option("--classes", is_flag=True, help="Add the drought class of each index.")
@click.option("--quality", type=FILE, help="Also write what was dropped, filled or left out at each station, and why.")
@click.option("--overwrite", is_flag=True, help="Replace output files that exist.")
@click.option("--mci", is_flag=True, help="Add the monthly mean of MCI. Needs daily records.")
@click.option("--mci-daily", type=FILE, help="Also write daily MCI.")
@click.option("--mci-weights", metavar="north|south|A,B,C,D", help="MCI's weights.  [default: north]")
@click.option("--mci-ka", metavar="JAN,...,DEC", help="MCI's twelve seasonal factors.  [default: all 1]")
@click.option("--header", metavar="NAME,NAME,...", help="The columns of files that have no header row.")
@click.option("--header-row", type=int, metavar="LINE", help="Where the header is. --header then replaces it.")
@click.option("--sheets", metavar="PATTERN", multiple=True, help="A worksheet to read, as in Rain or {year}.")
@click.option("--skip-rows", metavar="LINES", multiple=True, help="Lines to leave out, as in 7, 7-9 or 7-.")
@click.option("--skip-columns", metavar="PATTERN", multiple=True, help="A column to leave out.")
@click.option("--fill-down", metavar="NAME", multiple=True, help="A column whose empty cells repeat the one above.")
@click.option("--where", metavar="NAME=VALUE", multiple=True, callback=_choices, help="The rows to keep.")
@click.option("--across", metavar="PATTERN", help="What the columns run over, as in Val{day} or {station_id}.")
@click.option("--from-titles", metavar="PATTERN", multiple=True, help='As in "Station: {station_id}".')
@click.option("--year-of", metavar="TEXT", help='In a table of water years: "first month" or "last month".')
@click.option("--assign", metavar="ROLE=TEXT", multiple=True, callback=_pairs, help='As in "lat={Latd} {Latm}".')
@click.option("--coordinates", metavar="FORM", help="degrees, DDMM, DDMMSS, DD.MM, or a code such as EPSG:32719.")
@click.option("--layout", "layouts", metavar="KEYS|FILE", multiple=True, callback=_tables, help="For some files.")
@click.option("--sites-layout", metavar="KEYS|FILE", multiple=True, callback=_tables, help="For the sites file.")
@click.option("--column", "columns", metavar="ROLE=NAME", multiple=True, callback=_pairs, help="As in precip_mm=RR24.")
@click.option("--unit", "units", metavar="VARIABLE=UNIT", multiple=True, callback=_pairs, help="As in temperature=F.")
@click.option("--missing", metavar="CODE", multiple=True, help="A code for no value, as in --missing=-999.")
@click.option("--trace", metavar="CODE", multiple=True, help="A code for a trace of rain, which counts as 0.")
@click.option("--variable", metavar="NAME", help="What a year-by-month table holds, as in precip_mm.")
@click.option("--step", type=click.Choice(["daily", "dekadal", "monthly"]), help="Where the dates do not show it.")
@click.option("--date-order", type=click.Choice(["dmy", "mdy", "ymd"]), help="Where the dates do not show it.")
@click.option("--decimal", type=click.Choice([".", ","]), help="Where the numbers do not show it.")
@click.option("--encoding", metavar="NAME", help="Of text files.  [default: utf-8]")
@click.option("--wind-height-m", type=float, help="Of the anemometer.  [default: 2; 10 in weather services' formats]")
@click.option("--duplicates", type=click.Choice(["stop", "drop"]), help="When rows disagree.  [default: stop]")
@click.option("--extremes", type=click.Choice(["drop", "keep"]), help="Wild values.  [default: drop]")
@click.option("--trust", "trusted", metavar="ID|YYYY-MM", multiple=True, help="A station or month known to be right.")
@click.option("--max-missing-rain-days", type=int, help="Days that a month's total may lack.  [default: 3]")
@click.option("--max-missing-days", type=int, help="Days that a month's mean may lack.  [default: 5]")
@click.option("--max-gap-months", type=int, help="Leave out stations with a longer gap.")
@click.option(
    "--fill",
    type=click.Choice(["grid", "none", "calendar-mean", "trend", "regression"]),
    help="Fill missing months. The default, grid, fills none here.",
)
def indices(
    records: tuple[str, ...],
    out: Path,
    scales: str | None,
    pet: str | None,
    reference: str | None,
    save_fits: Path | None,
    fits: Path | None,
    classes: bool,
    quality: Path | None,
    overwrite: bool,
    mci: bool,
    mci_daily: Path | None,
    mci_weights: str | None,
    mci_ka: str | None,
    **reading: Any,
) -> None:
    """PET, SPEI, SPI and MCI from station RECORDS (files, folders or patterns). Needs no Earth Engine."""
    from pydantic import ValidationError

    from gee_drought import stations as st
    from gee_drought.core.files import write_csv, write_text
    from gee_drought.core.setting_tables import describe
    from gee_drought.stations.indices.network import daily_table, quality_table, with_classes
    from gee_drought.stations.indices.pet import check_method
    from gee_drought.stations.indices.standardise import parse_reference
    from gee_drought.stations.quality.network import Checks
    from gee_drought.stations.reading.files import StationFile
    from gee_drought.stations.reading.network import read_files
    from gee_drought.stations.stations import check_stations

    pet = pet and pet.lower()
    check_method(pet or st.PET_METHODS[0])
    saved = None
    if fits:
        with StationFile(fits).text("utf-8") as stream:
            saved = st.IndexFits.from_json(stream.read(), fits)
    windows, period = _scales(scales or DEFAULT_SCALES), parse_reference(reference or None, "--reference")
    if saved:
        if reference or pet not in (None, saved.pet) or (scales and set(windows) != set(saved.scales)):
            raise DroughtError(f"{fits} fixes the scales, the PET method and the reference period. Leave those out.")
        period = saved.reference
    pet = saved.pet if saved else pet or st.PET_METHODS[0]
    weights = mci_weights.split(",") if mci_weights and "," in mci_weights else mci_weights or "north"
    options = {key: value for key, value in reading.items() if value is not None}
    options["sites_layout"] = {key: value for table in options["sites_layout"] for key, value in table.items()}
    options["mci"] = {"pet": pet, "weights": weights, "ka": mci_ka and mci_ka.split(",")}
    try:
        settings = st.StationSettings.model_validate(options | {"records": records if records[1:] else records[0]})
    except ValidationError as error:
        raise describe(error, "options") from None
    _check_outputs([out, save_fits, quality, mci_daily], [*st.record_files(settings), settings.sites, fits], overwrite)

    raw = read_files(settings)
    stations = check_stations(raw, Checks(settings, need_coordinates=False), fit_until=period[1])
    for kind in raw.kinds:
        click.echo(f"Read {kind.title}: {kind.account}", err=True)
    fitted = saved or st.fit_indices(stations, windows, pet, period)
    result = st.apply_indices(stations, fitted)
    more = {"mci": st.monthly_mci(stations, settings, period).reindex_like(result.pet)} if mci else {}
    if settings.fills_from_stations:
        more |= {f"filled_{scale}": flags for scale, flags in result.filled.items()}
    table, findings = result.table(**more), quality_table(stations, result)
    if all(frame.isna().all(axis=None) for frame in result.spi.values()):
        reasons = findings[findings["action"].isin(["no SPEI", "note"])]
        dropped = findings[findings["action"] == "dropped"]
        losses = f"\nDropped:{_listing(dropped)}" if len(dropped) else ""
        raise DroughtError(f"No station has an index in any month.{_listing(reasons)}{losses}")
    try:
        if mci_daily:
            days = daily_table(st.daily_mci(stations, settings, period))
            write_csv(mci_daily, with_classes(days) if classes else days)
        write_csv(out, with_classes(table) if classes else table)
        if save_fits:
            write_text(save_fits, fitted.to_json())
        if quality:
            write_csv(quality, findings)
    except OSError as error:
        raise DroughtError(f"Cannot write {error.filename}: {error.strerror}. Choose another place.") from None

    start, end = fitted.reference
    click.echo(
        f"Wrote {out}: {len(stations.sites)} stations, {len(table):,} rows; {pet} PET, fitted on {start} to {end}."
    )
    for action, rows in findings.groupby("action", sort=False):
        click.echo(f"{action[0].upper()}{action[1:]}:{_listing(rows)}", err=True)
    if len(findings) and not quality:
        click.echo("--quality FILE writes the whole list.", err=True)
    if (mci or mci_daily) and not mci_ka:
        click.echo("MCI (GB/T 20481-2017) is not seasonally adjusted: give your region's Ka with --mci-ka.", err=True)


def _scales(text: str) -> list[int]:
    from gee_drought.stations.indices.standardise import check_scale

    try:
        scales = [int(part) for part in text.replace(",", " ").split()]
    except ValueError:
        raise DroughtError(f"--scales takes whole numbers of months, such as 1,3,6, not {text!r}.") from None
    for scale in scales:
        check_scale(scale)
    return scales


def _check_outputs(outputs: list[Path | None], inputs: list[Path | None], overwrite: bool) -> None:
    from gee_drought.core.files import refuse_overwrite

    taken = {path.resolve() for path in inputs if path}
    for path in filter(None, outputs):
        if path.resolve() in taken:
            raise DroughtError(f"{path} is also an input or another output of this command. Choose another name.")
        taken.add(path.resolve())
        refuse_overwrite(path, overwrite)


def _listing(findings: "pd.DataFrame") -> str:
    """One line for each reason, with the first stations that it concerns."""
    lines = []
    for (variable, reason), rows in findings.groupby(["variable", "reason"], sort=False):
        stations = ", ".join(rows["station_id"][:3]) + (f" and {len(rows) - 3:,} more" if len(rows) > 3 else "")
        lines.append(f"\n  {stations}: " + (f"{variable}, {rows['count'].sum():,} x " if variable else "") + reason)
    rest = len(lines) - LISTED_PER_KIND
    return "".join(lines[:LISTED_PER_KIND]) + (f"\n  and {rest:,} more reasons" if rest > 0 else "")
