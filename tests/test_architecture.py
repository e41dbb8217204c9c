import ast
import re
import subprocess
import sys
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[1] / "gee_drought"
FILES = sorted(PACKAGE.rglob("*.py"))
# A package imports only from the rows below its own.
ROWS = [
    ["cli"],
    ["study"],
    ["monitoring"],
    ["report"],
    ["evaluation", "seasons"],
    ["drought_model"],
    ["maps"],
    ["models", "predictors", "stations"],
    ["sources"],
    ["formulas"],
    ["earthengine"],
    ["core", "offline"],
]
SMALLEST_STUDY = {"name": "a", "engine": {"offline": True}, "region": {"bbox": [0, 0, 1, 1]}}
ROW_OF = {room: number for number, row in enumerate(ROWS) for room in row}


def module_of(path):
    return ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__")


def imports(path):
    """Those inside functions and for type checking too."""
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import | ast.ImportFrom):
            yield from (
                f"{node.module}.{name.name}" if isinstance(node, ast.ImportFrom) else name.name for name in node.names
            )


MODULES = set(map(module_of, FILES))
GRAPH = {
    module_of(path): {
        name if name in MODULES else name.rpartition(".")[0] for name in imports(path) if name.startswith("gee_drought")
    }
    for path in FILES
}


def importers(*modules):
    wanted = tuple(f"{module}." for module in modules)
    found = (path for path in FILES if any(f"{name}.".startswith(wanted) for name in imports(path)))
    return {path.relative_to(PACKAGE).as_posix() for path in found}


def test_imports_run_down_the_rows():
    for module, imported in GRAPH.items():
        if module == "gee_drought":
            continue
        room = module.split(".")[1]
        assert "gee_drought" not in imported, module
        for other in {name.split(".")[1] for name in imported} - {room}:
            assert ROW_OF[other] > ROW_OF[room], f"{module} imports {other}"


def test_there_is_no_import_cycle():
    assert len(list(TopologicalSorter(GRAPH).static_order())) == len(FILES)


@pytest.mark.parametrize("room", ["core", "stations", "models"])
def test_some_packages_need_no_earth_engine(room):
    assert not [path for path in importers("ee", "xee", "gee_drought.earthengine") if path.startswith(f"{room}/")]


def test_the_offline_engine_is_known_only_where_we_connect():
    outside = {path for path in importers("gee_drought.offline") if not path.startswith("offline")}
    assert outside == {"earthengine/connection.py", "study/demo.py"}


def test_the_clients_private_names_are_in_one_file():
    def is_private_of_ee(node):
        return isinstance(node, ast.Attribute) and node.attr[0] == "_" and ast.unparse(node).startswith(("ee.", "xee."))

    users = {path.name for path in FILES if any(map(is_private_of_ee, ast.walk(ast.parse(path.read_text()))))}
    assert users == {"client.py"}


# What `study` and `monitoring` may know of a model and its maps: the public types, what those return and how they are
# stored. How maps are computed, read and summed is not among it.
PUBLIC_PARTS = {
    "drought_model": {
        *(
            "model",
            "options",
            "features",
            "observations",
            "training",
            "training_set",
            "samples",
            "lst",
            "agreement",
            "calibration",
        ),
        *("fit", "reports", "history", "storage", "stored_predictors", "tables", "upgrade", "agreement", "calibration"),
    },
    "maps": {"maps", "description", "keeping", "issued", "timeline", "exposure", "exports", "plotting", "store"},
}


@pytest.mark.parametrize("room", ["study", "monitoring"])
def test_the_study_and_the_monitor_reach_the_model_and_the_maps_through_their_public_types(room):
    # The preflight rehearses and counts the very requests that those parts make.
    for path in set((PACKAGE / room).rglob("*.py")) - set(PACKAGE.glob("monitoring/preflight/*.py")):
        for _, other, part, *_ in (name.split(".") for name in GRAPH[module_of(path)] if name.count(".") > 1):
            assert part in PUBLIC_PARTS.get(other, {part}), f"{path.name} imports {other}.{part}"
        attributes = [node for node in ast.walk(ast.parse(path.read_text())) if isinstance(node, ast.Attribute)]
        assert not {node.attr for node in attributes} & {"mapper", "_backend", "_server", "_fit", "_mapper"}, path.name


def test_a_message_below_the_study_names_no_table_of_its_file():
    tables = "engine|region|period|stations|target|sources|model|validation|maps|bulletin|exposure"
    names_one = re.compile(rf"(?<![(/-])\b({tables})\.(?!html|json|csv)[a-z_]+\b(?!\()|\[({tables})[a-z.]*\]")
    for path in (path for path in FILES if path.relative_to(PACKAGE).parts[0] not in ("study", "cli", "__init__.py")):
        nodes = list(ast.walk(ast.parse(path.read_text())))
        docstrings = [node.value for node in nodes if isinstance(node, ast.Expr)]
        texts = [node.value for node in nodes if isinstance(node, ast.Constant) and node not in docstrings]
        assert not [text for text in texts if isinstance(text, str) and names_one.search(text)], path.name


def test_torch_stays_in_the_networks_and_nothing_is_pickled():
    assert all(path.startswith("models/networks") for path in importers("torch"))
    assert not importers("pickle", "joblib")


@pytest.mark.parametrize(
    ("code", "heavy"),
    [
        ("import gee_drought.cli", {"numpy", "pandas", "ee"}),
        (
            f"import gee_drought; gee_drought.Study({SMALLEST_STUDY})",
            {"sklearn", "scipy", "xarray", "numba", "matplotlib", "rasterio"},
        ),
    ],
    ids=["help", "study"],
)
def test_starting_imports_nothing_heavy(code, heavy):
    loaded = subprocess.check_output([sys.executable, "-c", f"{code}; import sys; print(*sys.modules)"], text=True)
    assert not heavy & set(loaded.split())
