"""A column's written form: read in training, remembered, and applied to new rows."""

import datetime
import json

import polars as pl
import pytest

import nearwise as nw
from nearwise.tables import ReadingRules, ReadOptions, read_as, schema_of, table_and_rules

pytestmark = pytest.mark.filterwarnings("ignore::nearwise.ReadingNote")
KILOS = [f"{weight} kg" for weight in range(40, 80)]
PERCENTS = [f"{share}%" for share in range(5, 95, 2)]
PLAIN = [str(number) for number in range(10, 50)]
BIRTHS = [f"25/02/{year}" for year in range(45, 95)]
READINGS = [f"{level / 4}" for level in range(5, 45)]
TIMES = [f"{hour:02}:45" for hour in range(24)]


def as_file(cells):
    return "row,x\n" + "".join(f'{row},"{cell}"\n' for row, cell in enumerate(cells))


@pytest.fixture
def after(save):
    """Train on cells, and give the function that reads more. The rules pass through JSON."""

    def train(cells, **options):
        source = cells if isinstance(cells, dict) else save(as_file(cells))
        table, rules = table_and_rules(source, ReadOptions(**options), None)
        rules = ReadingRules.from_state(json.loads(json.dumps(rules.to_state())))

        def read(new):
            new = save(as_file(new), "new.csv") if isinstance(new, list) else new
            return read_as(new, schema_of(table, ["x"]), rules=rules)["x"].to_list()

        return read

    return train


@pytest.mark.parametrize(
    ("training", "cell", "value"),
    [
        (KILOS, "50kg", 50),
        (KILOS, 50, 50),
        ([f"{n} lbs" for n in range(40)], "5 lb", 5),
        ([f"${n}" for n in range(40)], "USD 7", 7),
        ([f"${n}.50" for n in range(40)], " $-  ", 0),
        (PERCENTS, "10%", 0.1),
        (PERCENTS, 0.45, 0.45),
        (["0.1", "0.9"], "45%", 0.45),
        (READINGS, "<1", 1),
        (READINGS, ">= 20", 20),
        (READINGS + ["not measured"] * 9, "not measured", None),
        (["02134", "10001"], 2134, "02134"),
        (["02134", "10001"], "2134", "02134"),
        (["02134", "10001"], 10001.0, "10001"),
        (["02134", "10001"], "10001.0", "10001"),
        (["007", "012", "1234"], 7, "007"),
        (BIRTHS, "25/02/50", datetime.date(1950, 2, 25)),
        (BIRTHS, "25/02/30", datetime.date(1930, 2, 25)),
        (BIRTHS, "25/02/03", datetime.date(2003, 2, 25)),
        (["1910-01-31", "1950-01-31"], "31/01/20", datetime.date(1920, 1, 31)),
        (TIMES, "1:05 PM", 47_100),
        (TIMES, 27_900, 27_900),
        (["59:30", "58:01", "1:02:10"], "45:10", 2710),
        (["1.250,5", "2.000,25"], "1.250", 1250),
    ],
)
def test_a_new_cell_reads_the_same_alone_and_among_many(after, training, cell, value):
    read = after(training)
    assert read({"x": cell}) == [value]
    assert read({"x": [cell] * 3000})[0] == value
    assert read([cell]) == [value]
    assert read([*training * 50, cell])[-1] == value


@pytest.mark.parametrize(
    ("training", "cell", "message"),
    [
        (KILOS, "110 lb", "'110 lb'.* in 'lb'.* in 'kg'"),
        (KILOS, "$50", r"in '\$'.* in 'kg'"),
        ([f"${n}" for n in range(40)], "7 €", r"in '€'.* in '\$'"),
        (PERCENTS, 10, "Is that 10% or 1000%"),
        (PERCENTS, "50", "Is that 50% or 5000%"),
        (["0.1%", "0.9%"], 0.5, r"Is that 0\.5% or 50%"),
    ],
)
def test_another_unit_is_refused_alone_and_among_many(after, training, cell, message):
    read = after(training)
    for new in ({"x": cell}, [cell], [*training * 50, cell]):
        with pytest.raises(nw.NearwiseError, match=message):
            read(new)


@pytest.mark.parametrize("cell", ["45%", "45 lb"])
def test_a_sign_that_training_did_not_have_is_refused(after, cell):
    with pytest.raises(nw.NearwiseError, match="without a unit or % sign"):
        after(PLAIN)([cell])


@pytest.mark.parametrize("cells", [KILOS, PERCENTS, TIMES, BIRTHS, ["02134", "10001"]])
def test_a_file_and_the_table_read_from_it_stand_for_each_other(after, save, cells):
    table = nw.read(save(as_file(cells)))
    assert after(cells)(table) == after(table.to_dict())(cells) == table["x"].to_list()


