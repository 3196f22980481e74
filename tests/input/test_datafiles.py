import json

import numpy as np
import pytest
import scipy.io
from commandline import run
from scipy import sparse

from convexsym.errors import DataError
from convexsym.expr.kernels import dense
from convexsym.model.datafiles import load_data

TABLE = np.array([[1.5, 2], [-3, 4000.25]])


def test_inline_values():
    data = load_data(["a=0.5", "λ = 1/4", "b=[1, .5]", "A=[[1.5,2],[-3,4.00025e3]]"])
    assert (data["a"], data["lambda"], list(data["b"])) == (0.5, 0.25, [1, 0.5])
    np.testing.assert_array_equal(data["A"], TABLE)


WRITERS = {
    "a.npy": lambda path: np.save(path, TABLE),
    "a.npz": lambda path: np.savez(path, A=TABLE, b=[1, 2]),
    "sparse.npz": lambda path: sparse.save_npz(path, sparse.csr_array(TABLE)),
    "a.mat": lambda path: scipy.io.savemat(path, {"M": TABLE}),
    "a.mtx": lambda path: scipy.io.mmwrite(path, sparse.coo_array(TABLE)),
    "a.json": lambda path: path.write_text(json.dumps(TABLE.tolist())),
}


@pytest.mark.parametrize("name", WRITERS)
def test_formats_are_read_and_damaged_files_refused(tmp_path, name):
    path = tmp_path / name
    WRITERS[name](path)
    np.testing.assert_array_equal(dense(load_data([f"A={path}"])["A"]), TABLE)
    damaged = tmp_path / f"damaged{path.suffix}"
    for length in (0, 10, path.stat().st_size * 3 // 5):
        damaged.write_bytes(path.read_bytes()[:length])
        with pytest.raises(DataError, match="damaged"):
            load_data([f"A={damaged}"])


def test_a_file_of_names_binds_them_all(tmp_path):
    WRITERS["a.npz"](tmp_path / "all.npz")
    assert list(load_data([str(tmp_path / "all.npz")])) == ["A", "b"]
    with pytest.raises(DataError, match="twice"):
        load_data([str(tmp_path / "all.npz"), "b=1"])


def test_npy_is_mapped_and_never_unpickled(tmp_path):
    np.save(tmp_path / "a.npy", TABLE)
    assert isinstance(load_data([f"A={tmp_path / 'a.npy'}"])["A"], np.memmap)
    np.save(tmp_path / "objects.npy", np.array([{}], dtype=object))
    with pytest.raises(DataError, match="never unpickled"):
        load_data([f"A={tmp_path / 'objects.npy'}"])


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("A=[[1],[2,3]]", "differ"),
        ("A=[1,", "cannot read"),
        ("A=[1,null]", "row 2"),
        ("A=no.csv", "no.csv"),
        ("A=", "write a number"),
        ("a=1e-400", "too small"),
        ("a=1/0", "not a real number"),
    ],
)
def test_bad_specifications(spec, message):
    with pytest.raises(DataError, match=message):
        load_data([spec])


def solve_value(source, *specs):
    result = run("solve", source, "--format", "json", *(word for spec in specs for word in ("--data", spec)))
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)["value"]


@pytest.mark.parametrize(
    ("dtype", "entry"), [("uint8", 200), ("int8", -128), ("bool", 1), ("float16", 60000), (">i2", 30000), (">f8", 3)]
)
def test_arithmetic_on_an_npy_file_is_in_float64(tmp_path, dtype, entry):
    np.save(tmp_path / "a.npy", np.full((7, 7), entry, dtype))
    source = "variable x[n]; minimize sum((A + B) @ x); x == 1"
    assert solve_value(source, f"A={tmp_path}/a.npy", f"B={tmp_path}/a.npy") == pytest.approx(98 * entry)


