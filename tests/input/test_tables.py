"""Tables as NumPy, pandas, R and spreadsheets write them are read as meant, or refused with a remedy that works."""

import re

import numpy as np
import pandas as pd
import pytest

from convexsym.errors import DataError
from convexsym.model.datafiles import load_data

TABLE = [[1.5, 2], [-3, 4000.25]]
NAMES = ["age", "weight", "pressure"]
MATRIX = np.random.default_rng(0).normal(size=(5, 3)) * [1e-8, 1, 1e8]
FRAME = pd.DataFrame(MATRIX, columns=NAMES)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "table.csv"


def load(path, selection="", content=None):
    if content is not None:
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return load_data([f"A={path}{':' if selection else ''}{selection}"])["A"].tolist()


@pytest.mark.parametrize("delimiter", [" ", ",", "\t", ";", ", ", "  "])
@pytest.mark.parametrize("comments", ["# ", "#", ""])
@pytest.mark.parametrize("title", ["", "Trial 7, run in 2024 by Ann\n\n"])
def test_files_from_savetxt(path, delimiter, comments, title):
    footer = "end of run 7" if comments == "# " else ""
    np.savetxt(
        path, MATRIX, delimiter=delimiter, header=title + delimiter.join(NAMES), footer=footer, comments=comments
    )
    assert load(path) == MATRIX.tolist()
    assert load(path, "pressure,age") == MATRIX[:, [2, 0]].tolist()


@pytest.mark.parametrize("shape", [(1, 1), (1, 4), (4, 1), (300, 2)])
def test_files_from_savetxt_with_no_header(path, shape):
    matrix = np.arange(np.prod(shape), dtype=float).reshape(shape)
    np.savetxt(path, matrix)
    assert load(path) == matrix.tolist()


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"sep": "\t"},
        {"sep": " "},
        {"sep": "|"},
        {"sep": ";", "decimal": ","},
        {"sep": "\t", "decimal": ","},
        {"decimal": ","},
        {"quoting": 1},
        {"quoting": 2},
        {"encoding": "utf-8-sig", "lineterminator": "\r\n"},
    ],
)
def test_files_from_pandas(path, options):
    FRAME.to_csv(path, index=False, **options)
    assert load(path) == MATRIX.tolist()
    FRAME.assign(note=["a, b", 'say "x"', "two\nlines", "-" if options.get("sep") == " " else None, "x;y"]).to_csv(
        path, **options
    )
    assert load(path, "weight,age") == MATRIX[:, [1, 0]].tolist()


def write_twice(path):
    FRAME.to_csv(path)
    pd.read_csv(path).to_csv(path, index=False)


@pytest.mark.parametrize(
    ("write", "remedies"),
    [
        (lambda path: FRAME.to_csv(path), ["index=yes"]),
        (lambda path: FRAME.to_csv(path, sep="\t"), ["index=yes"]),
        (lambda path: FRAME.to_csv(path, sep=" "), ["index=yes"]),
        (lambda path: FRAME.to_csv(path, header=False), ["index=yes"]),
        (lambda path: FRAME.set_axis(list("abcde")).to_csv(path), ["index=yes"]),
        (lambda path: FRAME.reset_index().to_csv(path, index=False), ["index=yes"]),
        (write_twice, ["index=yes"]),
        (lambda path: pd.DataFrame(MATRIX).to_csv(path), ["index=yes"]),
        (lambda path: pd.DataFrame(MATRIX).to_csv(path, index=False), ["header=1"]),
        (lambda path: pd.DataFrame(MATRIX).to_csv(path, index_label="index"), ["header=1", "index=yes"]),
        (lambda path: pd.DataFrame(MATRIX, columns=[1, 5, 10]).to_csv(path, index=False), ["header=1"]),
        (lambda path: pd.DataFrame(MATRIX, columns=[2020, 2021, 2022]).to_csv(path, index=False), ["header=1"]),
        (
            lambda path: pd.DataFrame(MATRIX, columns=["0.1", "0.5", "1"]).to_csv(path, index=False, quoting=2),
            ["header=1"],
        ),
    ],
)
def test_labels_from_pandas_are_refused_with_a_remedy(path, write, remedies):
    write(path)
    for count in range(len(remedies)):
        with pytest.raises(DataError, match=re.escape(f"{path}:{','.join(remedies[: count + 1])}")):
            load(path, ",".join(remedies[:count]))
    assert load(path, ",".join(remedies)) == MATRIX.tolist()


