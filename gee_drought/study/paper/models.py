"""Tables and figures of models: their settings, their scores under each split, and what they rest on."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from gee_drought.earthengine.classifiers import ServerModel
from gee_drought.evaluation import scores
from gee_drought.evaluation.splits import HEADLINE, NOTES
from gee_drought.models.registry import MODELS
from gee_drought.report import charts
from gee_drought.report.pages import Shown
from gee_drought.study import choices
from gee_drought.study.choices import Choice
from gee_drought.study.paper.evidence import HELD_OUT, Evidence, Unavailable
from gee_drought.study.paper_settings import PaperItem

ABOUT_FOLDS = (
    "The folds are five blocks of the training years. Each is scored by a model fitted on the other four, at the "
    "same stations."
)


def model_settings(evidence: Evidence, item: PaperItem) -> Shown:
    _ = evidence.samples
    own, columns = choices.model_choice(evidence.builder.config), {}
    for model in evidence.models(item):
        if model == own and own.search:
            for scale in evidence.scales:
                fitted = evidence.trained.model.fitted.scales[scale]
                assert not isinstance(fitted.estimator, ServerModel)
                columns[f"{model.name} (found for {evidence.index}-{scale})"] = fitted.estimator.settings
        else:
            columns[f"{model.name} ({model.origin})"] = model.settings
    tables = {"": settings_table(columns)}
    caption = "The settings that were used, and in brackets where they come from."
    if own.search and own in evidence.models(item):
        tables["search"] = evidence.table("search")
        caption += " The last table has all that the search tried, with the error within the training years."
    return Shown(caption, tables)


def settings_table(columns: dict[str, Any]) -> pd.DataFrame:
    """As text, since settings are of all types and sizes."""
    texts = {title: {key: str(value) for key, value in settings.items()} for title, settings in columns.items()}
    return pd.DataFrame(texts).reset_index(names="setting")


def cross_validation(evidence: Evidence, item: PaperItem) -> Shown:
    scale, settings = evidence.scale(item), model_settings(evidence, item)

    def folds() -> pd.DataFrame:
        rows = evidence.sets[scale].rows
        train, seen = evidence.sets[scale].train, rows.training & rows.measured
        return scores.block_scores(rows.inputs[seen], rows.target[seen], train)

    by_fold = evidence.kept(f"folds_{scale}", folds).assign(scale=scale)
    tables = {"": settings.tables[""], "folds": by_fold} | settings.tables
    return Shown(f"{settings.caption} {ABOUT_FOLDS} Their scores are for {evidence.index}-{scale}.", tables)


def _by_rows(evidence: Evidence, model: Choice, split: str, scale: int) -> dict[str, pd.DataFrame]:
    """The estimates for the training and the test rows of a split, and for the held-out rows."""
    found = {}
    if split != HEADLINE:
        lines = evidence.trial(model, split, scale)["split_predictions"]
        found = {rows: lines[lines["rows"] == rows] for rows in ("training", "test")}
    return found | {HELD_OUT: evidence.trial(model, HEADLINE, scale)["split_predictions"]}


def _scores(lines: pd.DataFrame) -> dict[str, float]:
    observed, estimate = lines["observed"].to_numpy(float), lines["estimate"].to_numpy(float)
    standard_error = np.std(estimate - observed, ddof=1) / np.sqrt(len(lines))
    return scores.continuous(observed, estimate) | {"standard_error": standard_error}


def _about_rows(evidence: Evidence, split: str) -> str:
    held_out = "Held out: neither the stations nor the years were trained on."
    if split == HEADLINE:
        return held_out
    first = "first repeat of the " if split == "repeated-random" else ""
    affected = " The LST forest was fitted on some of the test stations." if evidence.builder.ground_forest else ""
    return (
        "Training: the rows that the model was fitted on, which is no measure of accuracy. "
        f'Test: the other rows of the {first}split "{split}" ({NOTES[split]}).{affected} {held_out}'
    )


def model_scores(evidence: Evidence, item: PaperItem) -> Shown:
    split, lines = evidence.split(item), []
    for scale in evidence.scales:
        for model in evidence.models(item):
            line = {"scale": scale, "model": model.name, "settings": model.origin}
            for rows, estimates in _by_rows(evidence, model, split, scale).items():
                found, names = _scores(estimates), [*item.scores, "r2"] if rows == HELD_OUT else item.scores
                line |= {f"{rows}_{name}".replace(" ", "_"): found[name] for name in names}
            lines.append(line)
    return Shown(f"Scores of the models alone. {_about_rows(evidence, split)}", {"": pd.DataFrame(lines)})


def scatter(evidence: Evidence, item: PaperItem) -> Shown:
    split, scale, models = evidence.split(item), evidence.scale(item), evidence.models(item)
    panels, lines = {}, []
    for model in models:
        for rows, estimates in _by_rows(evidence, model, split, scale).items():
            found = _scores(estimates)
            title = f"{model.name}, {rows}\nsquared correlation {found['r_squared']:.2f}, RMSE {found['rmse']:.2f}"
            panels[title] = estimates
            lines.append({"model": model.name, "rows": rows} | {key: found[key] for key in ("n", "r_squared", "rmse")})
    labels = (f"{evidence.index}-{scale} at the station", "Model's estimate")
    draw = partial(charts.scatters, panels, labels, len(panels) // len(models))
    return Shown(f"Estimates against the stations. {_about_rows(evidence, split)}", {"": pd.DataFrame(lines)}, draw)


def stability(evidence: Evidence, item: PaperItem) -> Shown:
    scale, each_model = evidence.scale(item), []
    for model in evidence.models(item):
        repeats = evidence.trial(model, "repeated-random", scale)["repeats"][["model", "repeat", "r_squared", "rmse"]]
        held_out = _scores(evidence.trial(model, HEADLINE, scale)["split_predictions"])
        each_model.append(repeats.assign(held_out_r_squared=held_out["r_squared"], held_out_rmse=held_out["rmse"]))
    table = pd.concat(each_model, ignore_index=True)
    caption = (
        f"The test scores for {evidence.index}-{scale} in each repeat of a random split, which is optimistic. "
        "Dashed lines are the same models at held-out stations in held-out years."
    )
    return Shown(caption, {"": table}, partial(charts.repeats, table))


def station_series(evidence: Evidence, item: PaperItem) -> Shown:
    split, scale = item.split or "leave-one-station-out", evidence.scale(item)
    trials = [evidence.trial(model, split, scale)["split_predictions"] for model in evidence.models(item)]
    lines = pd.concat(trials).query("rows == 'test'")
    table = lines.pivot(index=["station_id", "month"], columns="model", values="estimate")[lines["model"].unique()]
    table["station"] = lines.groupby(["station_id", "month"])["observed"].first()
    table = table.rename_axis(columns=None).reset_index()
    chosen = evidence.chosen_stations(item, _outermost(evidence.builder.stations.sites, table), table["station_id"])
    panels = {
        evidence.station_title(each): table[table["station_id"] == each].drop(columns="station_id") for each in chosen
    }
    caption = f'Estimates for the test rows of the split "{split}" ({NOTES[split]}).'
    draw = partial(charts.series, panels, "station", f"{evidence.index}-{scale}")
    return Shown(caption, {"": table[table["station_id"].isin(chosen)]}, draw)


def _outermost(sites: pd.DataFrame, lines: pd.DataFrame) -> list[str]:
    """Among the stations with a fair record, one each in the west, east, south and north."""
    months = lines["station_id"].value_counts()
    left, chosen = sites.loc[sorted(months.index[months >= months.median()])], []
    for axis, sign in (("lon", 1), ("lon", -1), ("lat", 1), ("lat", -1))[: len(left)]:
        chosen.append((sign * left[axis]).idxmin())
        left = left.drop(chosen[-1])
    return list(map(str, chosen))


def importance(evidence: Evidence, item: PaperItem) -> Shown:
    caption = "Each feature's share, in percent, of the rise in held-out error when the features are shuffled in turn."
    return Shown(caption, {"": _by_feature(evidence, "percent")}, digits=1)


def own_importance(evidence: Evidence, item: PaperItem) -> Shown:
    if evidence.table("importance")["own_percent"].isna().all():
        able = [name for name in MODELS if "forest" in name or name == "xgboost"]
        raise Unavailable(f"a model that ranks its own features: {', '.join(able)}")
    own, shuffled = _by_feature(evidence, "own_percent"), _by_feature(evidence, "percent")
    caption = (
        "Each feature's importance in percent. Own: by the model's splits of its training rows, averaged over the "
        "folds of stations. Held out: by the rise in held-out error when the feature is shuffled."
    )
    return Shown(caption, {"": own.merge(shuffled, on="feature", suffixes=("_own", "_held_out"))}, digits=1)


def _by_feature(evidence: Evidence, column: str) -> pd.DataFrame:
    lines = evidence.table("importance")
    table = lines.pivot(index="feature", columns="scale", values=column).reindex(lines["feature"].unique())
    return table.add_prefix(f"{evidence.index}-").rename_axis(columns=None).reset_index()
