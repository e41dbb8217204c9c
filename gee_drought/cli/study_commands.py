"""The commands that work on a study. Each is a thin shell on `Study`."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from gee_drought.cli.messages import print_outcomes, print_scores, print_table

if TYPE_CHECKING:
    from gee_drought.study.study import Study

Command = Callable[..., Any]

study_file = click.argument("study", type=click.Path(path_type=Path))
out_folder = click.option(
    "--out", type=click.Path(path_type=Path), default="out", show_default=True, help="Folder for the results."
)
no_wait = click.option("--no-wait", is_flag=True, help="Start the export tasks and return.")
overwrite_flag = click.option("--overwrite", is_flag=True, help="Replace what is already there.")
recipe_name = click.option("--recipe", default="monitor", show_default=True, help="See `gee-drought list recipes`.")
project_option = click.option("--project", required=True, help="Your Cloud project, or `demo` for the generated world.")


def region_options(function: Command) -> Command:
    options = (
        click.option("--country", help="The region, by name."),
        click.option("--province", "provinces", multiple=True, help="A province of the country; repeat for more."),
        click.option("--bbox", type=float, nargs=4, metavar="WEST SOUTH EAST NORTH", help="The region, in degrees."),
        click.option("--boundary", help="The region, as a vector file or a table asset."),
        click.option("--layer", "boundary_layer", help="The layer of a --boundary file that has several."),
    )
    for option in reversed(options):
        function = option(function)
    return function


def month_range(help: str, required: bool = False) -> Callable[[Command], Command]:
    return click.option("--month", "months", metavar="YYYY-MM[:YYYY-MM]", required=required, help=help)


def on_study(function: Command) -> click.Command:
    return click.command()(study_file(out_folder(function)))


def _open(study: Path, out: Path) -> "Study":
    from gee_drought.study.study import Study

    return Study(study, out)


def _show_results(study: "Study") -> None:
    report = study.out / "report.html"
    print_scores(study.scores(), study.config.target.index)
    # With both, viewer.html is the monthly series'.
    viewers = (report.with_name(name) for name in ("viewer-of-run.html", "viewer.html"))
    click.echo(f"Report: {report}\nViewer: {next(path for path in viewers if path.exists())}")


@click.command()
@recipe_name
@click.option("--out", type=click.Path(path_type=Path), help="Folder for the results.  [default: demo-out/RECIPE]")
def demo(recipe: str, out: Path | None) -> None:
    """Run the whole job on a generated world, with no account."""
    from gee_drought.study.study import Study

    click.echo("The demo's data is generated, so its scores are no measure of accuracy.")
    study = Study.demo(recipe, out)
    study.run()
    _show_results(study)


@click.command()
@project_option
@region_options
@click.option("--out", type=click.Path(path_type=Path), required=True, help="Folder for the study and its results.")
@click.option("--resolution", type=float, help="Of the grid, in degrees.  [default: by the region's size]")
@click.option("--key-file", type=click.Path(path_type=Path), help="A service account's key.")
@click.option("--stations-url", metavar="URL", help="A mirror of NOAA's GHCN files.")
def start(
    project: str, out: Path, resolution: float | None, key_file: Path | None, stations_url: str | None, **place: Any
) -> None:
    """From a place's name to a report: write a study with public stations, and run it."""
    from gee_drought.study import start as first_study

    if project == "demo":
        click.echo("The demo's data is generated, so its scores are no measure of accuracy.")
    _show_results(first_study.start(first_study.Request(project, place, resolution, key_file, stations_url), out))


@on_study
def run(study: Path, out: Path) -> None:
    """Sample, train, map and report."""
    opened = _open(study, out)
    opened.run()
    _show_results(opened)


@on_study
def sample(study: Path, out: Path) -> None:
    """Pull the features at the stations."""
    samples = _open(study, out).sample()
    click.echo(f"Sampled {samples.sizes['station_id']} stations over {samples.sizes['time']} months.")


@on_study
def train(study: Path, out: Path) -> None:
    """Fit the model and score it against its rivals."""
    opened = _open(study, out)
    print_scores(opened.train(), opened.config.target.index)


@on_study
@month_range("Months to map, in files of their own.  [default: those of [maps]]")
def map(study: Path, out: Path, months: str | None) -> None:
    """Write the maps as NetCDF."""
    for maps in _open(study, out).map(months).values():
        click.echo(maps.encoding["source"])


@on_study
@click.option("--land-cover", help="Count only this class, such as cropland or grassland.")
def areas(study: Path, out: Path, land_cover: str | None) -> None:
    """Write the tables of area in drought, by zone and month."""
    _open(study, out).areas(land_cover)
    click.echo(f"Area tables are in {out / 'tables'}")


@on_study
def report(study: Path, out: Path) -> None:
    """Write report.html."""
    click.echo(f"Report: {_open(study, out).report()}")