def test_the_default_header_of_a_series_is_ambiguous(path):
    pd.Series([1.5, 2.5]).to_csv(path, index=False)
    with pytest.raises(DataError, match="row 1: '0' may be the column labels.*header=1.*header=none"):
        load(path)
    assert load(path, "header=1") == load(path, "0") == [[1.5], [2.5]]
    assert load(path, "header=none") == [[0], [1.5], [2.5]]


@pytest.mark.parametrize("delimiter", [",", "\t", ";", " "])
@pytest.mark.parametrize("row", [0, 2, 4])
@pytest.mark.parametrize(
    ("names", "missing"), [(["age"], ["age"]), (NAMES, ["pressure"]), (NAMES, ["age"]), (NAMES, NAMES)]
)
def test_a_missing_value_from_pandas_is_an_error_with_its_row(path, delimiter, row, names, missing):
    frame = FRAME[names].copy()
    frame.loc[row, missing] = np.nan
    frame.to_csv(path, index=False, sep=delimiter)
    for selection in ("", missing[0]):
        with pytest.raises(DataError, match=f"row {row + 2}"):
            load(path, selection)
    frame.to_csv(path, index=False, header=False, sep=delimiter)
    with pytest.raises(DataError, match=f"row {row + 1}"):
        load(path)


def test_booleans_from_pandas_are_zeros_and_ones(path):
    pd.get_dummies(pd.Series(["x", "y", "x"])).to_csv(path, index=False)
    assert load(path) == [[1, 0], [0, 1], [1, 0]]


@pytest.mark.parametrize(
    "content",
    [
        '"a" "b"\n"1" 1.5 2\n"2" -3 4000.25\n',
        '"a" "b"\n"Mazda RX4" 1.5 2\n"Fiat 128" -3 4000.25\n',
        '"a","b"\n"7",1.5,2\n"9",-3,4000.25\n',
        "a b\n1 1.5 2\n2 -3 4000.25\n",
        "a\tb\nfirst\t1.5\t2\nsecond\t-3\t4000.25\n",
        '"","a","b"\n"1",1.5,2\n"2",-3,4000.25\n',
        '"";"a";"b"\n"1";1,5;2\n"2";-3;4000,25\n',
    ],
)
def test_row_names_from_r_are_not_data(path, content):
    assert load(path, "a,b", content) == load(path, "index=yes") == TABLE
    with pytest.raises(DataError, match="index=yes"):
        load(path)


@pytest.mark.parametrize("content", ['"x"\n"1" 1.5\n"2" 2.5\n', "x\n1 1.5\n2 2.5\n"])
def test_a_vector_from_r(path, content):
    with pytest.raises(DataError, match="index=yes"):
        load(path, "", content)
    assert load(path, "x,index=yes") == load(path, "index=yes") == [[1.5], [2.5]]


@pytest.mark.parametrize(
    "content",
    [
        "1.5,2\n-3,4000.25",
        "\ufeffa,b\r\n1.5,2\r\n-3,4000.25\r\n",
        "a,b\r1.5,2\r-3,4000.25\r",
        "Results for 2024,\n\na,b\n1.5,2\n,\n\n-3,4000.25\n,\n",
        "Results, 2024\nYear,2024\n\na,b\n1.5,2\n-3,4000.25\n",
        "Results\n1.5,2\n-3,4000.25\n",
        "Results of run 7\n\na b\n1.5 2\n-3 4000.25\n",
        "sep=;\na;b\n1,5;2\n-3;4000,25\n",
        "1,5;2\n-3;4000,25\n",
        "a;b\n1.5;2\n-3;4000.25\n",
        'a,b\n"1,5","2"\n"-3","4000,25"\n',
        "a\tb\n1.5\t2\n−3\t4000.25\n",
        "# a b\n 1.5   2\n-3.0 4000.25\n",
        ",a,b,\n,1.5,2,\n,-3,4000.25,\n",
        ",,\n,1.5,2\n,-3,4000.25\n",
        "| a | b |\n| 1.5 | 2 |\n| -3 | 4000.25 |\n",
        "1Y,5Y\n1.5,2\n-3,4000.25\n",
        "Asset 1,Asset 2\n1.5,2\n-3,4000.25\n",
        "a,a\n1.5,2\n-3,4000.25\n",
        '"price,\nnet",b\n1.5,2\n-3,4000.25\n',
        "1.5D+00 2.0d0\n-3.0D+00 4.00025D+03\n",
        "größe,b\n1.5,2\n-3,4000.25\n".encode("cp1252"),
    ],
)
def test_tables_as_spreadsheets_save_them(path, content):
    assert load(path, "", content) == TABLE


