import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gee_drought import DroughtError
from gee_drought.stations.reading.index_table import read_index_table

MONTHS = pd.period_range("1997-11", "1998-02", freq="M", name="month")
EXPECTED = pd.DataFrame({"Niño 3.4": [2.125, np.nan, np.nan, -0.5], "MEI": [1.0, 0.25, np.nan, np.nan]}, MONTHS)
FILES = {
    "plain": "month,Niño 3.4,MEI\n1997-11,2.125,1\n1997-12,,0.25\n1998-02,-0.5,NA\n",
    "european": "Oceans\n\nDATE;Niño 3.4;MEI\n15.02.1998;-0,5;-999\n;;\n15.11.1997;2,125;1\n15.12.1997;-99,9;0,25",
    "noaa": "YEAR\tMONTH\tNiño 3.4\tMEI\n1997\tNov\t2.125\t1\n1997\tDec\t-99.99\t.25\n1998\tFeb\t-0.5\t-9999.0\n",
    "pandas": ",Niño 3.4,MEI\n1997-11-01,2.125,1\n1997-12-01,,0.25\n1998-02-01,-0.5,\n",
}


def read(folder, text):
    path = folder / "indices.csv"
    path.write_text(text, encoding="utf-8")
    return read_index_table(path)


@pytest.mark.parametrize("form", FILES)
def test_files_as_people_save_them(tmp_path, form):
    pd.testing.assert_frame_equal(read(tmp_path, FILES[form]), EXPECTED)


def test_frames_and_a_workbook(tmp_path):
    dated = EXPECTED.to_timestamp()
    dated.to_excel(tmp_path / "indices.xlsx", startrow=2)
    split = EXPECTED.assign(year=MONTHS.year, month=MONTHS.month).reset_index(drop=True)
    for table in (EXPECTED, EXPECTED.reset_index(), dated.rename_axis(None), split, tmp_path / "indices.xlsx"):
        pd.testing.assert_frame_equal(read_index_table(table), EXPECTED)


def test_names_are_kept_as_text():
    table = pd.DataFrame([[1, 2, 3]], MONTHS[:1], [34, "name", "tmax"])
    assert read_index_table(table).iloc[0].to_dict() == {"34": 1, "name": 2, "tmax": 3}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("month,a\n1997-11,1\n1997-11,2", "line 3, column 'month'.* repeats the month 1997-11 of line 2. Keep one"),
        ("month,a\n1997-11,1\n1997-12,warm", "line 3, column 'a': 'warm' is not a number. Give a"),
        ("month,a\n1997-11,1\n1997-13,2", "line 3, column 'month': '1997-13' is not a date"),
        ("year,month,a\n1997,11,1\n9997,12,2", "line 3.* out of range"),
        ("year,month\n1997,11", "no column of an index"),
        ("month\n1997-11", "a column of numbers for each index"),
        ("month,a\n", "no row with a month"),
        ("year,Jan,Feb\n1997,1,2", "no column of months"),
        ("month,a,a\n1997-11,1,2", "two columns called 'a'"),
        ("month" + "".join(f",i{at}" for at in range(51)) + "\n1997-11" + ",1" * 51, "51 indices.* limit is 50"),
    ],
    ids=range(10),
)
def test_a_fault_names_its_place_and_advises_no_setting(tmp_path, text, message):
    with pytest.raises(DroughtError, match=f"indices.csv.*{message}") as caught:
        read(tmp_path, text)
    assert "=" not in str(caught.value)


@given(
    st.dictionaries(st.integers(-600, 700), st.integers(-9000, 9000), min_size=1, max_size=20),
    st.sampled_from(["%Y-%m", "%m/%Y", "%b %Y", "%Y%m", "%Y-%m-15"]),
    st.sampled_from([",.", ";,", "\t.", "|,"]),
)
def test_any_months_and_values_come_back(tmp_path_factory, hundredths, spelling, marks):
    values = {pd.Period(ordinal=month, freq="M"): value / 100 for month, value in hundredths.items()}
    rows = [(month.strftime(spelling), str(value).replace(".", marks[1])) for month, value in values.items()]
    table = read(tmp_path_factory.mktemp("table"), "\n".join(map(marks[0].join, [("Month", "soi"), *rows])))
    assert table["soi"].dropna().to_dict() == values and table.index.is_monotonic_increasing