@on_study
@click.option("--model", "models", multiple=True, help="A model to score; repeat for more.  [default: all]")
@click.option("--split", "splits", multiple=True, help="A split beside the headline one; repeat for more.")
@click.option("--published", is_flag=True, help="Use the recipe's published settings, which can take hours.")
def compare(study: Path, out: Path, models: Sequence[str], splits: Sequence[str], published: bool) -> None:
    """Score every model and rival on held-out stations and years."""
    opened = _open(study, out)
    print_scores(opened.compare(models, splits, published), opened.config.target.index)
    click.echo(f"All scores: {out / 'metrics.csv'}")


@on_study
@click.option("--force", is_flag=True, help="Publish even a scale whose held-out r2 is under 0.1.")
@click.option("--take-over", is_flag=True, help="Continue a series that another study file of this name began.")
@click.option(
    "--refit/--no-refit",
    default=None,
    help="Publish the model fitted on all years, the scored ones too.  [default: as the current model was]",
)
@click.option("--dry-run", is_flag=True, help="Compare the new model with the current one, and leave that in place.")
def publish(study: Path, out: Path, **switches: Any) -> None:
    """Store as assets all that `monthly` needs."""
    collection = _open(study, out).publish(**switches)
    if switches["dry_run"]:
        click.echo("Nothing has been published. Give the same command without --dry-run to do so.")
    else:
        click.echo(f"Published. `gee-drought monthly` will fill {collection}")


@on_study
@month_range("Months to back-fill.  [default: every whole month since publishing]")
@click.option(
    "--refresh/--no-refresh", default=True, help="Make maps again whose inputs have changed.  [default: refresh]"
)
@click.option("--reissue", is_flag=True, help="Make the maps of --month again, and keep the earlier ones.")
@click.option("--dry-run", is_flag=True, help="Say what would be made, and make nothing.")
@click.option("--bulletin", is_flag=True, help="Write the bulletin of each new map, and the viewer.")
@no_wait
def monthly(study: Path, out: Path, months: str | None, no_wait: bool, **switches: bool) -> None:
    """Export the maps that are missing or out of date.

    Exit codes: 0 done, 1 failed, 3 nothing new yet, 4 nothing new because the rain has ended.
    """
    result = _open(study, out).monthly(months, wait=not no_wait, **switches)
    for notice in result.notices:
        click.echo(notice)
    print_outcomes(list(result.outcomes.values()))
    if not result.outcomes:
        click.echo(f"No map to add to {result.where}")
    if result.bulletin:
        click.echo(f"Bulletin: {result.bulletin}\nViewer: {result.viewer}")
    raise SystemExit(int(result.status))


@on_study
@click.option("--what", default="map", show_default=True, help="map, samples, or the name of a feature.")
@click.option(
    "--to",
    required=True,
    help="A folder, a .tif, .nc or .gpkg file, projects/P/assets/NAME, gs://BUCKET/NAME or drive://FOLDER.",
)
@month_range("Months to export.  [default: those of [maps]]")
@overwrite_flag
@no_wait
def export(study: Path, out: Path, what: str, to: str, months: str | None, overwrite: bool, no_wait: bool) -> None:
    """Export or download maps, a feature or the samples."""
    print_outcomes(_open(study, out).export(what, to, months, overwrite=overwrite, wait=not no_wait))


@click.command()
@click.argument("name")
@month_range("The month, or a range.", required=True)
@click.option("--to", required=True, help="A .tif file, a folder, or any destination of `export`.")
@project_option
@region_options
@click.option("--resolution", type=float, default=0.05, show_default=True, help="In the unit of the CRS.")
@click.option("--crs", default="EPSG:4326", show_default=True)
@click.option(
    "--source", "sources", multiple=True, metavar="VARIABLE=NAME", help="A catalog source in place of the default."
)
@click.option("--trust", "trusted", multiple=True, metavar="YYYY-MM", help="A source month known to be right.")
@out_folder
@overwrite_flag
def feature(
    name: str,
    months: str,
    to: str,
    project: str,
    sources: Sequence[str],
    trusted: Sequence[str],
    out: Path,
    overwrite: bool,
    **region: Any,
) -> None:
    """Map one index, such as vhi or spi-3, with no study file and no stations."""
    from gee_drought.study.study import Study
    from gee_drought.study.templates import feature_study

    tables = feature_study(name, project, region, dict(given.partition("=")[::2] for given in sources))
    tables["trusted"] = list(trusted)
    print_outcomes(Study(tables, out / "features").export(name, to, months, overwrite=overwrite))


