"""What a column holds, judged by its name, by the name of its file or sheet, and by the lines above its table."""

import re
from collections import defaultdict
from collections.abc import Container, Iterator
from functools import lru_cache

from gee_drought.core.errors import DroughtError
from gee_drought.stations.layouts import LayoutAdvised
from gee_drought.stations.reading.sheets import ORIGIN, Column, Sheet
from gee_drought.stations.variables import TEMPERATURES, VARIABLES, Unit, fold, parse_unit

# Where two columns could play one part, the earlier name wins.
KEY_NAMES = {
    "station_id": "stationid stationsid stationidc stationcode stationnumber stationno siteid sitecode stnid staid stn "
    "codigoestacao codigoestacion estacaocodigo climateidentifier idwmo 区站号 站号 台站号 站点编号 "
    "station site wmo wmoid estacion estacao 站点 id code codigo location",
    "name": "name stationname sitename stationsname namastasiun nome nombre nom 站名 台站名称 站点名称",
    "lat": "lat latitude latitud lattitude geobreite breite lintang 纬度 latd y northing",
    "lon": "lon longitude long lng longitud geolange lange bujur 经度 longd lond x easting",
    "elevation_m": "elevation elev altitude alt altitud stationshohe hohe height altura elevasi 海拔 海拔高度 高程 z",
    "date": "date datum messdatum fecha tanggal datamedicao yyyymmdd yyyymm yearmonth monthyear obsdate datetime "
    "日期 年月 дата data timestamp time period 时间",
    "year": "year yr yyyy yy ano annee jahr jaar 年 年份 год",
    "month": "month mon mo mm mes mois monat maand 月 月份 месяц",
    "day": "day dy dd dia jour tag dag 日 день",
    "dekad": "dekad dekade dek dkd decade decada decadia 旬",
    "day_of_year": "dayofyear doy yday",
    "element": "element variable parameter datatype var",
    "value": "value val",
}
NOISE = {"daily", "monthly", "total", "sum", "amount", "mean", "avg", "average", "air", "of", "the", "2m", "at"}
NOISE |= {"mensal", "diario", "diaria", "media", "mensual"}
EXTREMES = {"max": "tmax_c", "maximum": "tmax_c", "high": "tmax_c", "maxima": "tmax_c"}
EXTREMES |= {"min": "tmin_c", "minimum": "tmin_c", "low": "tmin_c", "minima": "tmin_c"}
# These also stand for other things (P for pressure), so any other name wins.
WEAK_NAMES = {"p", "t", "pp", "pr", "pre", "tg", "sun", "rs"}
# Where snow has a column of its own, these leave it out.
RAIN_WORDS = re.compile(r"rain|lluvia|pluie|chuva|降雨", re.IGNORECASE)
BRACKETS = re.compile(r"[(\[（]([^)\]）]*)[)\]）]")
UNIT_HEADERS = ("unit", "units")
MOST_ELEMENTS = 60
ALIASES = {fold(alias): name for name, variable in VARIABLES.items() for alias in variable.aliases.split()}
KEYS = {fold(alias): (role, rank) for role, names in KEY_NAMES.items() for rank, alias in enumerate(names.split())}


def unit_in(variable: str, text: str) -> Unit | None:
    """The unit that a piece of a header spells: 'mm', 'in mm'. Any number but 0.1 or 0.01 is a label."""
    text = re.sub(r"^\s*(in|en|em)\s+(?=\S)", "", text, flags=re.IGNORECASE)
    if re.fullmatch(r"(?!0[.,]0*1(?!\d))[\d.,]+\D*", text.strip()):
        return None
    try:
        return parse_unit(variable, text)
    except DroughtError:
        return None


def _variable(words: list[str]) -> str | None:
    extreme = [EXTREMES[word] for word in words if word in EXTREMES]
    name = ALIASES.get("".join(word for word in words if word not in NOISE and word not in EXTREMES))
    if name == "tmean_c" and extreme:
        return extreme[0]
    return name if not extreme or name == extreme[0] else None


