"""Finding the table among what people put around it."""

import polars as pl
import pytest

import nearwise as nw

ROWS = [("ann", 31, 1.5), ("bob", 42, 2.25), ("ann", 53, 3.75), ("cy", 24, 0.5)]
HEADER = "name,age,size\n"
BODY = "".join(f"{name},{age},{size}\n" for name, age, size in ROWS)
CLEAN = HEADER + BODY

LAYOUTS = {
    "title": ("Survey of 2024\n\n" + CLEAN, "skipped 1 line above"),
    "padded title": ("Survey,,\n,,\n" + CLEAN, "skipped 1 line above"),
    "title with commas": ("Sizes, by age, name\n\n" + CLEAN, "skipped 1 line above"),
    "export details": ("Exported,2024-01-31,\nRows,4,\n" + CLEAN, "skipped 2 lines above"),
    "comments": ("# one, two\n# three\n" * 10 + CLEAN, "skipped 20 lines above"),
    "separator line": ("sep=,\n" + CLEAN, "skipped 1 line above"),
    "code fence": ("```csv\n" + CLEAN + "```\n", "skipped 1 line above"),
    "placeholders above": ("X1,X2,X3\n" + CLEAN, "took 2 rows as the header"),
    "units below": (HEADER + ",years,m\n" + BODY, "took 2 rows as the header"),
    "groups above": ("who,measures,\n" + CLEAN, "skipped 1 line above"),
    "total": (CLEAN + "Total,150,8\n", "skipped 1 total row"),
    "total with a gap": (CLEAN + ",,\nGrand total,,8\n", "skipped 1 total row"),
    "footnotes": (CLEAN + "\nSource: a survey\n* rounded, mostly\n", "skipped 2 footnotes"),
    "padded footnote": (CLEAN + "Source: a survey,,\n", "skipped 1 footnote"),
    "header again": (CLEAN + "\ufeff" + HEADER, "skipped 1 repeated header"),
    "empty rows": (HEADER + ",,\n" + BODY + " , ,\n", "skipped 2 empty rows"),
    "empty columns": ("," + CLEAN.replace("\n", ",\n,")[:-1], "left out the empty columns"),
    "separator after the data only": (HEADER + BODY.replace("\n", ",\n"), "empty column"),
    "separator after the header only": ("name,age,size,\n" + BODY, "empty column"),
    "blank lines": (CLEAN.replace("\n", "\n\n"), ""),
    "doubled carriage returns": (CLEAN.replace("\n", "\r\r\n"), ""),
    "aligned with spaces": (CLEAN.replace(",", "  \t "), ""),
    "single quotes": (CLEAN.replace("ann", "'ann'").replace("bob", "'bob'"), ""),
    "end-of-file mark": (CLEAN + "\x1a", ""),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_table_is_found(save, noted, layout):
    text, remark = LAYOUTS[layout]
    table, note = noted(save(text))
    assert (table.columns, table.rows()) == (["name", "age", "size"], ROWS)
    assert remark in note
    assert bool(note) == bool(remark)


@pytest.mark.parametrize(
    ("text", "names", "height"),
    [
        (BODY, ["column_1", "column_2", "column_3"], 4),
        ("p,x\ne,x\np,y\ne,x\n", ["column_1", "column_2"], 4),
        ("colour,shape\nred,round\nblue,flat\n", ["colour", "shape"], 2),
        ("land,2019,2020\nPeru,5,6\nChad,7,8\n", ["land", "2019", "2020"], 2),
        ("0,1,2\n5,6.5,7\n8,9.5,1\n", ["0", "1", "2"], 2),
        (",x\n0,5\n1,6\n2,7\n", ["column_1", "x"], 3),
        ('"x" "y"\n"1" 5 6\n"2" 7 8\n"3" 9 1\n', ["column_1", "x", "y"], 3),
        ("# x y\n1.5 2\n3.5 4\n", ["x", "y"], 2),
        ("x,x,x_2,x\n1,2,3,4\n", ["x", "x_3", "x_2", "x_4"], 1),
        ("a,,b,\nlo,hi,lo,hi\n1,2,3,4\n5,6,7,8\n", ["a lo", "a hi", "b lo", "b hi"], 2),
        ("*,^a.*$,line,width\n1,2.5,3,x\n4,5.5,6,y\n", ["*_", "^a.*$_", "line", "width"], 2),
        ("Full name\nAnn Lee\nBob Ray\nCy Twombly\n", ["Full name"], 3),
        ("size\n1,5\n2,25\n", ["size"], 2),
        ("x^2,y\n1,2\n", ["x^2", "y"], 1),
        ("name,age\nann,oops\nbob,4\ncy,5\ndi,6\n", ["name", "age"], 4),
        ("firm,sales\nShell,50\nBP,40\nTotal,45\n", ["firm", "sales"], 3),
        ("name,age,size\nann,1,2\nbob,3,4\nMary Ann,,\n", ["name", "age", "size"], 3),
    ],
)
def test_names_and_rows(save, noted, text, names, height):
    table, _ = noted(save(text))
    assert (table.columns, table.height) == (names, height)


def test_options_override_the_layout(save, noted):
    assert noted(save(CLEAN), header_rows=0)[0].height == 5
    assert noted(save(BODY), header_rows=1)[0].columns == ["ann", "31", "1.5"]
    assert noted(save('a"b\nc,d,e\n' + CLEAN), skip=2)[0].rows() == ROWS
    assert noted(save(CLEAN + "Total,150,8\n"), keep_rows=True)[0].height == 5
    assert noted(save("a:b\n1:2\n"), separator=":")[0].rows() == [(1, 2)]
    assert noted(save(CLEAN + "di,7\n"), pad_rows=True)[0].row(-1) == ("di", 7, None)
    assert noted(save('a,b\n"x,1\n"y,2\n'), quote="none")[0]["a"].to_list() == ['"x', '"y']


@pytest.mark.parametrize("rows_above", [2, 400])
@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("di,7", "Line {line} has 2 cells, and the table has 3 columns.*--pad-rows"),
        ("di,7,1,5", "Line {line} has 4 cells.*Put quotes around"),
        ('"di,7,1', "quote that opens on line {line} is not closed.*--quote"),
        ('"di,7,1\n"ed,8,2', "quote that opens on line {line} is not closed"),
    ],
)
def test_a_broken_row_is_refused_by_its_line(save, small_blocks, rows_above, row, message):
    above = '"two\nlines",1,\n' + "ann,31,1.5\n" * rows_above
    with pytest.raises(nw.NearwiseError, match=message.format(line=rows_above + 4)):
        nw.read(save(HEADER + above + row + "\n" + BODY * 50))


