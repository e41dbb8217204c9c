"""The manual's links, tables and examples."""

import json
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from command_line import command

from gee_drought.study.listing import LISTS

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), ROOT / "auth/README.md", *ROOT.glob("docs/*.md")])
NEEDS_AN_ACCOUNT = re.compile("my-project|my-cloud-project|my-bucket|drive://")
# These set up the machine or sign in.
NOT_OURS = ("pip", "make", "git", "cd", "source", "python3", "gcloud", "earthengine", "export", "chmod")
REGIONS = ("texas", "spain", "colombia")
NETWORKS = ("dfnn", "cnn", "lstm", "convlstm")
MARKS = {
    "first-study": [pytest.mark.long, pytest.mark.xdist_group("demo")],
    # A group starts early. Left to the end, this page would keep one core busy alone.
    "measurements": [pytest.mark.long, pytest.mark.xdist_group("texas")],
    "triggers": [pytest.mark.long],
}


def without_blocks(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.*)$", without_blocks(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_each_link_leads_to_a_file_and_its_heading(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", without_blocks(page)):
        target = page.parent / path if path else page
        assert target.exists() and (not anchor or anchor in anchors(target)), f"{path}#{anchor}"


def test_the_readme_lists_every_page_and_the_code_names_no_other():
    pages = {f"docs/{page.name}" for page in ROOT.glob("docs/*.md")}
    assert pages == set(re.findall(r"docs/[\w-]+\.md", (ROOT / "README.md").read_text()))
    sources = [path for path in (ROOT / "gee_drought").rglob("*") if path.suffix in (".py", ".toml", ".html")]
    assert {name for path in sources for name in re.findall(r"docs/[\w-]+\.md", path.read_text())} <= pages


def test_only_the_readme_and_the_glossary_spell_out_the_indices():
    spelling = {page.name for page in PAGES if re.search(r"Standardised\s+Precipitation", page.read_text())}
    assert spelling == {"README.md", "glossary.md"}


@pytest.mark.parametrize("kind", LISTS)
def test_the_manual_lists_every_record(kind):
    manual = "".join(path.read_text() for path in (ROOT / "docs").glob("*.md"))
    for name, *rest in LISTS[kind]().to_numpy():
        assert f"| `{name}` | {' | '.join(rest)} |" in manual


def examples(page):
    """Each block of Python, and the words of each command, that needs no account."""
    found = []
    for language, block in re.findall(r"```(sh|python)\n(.*?)```", page.read_text(), re.DOTALL):
        if language == "python":
            found += [] if NEEDS_AN_ACCOUNT.search(block) else [block]
        elif not NEEDS_AN_ACCOUNT.search(block):
            lines = filter(None, (shlex.split(line, comments=True) for line in block.splitlines()))
            found += [words for words in lines if words[0] not in NOT_OURS]
    return found


def assert_the_page_has_the_scores(page, region):
    scores = pd.read_csv(f"{region}/metrics.csv").query("split == 'stations-and-years'").sort_values("scale")
    table = re.search(rf"^\| {region.title()} \| SP.*?\n\n", page.read_text(), re.MULTILINE | re.DOTALL)[0]
    lines = re.findall(r"^\| (\*\*The default map: |Rival: |)`([\w-]+)`[^|]*\|(.*)\|$", table, re.MULTILINE)
    assert len(lines) >= 4
    for role, model, figures in lines:
        found = scores[scores["model"] == model + " + stations" * role.startswith("**")]
        stated = [float(each.strip(" *")) for each in figures.split("|")]
        # A network's training takes another course on a processor that rounds differently.
        assert found["r2"].tolist() == pytest.approx(stated, abs=0.05 if model in NETWORKS else 0.002), model


@pytest.mark.parametrize(
    "page", [pytest.param(page, id=page.stem, marks=MARKS.get(page.stem, [])) for page in PAGES if examples(page)]
)
def test_the_examples_of_a_page_run_in_their_order(page, published, request, monkeypatch):
    """In a folder with a small study that has been run and published."""
    if page.stem not in ("first-study", "python-api"):
        # The one shares the demo's folder, and the other makes an animation.
        request.getfixturevalue("unrendered_figures")
    monkeypatch.chdir(published)
    monkeypatch.setattr("gee_drought.earthengine.connection.this_day", lambda: pd.Timestamp("2014-02-15"))
    if page.stem == "first-study":
        # Its first command then finds the work done.
        shutil.copytree(request.getfixturevalue("demo_folder"), "demo")
    if page.stem == "triggers":
        added = "".join(re.findall(r"```toml\n(.*?)```", page.read_text(), re.DOTALL))
        Path("study.toml").write_text(Path("study.toml").read_text().replace("outlook = false", "") + added)
    if page.stem == "measurements":
        (published.parent / "shared").symlink_to(request.getfixturevalue("shared"))
        for region in REGIONS:
            shutil.copytree(request.getfixturevalue(f"{region}_folder"), region)
    names = {}
    for example in examples(page):
        if isinstance(example, str):
            exec(example, names)
        elif example[0] == "python":
            subprocess.run([sys.executable, ROOT / example[1], *example[2:]], check=True)
        else:
            assert example[0] == "gee-drought"
            command(*example[1:])
    if page.stem == "first-study":
        assert "July 2018" in Path("demo/monthly/bulletin-2018-07.html").read_text()
    if page.stem == "measurements":
        for region in REGIONS:
            assert_the_page_has_the_scores(page, region)
    if page.stem == "triggers":
        (status,) = json.loads(Path("out/monthly/triggers.json").read_text())["triggers"]
        assert (
            status["year"] == 2013 and [rule["state"] in ("met", "not met") for rule in status["rules"]] == [True] * 2
        )