@pytest.mark.parametrize(
    ("cells", "units"),
    [
        (PERCENTS + PLAIN, "percentages and other"),
        ([*KILOS, "110 lb"], "'kg' and 'lb'"),
        (["$1", "€2", "¥3"], r"'\$', '¥' and '€'"),
    ],
)
def test_mixed_units_are_refused_until_settled(save, cells, units):
    with pytest.raises(nw.NearwiseError, match=f"'x' mixes {units}.*--text-columns"):
        nw.read(path := save(as_file(cells)))
    assert nw.read(path, text_columns="x")["x"].to_list() == cells


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        ([" $-   ", "$ 1.50", "- $", "$ (2.00)"], [0, 1.5, 0, -2]),
        (["12,- €", "7,50 €"], [12, 7.5]),
        (["<1"] * 10 + READINGS, [1] * 10 + [level / 4 for level in range(5, 45)]),
        (["<0.5", "<0.5", "≤0.5", "1.5", ">9"], [0.5, 0.5, 0.5, 1.5, 9]),
        (["07:45", "12:00 am", "32:50:00", "-0:30"], [27_900, 0, 118_200, -1800]),
        (["1:23.5", "0:59.25"], [83.5, 59.25]),
        (["1 day, 2:00:00", "-1 days 23:00:00"], [93_600, -3600]),
        (["'-1'", "'1'"], [-1, 1]),
    ],
)
def test_cells_that_say_something_are_not_missing(save, cells, values):
    assert nw.read(save(as_file(cells)))["x"].to_list() == values


@pytest.mark.parametrize(
    "cells",
    [
        ["1", "2", ">2"],
        ["<5", ">5"],
        ["<18", "18-65", ">65"],
        ["6 months", "1 year"],
        ["4:3", "16:9"],
    ],
)
def test_levels_that_look_like_amounts_stay_levels(save, cells):
    assert nw.read(save(as_file(cells * 5)))["x"].to_list() == cells * 5


def test_a_target_of_time_slots_keeps_its_labels(save):
    table, _ = table_and_rules(save(as_file(["08:00", "12:00"] * 5)), None, "x")
    assert set(table["x"]) == {"08:00", "12:00"}


@pytest.mark.parametrize(
    "years", [range(1945, 1995), range(1928, 1991), range(1985, 2025), [1970, 2024], [2031]]
)
def test_two_digit_years(save, noted, years):
    path = save(as_file([f"25/02/{year % 100:02}" for year in years]))
    table, note = noted(path)
    assert table["x"].dt.year().to_list() == list(years)
    assert ("--century-start" in note) == (min(years) < 2000)
    assert nw.read(path, century_start=1800)["x"].dt.year().max() < 1900


def test_rules_without_notations_read_as_they_did():
    state = {"missing": [], "not_missing": [], "forced": [], "form": "text,", "choices": {}}
    rules, row = ReadingRules.from_state(state), {"day": "25/02/45", "x": "45%", "code": 7}
    found = read_as(row, {"day": "date", "x": "number", "code": "text"}, rules=rules)
    assert found.row(0) == (datetime.date(2045, 2, 25), 0.45, "7")


def test_lists_of_answers(save, noted):
    rows = '1,1.75\n"1,3",1.5\n"2,4",1.82\n' * 4
    table, note = noted(path := save("ticked,height\n" + rows))
    assert table["ticked"].to_list() == ["1", "1,3", "2,4"] * 4
    assert "--number-columns" in note
    assert nw.read(path, number_columns="ticked")["ticked"][1] == 1.3
    assert nw.read(save(as_file(["1,2,3", "2", "1,3"] * 9)))["x"][2] == "1,3"
    assert nw.read(save("a;b\n1,3;1,75\n2,4;1,05\n"))["a"][0] == 1.3


def test_padded_amounts_get_a_note_and_postcodes_none(save, noted):
    amounts = [f"{20 * n:05}" for n in range(40)]
    table, note = noted(save(as_file(amounts)))
    assert table["x"].to_list() == amounts
    assert "--number-columns" in note
    assert noted(save(as_file([f"{2101 + n:05}" for n in range(40)] * 2)))[1] == ""


@pytest.mark.parametrize("rows", [200, 20_000, 150_000])
@pytest.mark.parametrize("cell", ["007", '"007"', " 007"])
@pytest.mark.parametrize("other", ["red", "01 May"])
def test_a_late_leading_zero_counts_in_a_file_of_any_size(save, rows, cell, other):
    lines = "".join(f"{other},{row % 977},{row}\n" for row in range(rows))
    table = nw.read(save(f"other,code,n\n{lines}{other},{cell},1\n"))
    assert (table["code"][-1], table["n"].dtype) == ("007", pl.Int64)


@pytest.mark.parametrize("cell", ["-999", "-999.0", "-999.00", "-999,0", "-9.99e2"])
def test_a_numeric_marker_matches_by_value(save, noted, after, cell):
    table, note = noted(save(as_file(["1", cell, "3"])), missing=["-999"])
    assert (table["x"].to_list(), note) == ([1, None, 3], "")
    assert after(["1", "3"], missing=["-999"])({"x": cell}) == [None]
    assert after(["a", "b"], missing=["-999"])({"x": cell}) == [None]


@pytest.mark.parametrize(
    ("options", "remark"),
    [
        ({"missing": ["-99"]}, "no cell that holds '-99' (--missing)"),
        ({"not_missing": ["NA"]}, "no cell that holds 'NA' (--not-missing)"),
        ({"sheet": "Data"}, "for sheet (--sheet)"),
        ({"member": "a.csv"}, "for member (--member)"),
        ({"separator": ";"}, "found no ';'"),
    ],
)
def test_an_option_that_matches_nothing_is_reported(save, noted, options, remark):
    assert remark in noted(save("a,b\n1,-999\n2,3\n"), **options)[1]