@on_study
@click.option("--wait", is_flag=True, help="Wait for the unfinished ones.")
@click.option("--cancel", is_flag=True, help="Cancel the unfinished ones.")
def tasks(study: Path, out: Path, wait: bool, cancel: bool) -> None:
    """List this study's export tasks."""
    from gee_drought.earthengine.retries import HEAVY

    found = _open(study, out).tasks(wait=wait, cancel=cancel)
    print_table(found.fillna("")) if len(found) else click.echo("This study has no tasks.")
    oldest_first = found[["task", "reason"]].to_numpy()[::-1]
    last_reasons = {task.rpartition(":")[0]: reason for task, reason in oldest_first}
    if any(HEAVY.search(reason) for reason in last_reasons.values()):
        click.echo("An export that was too heavy goes on in smaller pieces. After --no-wait, give its command again.")


@on_study
@click.option("--clean", is_flag=True, help="Remove those that nothing uses, after showing them and asking.")
@click.option("--yes", is_flag=True, help="With --clean, do not ask.")
@click.option("--sole-user", is_flag=True, help="No saved model and no other study uses these assets.")
def assets(study: Path, out: Path, clean: bool, yes: bool, sole_user: bool) -> None:
    """List this study's assets with their sizes."""
    from gee_drought.core.files import size_text

    opened = _open(study, out)
    found = opened.assets(sole_user=sole_user)
    unused = found[found["unused"]]
    shown, root = unused if clean else found, opened.connection.asset_root
    if len(shown):
        click.echo(f"In {root}:")
        names = [asset.removeprefix(f"{root}/") for asset in shown["asset"]]
        print_table(shown.assign(asset=names, size=shown["bytes"].map(size_text))[["asset", "size", "used_by"]])
    total, spare = size_text(found["bytes"].sum()), size_text(unused["bytes"].sum())
    click.echo(f"{len(found)} asset(s) hold {total}. Nothing uses {len(unused)} of them, which hold {spare}.")
    if unused.empty:
        return
    if not clean:
        click.echo("--clean removes those.")
    elif yes or click.confirm("Remove them?", abort=True):
        removed = opened.remove_unused_assets(list(unused["asset"]), sole_user=sole_user)
        click.echo(f"Removed {len(removed)} asset(s).")


@click.command()
@study_file
@click.option("--write", is_flag=True, help="Also store a few tiny assets, in three tasks, and remove them.")
@click.option(
    "--report",
    type=click.Path(path_type=Path, dir_okay=False),
    help="Save what to attach to a bug report in this file.",
)
@overwrite_flag
def check(study: Path, write: bool, report: Path | None, overwrite: bool) -> None:
    """Say whether a study will work on your account, what it will cost, and what to fix."""
    from gee_drought.core.files import refuse_overwrite
    from gee_drought.study import bug_report

    if report:
        report = report.expanduser()
        refuse_overwrite(report, overwrite)
    with bug_report.of_any_error(report, "study file"):
        opened = _open(study, Path())
    findings = opened.check(write=write, report=report, overwrite=overwrite)
    for name, result, detail in findings.to_numpy():
        click.echo(f"{result:<8}{name}" + (f": {detail}" if detail else "").replace("\n", "\n" + " " * 8))
    if report:
        click.echo(f"Saved {report}. It holds the settings and these findings, and no credential.")
    raise SystemExit(int((findings["result"] == "failed").any()))


@click.command()
@click.argument("path", type=click.Path(path_type=Path, dir_okay=False), default="study.toml")
@recipe_name
@overwrite_flag
def init(path: Path, recipe: str, overwrite: bool) -> None:
    """Write a commented study file."""
    from gee_drought.core.files import refuse_overwrite, write_text
    from gee_drought.study.templates import study_text

    refuse_overwrite(path, overwrite)
    write_text(path, study_text(recipe))
    click.echo(f"Wrote {path}. Fill in the project and the station files, then run: gee-drought check {path}")


@click.command()
@click.argument("path", type=click.Path(path_type=Path, dir_okay=False), default="wording.toml")
@click.option("--language", default="en", show_default=True, help="Start from our words in en, es, fr or zh.")
@overwrite_flag
def wording(path: Path, language: str, overwrite: bool) -> None:
    """Write the words of the bulletin and the viewer to a file, for you to translate or correct."""
    import tomlkit

    from gee_drought.core.files import refuse_overwrite, write_text
    from gee_drought.report.options import checked_language, language_file

    refuse_overwrite(path, overwrite)
    checked_language(language)
    words = tomlkit.parse(language_file(language).read_text(encoding="utf-8"))
    words["language"] = language
    write_text(path, tomlkit.dumps(words))
    click.echo(f'Wrote {path}. Translate it, and set wording = "{path.name}" under [bulletin].')


@click.command("list")
@click.argument("kind", type=click.Choice(["recipes", "sources", "features", "models", "figures"]), required=False)
def list_records(kind: str | None) -> None:
    """Show the recipes, sources, features and models, and the tables and figures for [paper]."""
    from gee_drought.study.listing import LISTS

    for name in [kind] if kind else LISTS:
        click.echo(f"\n{name.capitalize()}\n")
        print_table(LISTS[name]())