@pytest.mark.parametrize("rows_above", [2, 400])
@pytest.mark.parametrize(
    ("row", "cell"),
    [
        ('5" nail,1,2', '5" nail'),
        ('"a, b" ,1,2', "a, b"),
        (' "a",1,2', "a"),
        ('"a\nb",1,2', "a\nb"),
    ],
)
def test_loose_quoting(save, small_blocks, rows_above, row, cell):
    table = nw.read(save(HEADER + "ann,31,1.5\n" * rows_above + f"{row}\n" * 2 + BODY * 50))
    assert table.height == rows_above + 202
    assert table["name"][rows_above] == table["name"][rows_above + 1] == cell


def test_quotes_escaped_by_backslash_and_paths_that_end_in_one(save):
    assert nw.read(save('a,b\n"say \\"hi\\", ok",1\n'))["a"][0] == 'say "hi", ok'
    assert nw.read(save('a,b\n"C:\\data\\",1\n'))["a"][0] == "C:\\data\\"


def test_a_wide_table(save):
    wide = pl.DataFrame({f"gene{place}": [place + 0.5, 2.25, 3.0] for place in range(3000)})
    assert nw.read(save(wide.write_csv())).equals(wide)


def test_a_row_of_unit_signs_is_no_row(save, noted):
    table, note = noted(save(HEADER + ",-,$\n" + BODY))
    assert table.rows() == ROWS
    assert "skipped 1 row of units" in note
    assert noted(save(HEADER + "eve,-,$\n" + BODY))[0].height == len(ROWS) + 1


@pytest.mark.parametrize(
    ("text", "unnamed"),
    [
        ("month,rain\n2020-01,5.5,21\n2020-02,6.5,28\n2020-03,1.5,22\n", 2),
        ("id,rain\n100,5.5,\n101,6.5,check\n102,1.5,\n", 2),
        ("id,rain\n1,5.5,21\n2,6.5,28\n3,1.5,22\n", 2),
        ("town,rain\nRome,5.5,21\nRome,6.5,28\nOslo,1.5,22\n", 2),
        ("sun,rain\n1,5.5,21\n2,6.5,28\n3,1.5,22\n", 0),
        ('"sun","rain"\n"Rome",5.5,21\n"Oslo",6.5,28\n', 0),
        ('"sun","rain"\n"17",5.5,21\n', 0),
        ("s1\ts2\nBRCA1\t5.5\t21\nTP53\t6.5\t28\n", 0),
    ],
)
def test_a_header_that_is_one_name_short(save, noted, text, unnamed):
    table, note = noted(save(text))
    assert table.columns[unnamed] == f"column_{unnamed + 1}"
    assert "--row-names" in note


def test_a_short_header_is_refused_where_nothing_shows_its_place(save):
    path = save("town,rain\nRome,5.5,21\nOslo,6.5,28\nLima,1.5,22\n")
    with pytest.raises(nw.NearwiseError, match=r"2 names.*3 cells.*--row-names"):
        nw.read(path)
    assert nw.read(path, row_names=True)["town"][0] == 5.5
    assert nw.read(path, row_names=False)["town"][0] == "Rome"


@pytest.mark.parametrize("rows", [1, 2, 30])
@pytest.mark.parametrize(
    ("header", "names"),
    [
        (
            "n,Q1,Q2,Q3\nNumber,Age?,Why?,Who?\n" + ",".join(['"{""ImportId"":""a""}"'] * 4),
            "n,Q1,Q2,Q3",
        ),
        ("n,Age,Route,\n,Open-Ended Response,Park,Road", "n,Age,Route Park,Route Road"),
    ],
)
def test_the_headers_of_survey_exports(save, noted, header, names, rows):
    table, _ = noted(
        save(header + "\n" + "".join(f"{n},{20 + n},Park,Road\n" for n in range(rows)))
    )
    assert (table.columns, table.height) == (names.split(","), rows)
    assert table.row(0) == (0, 20, "Park", "Road")


def test_three_header_rows_and_a_first_row_of_bounds(save, noted):
    assert noted(save(HEADER + "Who,How old,How tall\n,years,m\n" + BODY * 3))[0].rows() == ROWS * 3
    assert noted(save("a,b\n<1,<0.5\n" + "1.5,2.5\n" * 9))[0].row(0) == (1, 0.5)


def test_labels_in_single_quotes(save):
    assert nw.read(save("x,y\n1,'-1'\n2,'1'\n"))["y"].to_list() == [-1, 1]
    assert nw.read(save("x,y\n1,'a'\n"))["y"].to_list() == ["a"]


def test_a_second_header_row_that_is_wider_than_the_table(save, noted):
    table, _ = noted(save("a,b\n,,c\n" + "1,2\n" * 5), header_rows=2)
    assert table.rows() == [(1, 2)] * 5
