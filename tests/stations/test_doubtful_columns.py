"""Tables whose columns could be taken for something else."""

import pytest

from gee_drought.core.errors import DroughtError

RAIN = [12.5, 0.0, 80.1, 33.0, 4.2, 51.7]
PRESSURE = [761.2, 758.0, 749.9, 755.5, 763.1, 757.4]


def table(**columns):
    rows = zip(range(1, 7), *columns.values(), strict=True)
    return ",".join(["month", *columns]) + "\n" + "".join("2001-" + ",".join(map(str, row)) + "\n" for row in rows)


def rain(stations):
    return stations.monthly["precip_mm"].iloc[:, 0].tolist()


@pytest.mark.parametrize(
    "text",
    [
        table(T=RAIN, P=PRESSURE, RRR=RAIN),
        table(P=RAIN, T=RAIN),
        table(**{"P (mm)": RAIN, "ETP": PRESSURE}),
        "month,element,value\n" + "".join(f"2001-{m},P,760\n2001-{m},RRR,{mm}\n" for m, mm in enumerate(RAIN, 1)),
    ],
)
def test_p_is_rain_only_where_nothing_speaks_against_it(load, text):
    assert rain(load(text)) == RAIN


@pytest.mark.parametrize(
    ("columns", "reason"),
    [
        ({"P": PRESSURE}, "as air pressure does"),
        ({"pre": [mm_hg / 7.5 for mm_hg in PRESSURE]}, "as air pressure does"),
        ({"P (mm)": PRESSURE}, "as air pressure does"),
        ({"p": [0.1, 0.9, 0.5, 0.0, 0.3, 1.0]}, "'Regen' could be rain too"),
    ],
)
def test_a_doubtful_p_stops_until_the_rain_is_named(load, columns, reason):
    text = table(**columns, Regen=RAIN)
    with pytest.raises(DroughtError, match=f"records.csv.*may not be precip_mm.*{reason}.*columns ="):
        load(text)
    assert rain(load(text, columns={"precip_mm": "Regen"})) == RAIN


def test_a_named_p_is_believed(load):
    assert rain(load(table(P=RAIN, ETP=PRESSURE), columns={"precip_mm": "P"})) == RAIN


def test_a_t_that_counts_the_rows_is_no_temperature(load):
    with pytest.raises(DroughtError, match="'t' may not be tmean_c"):
        load(table(t=range(6), rain=RAIN))
    assert list(load(table(time=range(6), rain=RAIN), columns={"date": "month"}).monthly) == ["precip_mm"]


def test_the_remedy_for_rain_beside_precipitation_keeps_the_snow(load):
    with pytest.raises(DroughtError, match='melted snow.*precip_mm = "Precip"'):
        load(table(Rain=[0] * 6, Precip=RAIN))


def test_names_that_stand_beside_their_values_stop(load):
    text = "month\t\train\tevap\n2001-01\t12.5\t90\n"
    with pytest.raises(DroughtError, match="records.csv, line 1: column 2 holds numbers but has no name"):
        load(text)
    assert rain(load(text.replace("\t\t", "\t"))) == [12.5]
    with pytest.raises(DroughtError, match="sites.csv, line 1: column 2"):
        load("id,month,rain\nA,2001-01,1\n", "id,,lat,lon,elevation\nA,10,20,30\n")


def test_row_numbers_and_an_empty_last_column_are_no_shift(load):
    assert rain(load(",month,rain,tmax\n0,2001-01,12.5,\n")) == [12.5]


@pytest.mark.parametrize("other", ["2001.75", "09:00", "autumn", "2001-10", "200110"])
def test_year_and_month_come_before_a_column_without_days(load, other):
    assert load(f"year,month,time,rain\n2001,10,{other},5\n").monthly["precip_mm"].index.astype(str) == ["2001-10"]


def test_a_date_that_disagrees_with_year_and_month_stops(load):
    text = "year,month,date,rain\n2002,10,2001-10,5\n"
    with pytest.raises(DroughtError, match="line 2.*is not the month that 'year' and 'month' give"):
        load(text)
    for role, month in {"date": "2001-10", "year": "2002-10"}.items():
        assert load(text, columns={role: role}).monthly["precip_mm"].index.astype(str) == [month]


def test_a_period_that_could_be_january_or_october_stops(load):
    with pytest.raises(DroughtError, match="line 2.*January or October"):
        load("period,rain\n2001.1,5\n2001.11,6\n")
    assert rain(load("period,rain\n2001.09,4\n2001.1,5\n2001.11,6\n")) == [4, 5, 6]
    assert rain(load("period,rain\n2001.1,5\n2001.2,6\n")) == [5, 6]


def test_two_days_across_the_end_of_a_month_are_days(load, weather, write):
    days = weather(years=1, daily=True)
    split = load([write("a.csv", days.drop([30, 31])), write("b.csv", days[30:32])])
    assert rain(split) == rain(load(days))