@pytest.mark.parametrize("suffix", [".mat", ".npz", ".json"])
def test_an_entry_of_text_is_an_error_only_if_it_is_used(tmp_path, suffix):
    path, content = tmp_path / f"all{suffix}", {"b": [1.0, 2.0], "note": "by Ann", "meta": {"version": "x"}}
    if suffix == ".mat":
        scipy.io.savemat(path, content)
    elif suffix == ".npz":
        np.savez(path, **content)
    else:
        path.write_text(json.dumps(content))
    assert solve_value("variable x[n]; minimize sum(x); x >= b", path) == pytest.approx(3)
    assert np.ravel(load_data([f"c={path}"])["c"]).tolist() == [1, 2]
    for command in ("solve", "check"):
        result = run(command, "x**2 + note*x", "--data", path)
        assert result.exit_code != 0 and f"note in {path}" in " ".join(result.output.split())


def test_matlab_row_vectors_become_columns(tmp_path):
    scipy.io.savemat(tmp_path / "all.mat", {"a": TABLE[:, 0], "b": TABLE[:, 1]})
    np.testing.assert_array_equal(load_data([f"A={tmp_path}/all.mat:a,b"])["A"], TABLE)


def load_matrix_market(directory, banner, body):
    (directory / "a.mtx").write_text(f"%%MatrixMarket matrix {banner}\n% made by d1+d2\n{body}")
    return dense(load_data([f"A={directory}/a.mtx"])["A"]).tolist()


@pytest.mark.parametrize(
    ("banner", "body", "expected"),
    [
        ("array real general", "2 1\n1.5D+03\n+2.5d-1", [[1500], [0.25]]),
        ("coordinate real symmetric", "2 2 2\r\n1 1 1.5E+03\r\n\r\n 2\t1  -.5 \r\n", [[1500, -0.5], [-0.5, 0]]),
        ("coordinate real skew-symmetric", "2 2 1\n2 1 3\n", [[0, -3], [3, 0]]),
        ("coordinate pattern general", "1 2 1\n1 2\n", [[0, 1]]),
    ],
)
def test_matrix_market_numbers_are_read_whole(tmp_path, banner, body, expected):
    assert load_matrix_market(tmp_path, banner, body) == expected


@pytest.mark.parametrize(
    ("banner", "body", "message"),
    [
        ("array real general", "1 1\n1,5\n", "line 4, '1,5'"),
        ("array real general", "1 1\n1.5+100\n", "line 4"),
        ("array real general", "2 1\n1 2\n3 4\n", "line 4"),
        ("array real general", "2 1\n1\n", "2 entries.* 1"),
        ("array real symmetric", "2 2\n1\n2\n", "3 entries.* 2"),
        ("array real symmetric", "2 2\n1\n2\n2\n3\n", "3 entries.* 4"),
        ("coordinate integer general", "1 1 1\n1 1 2.5\n", "line 4"),
        ("coordinate real general", "1 1 1\n1 1 1 200\n", "line 4"),
        ("coordinate complex general", "1 1 1\n1 1 1 2\n", "complex"),
        ("coordinate real symmetric", "2 2 2\n1 2 5\n2 1 5\n", "an entry twice"),
    ],
)
def test_malformed_matrix_market_files_are_refused(tmp_path, banner, body, message):
    with pytest.raises(DataError, match=message):
        load_matrix_market(tmp_path, banner, body)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"A": 1, "A": 2}', "A twice"),
        ('[{"A": 1}, {"B": 2}]', "row 2: the value is null"),
        ('{"A": {"0": 1, "1": 2}}', 'orient="records"'),
        ("[1.5, 9007199254740993]", "row 2: 9007199254740993 has more digits"),
        ('["1,5"]', "'1,5' is not a real number"),
    ],
)
def test_bad_json_is_refused(tmp_path, content, message):
    (tmp_path / "a.json").write_text(content)
    with pytest.raises(DataError, match=message):
        load_data([f"A={tmp_path}/a.json"])


def test_two_spellings_of_one_name_are_refused(tmp_path):
    (tmp_path / "all.json").write_text(json.dumps({"λ": 1, "lambda": 2}))
    with pytest.raises(DataError, match="twice"):
        load_data([str(tmp_path / "all.json")])