@pytest.mark.parametrize(
    ("content", "selection", "expected"),
    [
        ('Name,Weight,Age\n"Doe, J",2,1.5\nRoe,4000.25,-3\n', "age,Weight", TABLE),
        ('"net, EUR",t:1\n1.5,2\n-3,4000.25\n', '"net, EUR",t:1', TABLE),
        ("name,2020,2021\nAnn,1.5,2\nBob,-3,4000.25\n", "2020,2021", TABLE),
        ("Ann,1.5,2\nBob,-3,4000.25\n", "#2,#3", TABLE),
        ("a,b,note\n1.5,2,\n-3,4000.25,x;y\n", "a,b", TABLE),
        ("a,b\n1.5,2\n", "b,b", [[2, 2]]),
        ("1.0D+00\n2\n", "", [[1], [2]]),
        ("Sales 2024\n1\n2\n\n\n", "", [[1], [2]]),
        ("−1.5e3,−2e−1\n2,3\n", "", [[-1500, -0.2], [2, 3]]),
        ("# a b\n# run 7\n1,2\n", "b", [[2]]),
        ("# a,b\n1 2\n", "b", [[2]]),
        ("1Y\n1\n2\n", "1Y", [[1], [2]]),
        ("1,2\n3,4\n", "", [[1, 2], [3, 4]]),
        ("t,y\n0,5\n1,6\n2,7\n", "", [[0, 5], [1, 6], [2, 7]]),
        ("0,5\n1,6\n2,7\n", "index=no", [[0, 5], [1, 6], [2, 7]]),
        ("price\n1 200\n3 400\n", "delimiter=tab,decimal=point", [[1200], [3400]]),
        ("1 200\n3 400\n", "delimiter=space", [[1, 200], [3, 400]]),
        ("y\n1,5\n2,25\n", "delimiter=tab,decimal=comma", [[1.5], [2.25]]),
        ('a,b\n"1,234",2.5\n', "decimal=point", [[1234, 2.5]]),
        ('a,b\n"1,234",2\n', "decimal=comma", [[1.234, 2]]),
        ("a;b\n1.234;2,5\n", "decimal=comma", [[1234, 2.5]]),
        ("a;b\n1.234;2\n", "decimal=point", [[1.234, 2]]),
        ("a,b\nkg,cm\n1.5,2\n", "header=2", [[1.5, 2]]),
        ("name,a\nAnn,1\nAverage,1\n\nSource: me\n", "a,footer=2", [[1]]),
        ("name,a\nShell,1\nTotal,2\n", "a,footer=0", [[1], [2]]),
        ("Source: Ann, Bob\n1,2,3\n4,5,6\n", "header=none", [[1, 2, 3], [4, 5, 6]]),
    ],
)
def test_columns_and_options(path, content, selection, expected):
    assert load(path, selection, content) == expected


