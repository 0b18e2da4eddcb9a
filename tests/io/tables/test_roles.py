import pytest

from sparsemble import StepwiseSplitRegressor
from sparsemble.exceptions import SettingError
from sparsemble.io._tables.reading import read as read_roles
from sparsemble.io._tables.source import ReadOptions

ROWS = "".join(f"s{i},{i % 5}.5,{i % 3},{20000 + i},{i % 2}\n" for i in range(12))
TEXT = "sample,x,y,End date,Dead\n" + ROWS


def test_a_column_with_a_role_is_never_set_aside(write):
    roles = {"target": "y", "exposure": "end date", "event": "dead"}
    table = read_roles(write(TEXT), ReadOptions(), roles)
    assert [column.name for column in table.roles.values()] == ["y", "End date", "Dead"]
    assert table.roles["exposure"].tolist() == list(range(20000, 20012))


def test_any_role_may_be_in_the_response_file(write):
    second = write("sample,w\n" + "".join(f"s{i},{i}\n" for i in reversed(range(12))), "second.csv")
    roles = {"target": "y", "sample-weight": "W"}
    table = read_roles(write(TEXT), ReadOptions(response=second), roles)
    assert table.roles["sample-weight"].tolist() == list(range(12))


def test_two_roles_cannot_share_a_column(write):
    with pytest.raises(SettingError, match="--event and --exposure name the same column"):
        read_roles(write(TEXT), ReadOptions(), {"event": "dead", "exposure": "Dead"})


def test_new_rows_bring_the_extra_columns_that_they_have(write, read):
    frame = read(TEXT)
    model = StepwiseSplitRegressor().fit(frame[["x"]], frame["y"])
    table = read_roles(write(TEXT), ReadOptions(), {"exposure": "end date", "event": "no"}, model)
    assert (list(table.variables), list(table.roles)) == (["x"], ["exposure"])
    assert table.roles["exposure"].to_dict() == {f"s{i}": 20000 + i for i in range(12)}


def test_a_pattern_gives_columns_and_passes_over_those_with_a_role(read):
    text = "sample,qc_1,QC_2,qc_y,g1,g2,g3\n" + "".join(
        f"s{i},1,2,{i}.5,{i % 2},{i % 3},{i}\n" for i in range(9)
    )
    frame = read(text, target="qc_y", drop=["qc_*", "Qc_[2]"], categorical=["g[12]", "*_y"])
    assert frame.dtypes.map(str).to_dict() == {
        "qc_y": "float64",
        "g1": "category",
        "g2": "category",
        "g3": "float64",
    }
    with pytest.raises(SettingError, match=r"--drop names 'p\*'"):
        read(text, drop="p*")