def _words(text: str) -> list[str]:
    return [fold(word) for word in re.findall(r"[^\W_]+|%|℃|℉", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text))]


@lru_cache(4096)
def variable_in(header: str) -> tuple[str, Unit | None] | None:
    """The variable that a header names and the unit that it states: 'Max. temp (°F)', 'precip_mm', 'rain 0.1mm'."""
    notes, bare = BRACKETS.findall(header), BRACKETS.sub(" ", header)
    qualifiers = [word for note in notes for word in _words(note) if word in EXTREMES]
    ends = [len(bare), *(gap.start() for gap in re.finditer(r"[\s_,/.°-]+|(?<=[a-z])(?=[A-Z])", bare))]
    for end in sorted(ends, reverse=True)[:8]:
        words, tail = _words(bare[:end]), bare[end:].replace("_", " ").strip(" ,/.-")
        # In brackets, 'min' is the minimum of anything but sunshine.
        if name := "sunshine_h" if _variable(words) == "sunshine_h" else _variable(words + qualifiers):
            if tail.lower() == "in" and header.rstrip().endswith((")", "]", "）")):
                tail = ""  # 'Rain in (mm)'
            units = [unit for text in ([tail] if tail else notes) if (unit := unit_in(name, text))]
            if units or not (tail or (notes and "".join(words) in WEAK_NAMES)):
                return name, units[0] if units else None
    return None


def unit_in_header(variable: str, header: str) -> Unit | None:
    """The unit in the header of a column that holds this variable, whatever it is called: 'RR24 (in)', 'value_mm'."""
    found = variable_in(header)
    if found and found[0] == variable:
        return found[1]
    endings = [header[gap.end() :].replace("_", " ") for gap in re.finditer(r"[\s_]+", header)]
    # Outside brackets, a lone letter, 'min' or 'in' after an unknown name may mean anything.
    endings = [ending for ending in endings if len(ending) > 1 and ending.lower() not in ("in", "min")]
    units = (unit_in(variable, text) for text in (*BRACKETS.findall(header), *endings))
    return next(filter(None, units), None)


def bare_name(header: str) -> str:
    """The folded name, without what stands in brackets."""
    return fold(BRACKETS.sub("", header))


@lru_cache(4096)
def _role(header: str) -> tuple[str, int] | None:
    """The part that a header plays, and its rank among the names for that part."""
    if not re.search(r"[^\W\d]", header) or len(header) > 120:
        return None
    bare = BRACKETS.sub("", header)
    plain = "".join(word for word in _words(bare) if word not in {"m", "ft", "feet", "deg", "degrees", "dd", "masl"})
    if key := KEYS.get(fold(bare)) or KEYS.get(re.sub("(?<=^lat)n$|(?<=^lon)e$", "", plain)):
        return key
    if found := variable_in(header):
        return found[0], 0 if fold(header) == fold(found[0]) else 2 if fold(bare) in WEAK_NAMES else 1
    return None


def find_roles(headers: list[str], stated: dict[str, str]) -> dict[str, list[int]]:
    """For each part, the columns with the best claim to it. `stated` names come first."""
    claims: dict[str, dict[int, list[int]]] = defaultdict(lambda: defaultdict(list))
    given = {fold(name): role for role, name in stated.items() if fold(name)}
    for at, header in enumerate(headers):
        found = (given[fold(header)], -1) if given and fold(header) in given else _role(header)
        if found:
            claims[found[0]][found[1]].append(at)
    return {role: ranks[min(ranks)] for role, ranks in claims.items()}


