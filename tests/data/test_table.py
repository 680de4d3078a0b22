from datetime import date, datetime

import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from aaii import limits
from aaii.data import cells
from aaii.data.table import find_columns, read_table, write_table
from aaii.errors import InputError

ROWS = [["path", "individual"], ["a.wav", "Žofie"], ["b.wav", "007"], ["c.wav", "NA"]]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("separator", [",", ";", "\t", ", "])
@pytest.mark.parametrize("above", ["", "Owls, spring; 2024\r\n\r\n", "sep=;\r\n"])
def test_tables_as_people_save_them(tmp_path, encoding, separator, above):
    text = above + f"\r\n{separator}\r\n".join(separator.join(row) for row in ROWS)
    (tmp_path / "a.csv").write_bytes(text.encode(encoding))
    table = read_table(tmp_path / "a.csv", ROWS[0])
    assert [list(table.columns), *table.to_numpy().tolist()] == ROWS
    assert table.index[0] == 3 + above.count("\n")


def test_a_workbook_keeps_dates_and_leading_zeros(tmp_path):
    book = openpyxl.Workbook()
    for row in (["Field sheet"], [], ["individual", "date"], [7, datetime(2024, 5, 1)]):
        book.active.append(row)
    book.active["A4"].number_format = "000"
    book.save(tmp_path / "a.xlsx")
    assert read_table(tmp_path / "a.xlsx", ["individual"]).loc[4].tolist() == ["007", "2024-05-01"]


@given(st.lists(st.text("=+-@'\",;\t\n aŽ07", min_size=1).map(str.strip).filter(bool), min_size=1, max_size=5))
def test_our_own_tables_read_back_and_hold_no_formula(tmp_path_factory, names):
    path = tmp_path_factory.mktemp("table") / "a.csv"
    write_table(pd.DataFrame({"path": "x", "individual": names}), path)
    assert read_table(path, ["path", "individual"]).individual.tolist() == names
    for cell in pd.read_csv(path, dtype=str, keep_default_na=False).individual:
        assert cell[0] not in "=+-@" or cell[1:].isdigit()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("path,Path\na,b", "appears twice"),
        ("path,start\na,1,5", "3 cells under 2"),
        ('path,x\n"a,1\nb,2', "not closed"),
    ],
)
def test_doubtful_tables_are_refused(tmp_path, text, message):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        read_table(tmp_path / "a.csv", ["path"])


def test_too_many_rows_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "TABLE_ROWS", 3)
    (tmp_path / "a.csv").write_text("path\n" + "a\n" * 4)
    with pytest.raises(InputError, match="limit"):
        read_table(tmp_path / "a.csv")


def test_an_ambiguous_column_is_named_and_can_be_chosen():
    table, aliases = pd.DataFrame(columns=["Bird", "ID"]), {"individual": ["bird", "id"]}
    with pytest.raises(InputError, match="Bird, ID"):
        find_columns(table, aliases, "a.csv")
    assert find_columns(table, aliases, "a.csv", {"individual": "id"}) == {"individual": "ID"}


@given(st.floats(0, 1e6).map(lambda value: round(value, 3)))
def test_numbers_in_either_notation(value):
    for text in (
        f"{value:.3f}",
        f"{value:,.3f}",
        f"{value:.3f}".replace(".", ","),
        f"{value:_.3f}".replace(".", ",").replace("_", "."),
    ):
        assert cells.number(text) == value


@given(
    st.dates(date(1990, 1, 1), date(2060, 1, 1)),
    st.sampled_from(
        ["%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y", "%d %b %Y", "%B %d, %Y", "%Y%m%d", "%d-%b-%y", "%Y-%m-%dT05:00:00"]
    ),
)
def test_unambiguous_dates(day, form):
    text = day.strftime(form)
    assert cells.date_parser([text], None, "a.csv")(text) == day.isoformat()


def test_day_and_month_are_never_guessed():
    with pytest.raises(InputError, match="01/02/2024"):
        cells.date_parser(["01/02/2024"], None, "a.csv")
    assert cells.date_parser(["01/02/2024", "13/02/2024"], None, "a.csv")("01/02/2024") == "2024-02-01"
    assert cells.date_parser(["01/02/2024"], "mdy", "a.csv")("01/02/2024") == "2024-01-02"
    with pytest.raises(ValueError, match="not a date"):
        cells.date_parser(["May 2024"], None, "a.csv")("May 2024")


def test_times():
    assert [cells.seconds(text) for text in ("1:02.5", "1:00:00", "3,5", "2 s")] == [62.5, 3600, 3.5, 2]
    assert {cells.time_of_day(text) for text in ("17:05", "5:05 PM", "1705", "170500", "17.05.00")} == {"17:05:00"}
    with pytest.raises(ValueError, match="thousands"):
        cells.seconds_parser(["1.5", "1,234"])("1,234")
