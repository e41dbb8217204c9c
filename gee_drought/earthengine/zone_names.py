"""Which shapes of one name are one zone, and what to call those that are not.

Shapes of one name are parts of one zone unless a field tells them apart, as a province does two districts.
"""

import re
from collections.abc import Collection, Mapping, Sequence
from numbers import Real
from typing import Any, NamedTuple

Fields = Mapping[str, Any]

ROW_ID = re.compile(r"(ogc_|orig_|target_)?fid(_\w+)?|o(bject)?_?id(_\d+)?|gid|cartodb_id|index|row_?id|part|system:.*")
SIZE = re.compile(r"area|leng|perim|km|hectare|acre|(^|_)(ha|len)$")
CODE = re.compile(r"cod|iso|fips|hasc|id$|id_")
# Ids that a program has drawn, times of editing, and the tables that a KML holds as descriptions.
UUID = r"\{?[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}\}?"
MACHINE_TEXT = re.compile(UUID + r"|\d{4}[-/]\d\d[-/]\d\d.*|.{80,}|<.*", re.IGNORECASE | re.DOTALL)
# As geoBoundaries has them. A name shows only the end of one.
LONG_CODE = re.compile(r"\b\w{8,}(\d{6})\b")
# With so many shapes to a name on average, a field names groups. `name` itself hardly ever does, so it needs more.
SHAPES_IN_A_GROUP, SHAPES_IN_A_GROUP_BY_NAME = 2, 4


class Twins(NamedTuple):
    """The shapes of one name that are not all one zone."""

    marks: dict[int, str]
    """For each shape's position, what tells it apart, such as "North"."""
    fields: list[str]
    """Those that the marks come from."""

    @property
    def zone_count(self) -> int:
        return len(set(self.marks.values()))


def find_twins(names: Sequence[str], rows: Sequence[Fields]) -> dict[str, Twins]:
    """`rows` holds the fields of each shape."""
    positions: dict[str, list[int]] = {}
    for at, name in enumerate(names):
        positions.setdefault(name, []).append(at)
    columns = {field: [_text(row.get(field)) for row in rows] for field in sorted(set().union(*rows))}
    telling = {field: values for field, values in columns.items() if _may_tell(field, values)}
    found = {name: _twins(shapes, telling) for name, shapes in positions.items() if len(shapes) > 1}
    return {name: twins for name, twins in found.items() if twins.fields}


def names_groups(field: str, names: Sequence[str], twins: Mapping[str, Twins], rows: Sequence[Fields]) -> bool:
    """Whether the field is one to dissolve by, as `province` is in a file of districts."""
    distinct = len(set(names))
    shapes = distinct + sum(each.zone_count - 1 for each in twins.values())
    if field.casefold() == "name":
        return shapes >= SHAPES_IN_A_GROUP_BY_NAME * distinct
    own_names = [{key.casefold(): value for key, value in row.items()}.get("name") for row in rows]
    have_own_names = any(len({_text(own_names[at]) for at in each.marks}) > 1 for each in twins.values())
    return have_own_names or (shapes >= SHAPES_IN_A_GROUP * distinct and shapes > SHAPES_IN_A_GROUP)


def told_apart(names: Sequence[str], twins: Mapping[str, Twins], inside: Collection[int]) -> list[str]:
    """A name for each shape. A zone whose twins all lie outside the region keeps its plain name."""
    told, taken = list(names), set(names)
    for name, each in twins.items():
        marks_inside = {mark for at, mark in each.marks.items() if at in inside}
        labels = dict.fromkeys(marks_inside, name) if len(marks_inside) == 1 else {}
        for at, mark in each.marks.items():
            if mark not in labels:
                shown = LONG_CODE.sub(r"…\1", mark)
                labels[mark] = _unused(f"{name} ({shown})", taken)
                taken.add(labels[mark])
            told[at] = labels[mark]
    return told


def _unused(name: str, taken: Collection[str]) -> str:
    unused, number = name, 1
    while unused in taken:
        number += 1
        unused = f"{name} {number}"
    return unused


def _twins(shapes: list[int], columns: Mapping[str, list[str]]) -> Twins:
    """By as few fields as will do, and by words before codes."""
    values = {field: [column[at] for at in shapes] for field, column in columns.items()}
    differing = [field for field in values if len(set(values[field]) - {""}) > 1]
    differing.sort(key=lambda field: (_is_code(field, values[field]), -len(set(values[field]) - {""})))
    marks: list[tuple[str, ...]] = [()] * len(shapes)
    used = []
    for field in differing:
        longer = [(*mark, value or "?") for mark, value in zip(marks, values[field], strict=True)]
        if len(set(longer)) > len(set(marks)):
            marks = longer
            used.append(field)
    return Twins(dict(zip(shapes, map(", ".join, marks), strict=True)), used)


def _is_code(field: str, values: list[str]) -> bool:
    return bool(CODE.search(field.casefold()) or re.search(r"\d", "".join(values)))


def _text(value: Any) -> str:
    """Empty for what tells nothing: a blank, a date, a list, or text that a program made up."""
    if isinstance(value, Real) and value == value:
        return str(value).removesuffix(".0")
    text = value.strip() if isinstance(value, str) else ""
    return "" if MACHINE_TEXT.fullmatch(text) else text


def _may_tell(field: str, values: list[str]) -> bool:
    """Row ids, areas and lengths differ between the parts of one zone too."""
    field, filled = field.casefold(), [value for value in values if value]
    if ROW_ID.fullmatch(field) or (field == "id" and _count_rows(filled)):
        return False
    if all(re.fullmatch(r"-?\d+", value) for value in filled):
        return "cod" in field or not SIZE.search(field)
    are_numbers = all(re.fullmatch(r"-?\d*[.,]?\d+(e[-+]?\d+)?", value) for value in filled)
    return not are_numbers or "cod" in field


def _count_rows(values: list[str]) -> bool:
    """As 1, 2, 4 or "zones.1", "zones.2" do, and official codes do not."""
    stems = [value.rstrip("0123456789") for value in values]
    numbers = [int(value[len(stem) :] or 0) for value, stem in zip(values, stems, strict=True)]
    return len(set(stems)) == 1 and max(numbers) - min(numbers) < 2 * len(values)