def choose_roles(
    source: str, headers: list[str], stated: dict[str, str], made: dict[str, int] | None = None
) -> dict[str, int]:
    """One column for each part, beside those that were `made` for theirs. Where a table has no ids, its names serve."""
    chosen = dict(made or {})
    for role, columns in find_roles(headers, stated).items():
        if len(columns) > 1 and role not in chosen:
            raise _two_claims(source, role, headers[columns[0]], headers[columns[1]])
        chosen.setdefault(role, columns[0])
    if "name" in chosen:
        chosen.setdefault("station_id", chosen["name"])
    return chosen


def roles_of(
    sheet: Sheet, stated: dict[str, str], but: Container[int] = (), with_variables: bool = True
) -> dict[str, int]:
    """As `choose_roles`, of all columns `but` some. A column of names such as PRCP and TMAX is the element."""
    headers = ["" if column.role or at in but else column.header for at, column in enumerate(sheet.columns)]
    if not with_variables:
        headers = [header * VARIABLES.keys().isdisjoint(find_roles([header], stated)) for header in headers]
    made = {column.role: at for at, column in enumerate(sheet.columns) if column.role not in ("", "unit", ORIGIN)}
    roles = choose_roles(sheet.source, headers, stated, made)
    if "element" not in roles and VARIABLES.keys().isdisjoint(roles):
        free = [at for at, header in enumerate(headers) if header and at not in roles.values()]
        elements = [at for at in free if _holds_elements(sheet.columns[at], stated)]
        roles |= {"element": elements[0]} if len(elements) == 1 else {}
    return roles


def _holds_elements(column: Column, stated: dict[str, str]) -> bool:
    names = [text for text in column.texts[: MOST_ELEMENTS + 1] if text[:1].isalpha() and fold(text) not in WEAK_NAMES]
    is_short = len(column.texts) <= MOST_ELEMENTS and 2 * len(names) >= len(column.texts)
    return is_short and not find_roles(names, stated).keys().isdisjoint(("precip_mm", *TEMPERATURES))


def _two_claims(source: str, role: str, first: str, second: str) -> DroughtError:
    problem = f"{source}: the columns {first!r} and {second!r} could both be {role}."
    if fold(first) == fold(second):
        return DroughtError(f"{problem} Rename or remove one, or state other names with header_row and header.")
    totals = [header for header in (first, second) if not RAIN_WORDS.search(header)]
    choice = totals[0] if role == "precip_mm" and len(totals) == 1 else "NAME"
    hint = " It must include melted snow." if role == "precip_mm" else ""
    return LayoutAdvised(f"{problem}{hint} Choose with", columns={role: choice})


# --- What the name of a file or sheet, and the lines above its table, say about the table.

MOST_WORDS = 20
# Beside these, a variable's name stands for something else: days of rain, the wettest day, a soil's temperature.
QUALIFIER = re.compile(
    r"n?days?|dias|jours|count|max\w*|min\w*|extreme\w*|record|anom\w*|norm\w*|clim\w*|pct|percent\w*|index|spe?i|"
    r"soil|sea|water|dew|wet|dry|range|std|sd|diff\w*|trend|forecast|cum\w*|intensity",
    re.IGNORECASE,
)
UNITS_LABEL = re.compile(r"\W*(units?|unidad(es)?|unités?|einheit|单位)\s*[:：=,]?\s*", re.IGNORECASE)
CLAUSE_END = re.compile(r";|,(?!\d)|\.\s|\sand\s")
# What may follow a unit in a sentence: 'in inches at Dryvale', 'in inches 1981-2010'.
AFTER_UNIT = re.compile(r"\s(?:at|for|from|since|by|-|\d{4})\b.*|[\s.]+$", re.IGNORECASE)
# The units beside these words are the instrument's.
INSTRUMENT = re.compile(r"height|diameter|capacity|resolution|precision|accuracy|threshold|trace|days", re.IGNORECASE)