@pytest.mark.parametrize(
    ("content", "selection", "message"),
    [
        ("a,b\n1,2\n3,\n", "", "row 3, column 2: the cell is empty"),
        ("1,oops\n3,4\n", "", "row 1, column 2: 'oops'"),
        ("n/a\n1\n2\n", "", "row 1, column 1"),
        ("#N/A\n1\n2\n", "", "row 1, column 1"),
        ("USD 100\n200\n", "", "row 1, column 1: 'USD 100'"),
        ("12kg\n200\n", "", "row 1, column 1: '12kg'"),
        ("$100\n200\n", "", "row 1, column 1"),
        ("y\n1\n\n2\n", "", "row 3, column 1: the cell is empty"),
        ("y\n\n1\n2\n", "", "row 2, column 1: the cell is empty"),
        ("\n1\n2\n\n3\n", "", "row 4, column 1: the cell is empty"),
        ("y\nunknown\n1\n2\n", "", "row 2, column 1"),
        ("y\nunknown\n1\n2\n", "y", "row 2, column 1"),
        ("a,b\nunknown,\n1,2\n", "", "row 2, column 1"),
        ("a,b\n1,nan\n", "", "row 2, column 2"),
        ("a,b\n1,1_000\n", "", "row 2, column 2"),
        ("a,b\n1,2e\n", "", "row 2, column 2"),
        ("a,b\n1,2\n3,4,5\n", "", "row 3, column 3"),
        ("a,b\n1,2\n3\n", "", "row 3, column 2"),
        ("a,b,c\n1,2\n3,4\n", "a", "row 2.*2 cells, but the header has 3"),
        ("a,b\n7,2,5\n3,4,5\n", "a", "row 1: the header has 2 of the 3 cells"),
        ("name,a,b,note\nAnn,1,2,\nBob,3,4,\nCy,5,\n", "a", "row 4.*3 cells"),
        ("name,a,b,note\nAnn,1,2,\nBob,3,4,\nCy,1,200,6,\n", "a", "row 4.*5 cells"),
        ("a,b\n1,2\n\na,b\n3,4\n", "", "row 4, column 1"),
        ('a,note\n1,"open\n2,x\n', "a", "row 2: a quote is never closed"),
        ("a,b\n1,2\nTotal,2\n", "", "row 3, column 1: 'Total' looks like a row of totals"),
        ("name,a\nAnn,1\nBob,3\nAverage,2\n", "a", "row 4, column 1.*footer=1"),
        ("name,a\nAnn,1\nBob,3\nCy,5\nYhteensä,9\n", "a", "row 5: the last row is the sum"),
        ("date,a\n2024-01-01,1\n2024-01-02,2\n,3\n", "a", "row 4, column 1.*row of totals"),
        ("id,a\n1,1\n2,2\nMax,2\n", "a", "row 4, column 1.*row of totals"),
        ("region,city,a\nN,x,1\nN,Subtotal,1\nS,y,2\n", "a", "row 3, column 2.*row of totals"),
        ("name a b city\nAnn 1 2 New York\n", "a", "the header has 4 of the 5 cells"),
        ("USD 100,USD 200\n3,4\n", "", "row 1, column 1: 'USD 100'"),
        ("1.0Q+00,2.0Q+00\n3,4\n", "", "row 1, column 1"),
        ("(1.0e+00+2.0e+00j)\n3\n", "", "row 1, column 1"),
        ("1.200,5\n3.400,25\n", "", "thousands separators"),
        ("price\n−1 200\n+3 400\n", "", "thousands separators"),
        ("a,b\n1,2\n\nSource: me\n", "", "row 4.*footer=1"),
        ("price\n1 200\n3 400\n", "", "thousands separators"),
        ("price\n1 200\n2 400\n", "price", "thousands separators"),
        ("unit price\n1 200,5\n3 400\n", "", "thousands separators"),
        ("price\n800\n1 200\n", "", "thousands separators"),
        ("price\n1\u00a0200\n", "", "thousands separators"),
        ("1,200\n3,400\n", "", "thousands separators"),
        ("y\n1,5\n2,25\n", "", "decimal commas"),
        ("1,5\n2,05\n", "", "decimal commas"),
        ('a,b\n"1,234",2\n', "", "thousands"),
        ('a,b\n"1,234",2.5\n', "", "mixes decimal commas and points"),
        ("a;b\n1.234;2\n", "", "thousands"),
        ("a;b\n1.234;2,5\n", "", "mixes decimal commas and points"),
        ("a,b\n1.5,2\n", "decimal=comma", "row 2, column 1: '1.5' has no decimal comma"),
        ("t\n1700000000000000001\n", "", "row 2, column 1.*more digits than a float holds"),
        ("a,a\n1,2\n", "a", "more than one column a.*#1 or #2"),
        ("Name,Age\nAnn,2\n", "height", "no column height; its columns are Name, Age"),
        ("Name,Age\nAnn,2\n", "", "to leave a column out"),
        ("1,2\n", "#3", "its columns are #1 to #2"),
        ("1,2\n", "header=yes", "takes a row number or none"),
        ("1,2\n", "header=5", "empty row"),
        ("a,b\n", "", "no numbers"),
        ("", "", "no numbers"),
        ("1,2\n".encode("utf-16"), "", "UTF-8"),
    ],
)
def test_no_cell_or_row_is_guessed_at(path, content, selection, message):
    with pytest.raises(DataError, match=message):
        load(path, selection, content)