def variable_in_name(name: str) -> tuple[tuple[str, Unit | None] | None, str]:
    """The variable that a file or sheet is named after, and the rest of the name: '0042_tmax' is tmax_c at '0042'."""
    thresholds = [(gap.start(), gap.end()) for gap in re.finditer(r"[\s_-]+", name)]
    pieces = [(name, ""), *((name[end:], name[:start]) for start, end in thresholds)]
    # Before more words, 'in' is no unit and no part of the station's name: 'rainfall in Dryvale'.
    pieces += [(re.sub(r"(?i)[\s_-]+in$", "", name[:start]), name[end:]) for start, end in reversed(thresholds)]
    for piece, rest in pieces:
        if len(piece) > 2 and (found := variable_in(piece)):
            return found, rest
    return None, name


def variable_within(name: str) -> tuple[tuple[str, Unit | None] | None, str]:
    """As `variable_in_name`, or else from the middle of a file's name: 'grid_tmax_v2' is tmax_c at 'grid_v2'."""
    found, rest = variable_in_name(name)
    words = re.split(r"[\s_-]+", name)[:MOST_WORDS]
    # The longest run of words first, since 'max_temp' holds 'temp'. TX and TN are also Texas and Tennessee.
    for size in () if found else (3, 2, 1):
        for start in range(len(words) - size + 1):
            piece = "_".join(words[start : start + size])
            others = words[:start] + words[start + size :]
            is_name = fold(piece) == "pp" or (len(piece) > 2 and fold(piece) not in WEAK_NAMES)
            if is_name and not any(map(QUALIFIER.fullmatch, others)) and (inside := variable_in(piece)):
                return inside, "_".join(others)
    return found, rest


def unit_in_titles(sheet: Sheet, variable: str, header: str) -> Unit | None:
    """The unit that lines such as 'Rainfall at Dryvale, in inches' or 'Units: mm' give to a column."""
    lines: dict[Unit, int] = {}
    for line, row in enumerate(sheet.titles, 1):
        for unit in _units_in_line(", ".join(filter(None, row)), variable, bare_name(header)):
            lines.setdefault(unit, line)
    if len(lines) > 1:
        places = " and ".join(map(str, sorted(set(lines.values()))))
        problem = f"{sheet.source}, line {places}: the text above the table gives {variable} in more than one unit."
        raise LayoutAdvised(f"{problem} State the right one with", units={variable: "UNIT"})
    return next(iter(lines), None)


@lru_cache(4096)
def _units_in_line(line: str, variable: str, column: str) -> tuple[Unit, ...]:
    label = UNITS_LABEL.match(line)
    units: list[Unit | None] = []
    # A clause that is only a unit belongs to the clause before it, or to the label.
    follows_subject = bool(label)
    for clause in CLAUSE_END.split(line[label.end() :] if label else line):
        if _names(clause, variable, column) and not INSTRUMENT.search(clause):
            units += _units_in_clause(clause, variable)
            follows_subject = True
        elif clause.strip():
            alone = clause[found.end() :] if (found := UNITS_LABEL.match(clause)) else clause.strip()
            # 'IN' is also Indiana and India.
            units += [unit_in(variable, alone)] if follows_subject and (label or alone != "IN") else []
            follows_subject = False
    return tuple(filter(None, units))


def _names(clause: str, variable: str, column: str) -> bool:
    words = re.findall(r"[^\W\d_]+", BRACKETS.sub(" ", clause))
    if len(column) > 1 and column in map(fold, words):
        return True
    named = {found[0] for word in words if len(word) > 3 and (found := variable_in(word))}
    return variable in named or (variable in TEMPERATURES and "tmean_c" in named)


def _units_in_clause(clause: str, variable: str) -> Iterator[Unit | None]:
    """A sentence keeps its unit in brackets, or after 'in' or a colon."""
    for note in BRACKETS.findall(clause):
        if note != "IN" or clause.isupper():
            yield unit_in(variable, note)
    for rest in re.split(r"(?i)\bin\s|[:：]", BRACKETS.sub(" ", clause))[1:]:
        phrase = AFTER_UNIT.sub("", rest).strip()
        yield unit_in(variable, phrase) if phrase != "IN" else None
