import click
import pytest
from click.testing import CliRunner

from sparsemble.cli._data import load_training, training_table
from sparsemble.cli._runtime import reports_errors


@pytest.fixture
def load(tmp_path):
    def load(text, *flags):
        loaded = []

        @click.command()
        @training_table
        @reports_errors
        def command(source):
            loaded.append(load_training(source))

        (tmp_path / "data.csv").write_text(text)
        result = CliRunner().invoke(command, [str(tmp_path / "data.csv"), "--target", "y", *flags])
        assert result.exit_code == (0 if loaded else 2), result.exception
        return loaded[0] if loaded else None, " ".join(result.output.split())

    return load


def test_what_was_read_is_printed_and_rows_without_a_response_are_dropped(load):
    table, output = load("x,site,Y\n1,a,1.5\n2,b,\n,a,3\n4,b,2\n5,a,7\n")
    assert dict(zip(table.X.index, table.response.values, strict=True)) == {2: 1.5, 4: 3, 5: 2, 6: 7}
    assert (table.target, list(table.X), table.response.family.name, table.groups) == (
        "Y",
        ["x", "site"],
        "gaussian",
        None,
    )
    assert "4 rows, 2 predictors (1 categorical), 12.5% gaps" in output
    assert table.notes == ["Dropped 1 row with no 'Y', of 5."]
    assert table.notes[0] in output


@pytest.mark.parametrize(
    ("labels", "expected"),
    [(("0", "1.0"), ["0", "1"]), (("no", "yes"), ["no", "yes"]), (("FALSE", "true"), ["False", "True"])],
)
def test_a_target_with_two_values_keeps_plain_labels(load, labels, expected):
    table, _ = load("x,y\n1,{}\n2,{}\n3,NA\n".format(*labels))
    assert list(map(str, table.response.family.labels)) == expected


@pytest.mark.parametrize("flags", [[], ["--id", "subject"]])
def test_groups_are_not_predictors(load, flags):
    table, _ = load("subject,x,y\n7,1,1\n7,2,\n8,3,3\n9,4,4\n", "--groups", "subject", *flags)
    assert (list(table.groups), list(table.X)) == (["7", "8", "9"], ["x"])


def test_lists_of_rows_and_columns(load):
    text = "a,b,c,d,y\n" + "".join(f"1,1,1,1,{row}\n" for row in range(2, 9))
    table, _ = load(text, "--skip-rows", "2-4,8", "--skip-rows", "6", "--drop", "a,b", "--drop", "d")
    assert (list(table.response.family.labels), list(table.X)) == ([5, 7], ["c"])


@pytest.mark.parametrize(
    ("text", "flags", "message"),
    [
        ("x,y\n1,a\n2,b\n3,c\n", ["--family", "binomial"], "3 classes: 'a', 'b', 'c'"),
        ("x,y\n1,\n2,\n", [], "a value in 0 rows"),
        ("x,y\n1,1\n2,<2\n3,3\n", [], "'<2' at row 3, column 'y'"),
        ("id,y\na,1\nb,2\n", [], "no column to predict from"),
        ("x,y\n1,1\n2,2\n", ["--skip-rows", "3-1"], "not a row number or a range"),
        ("x,y\n1,1\n2,2\n", ["--groups", "y"], "same column"),
    ],
)
def test_refusals(load, text, flags, message):
    table, output = load(text, *flags)
    assert table is None
    assert message in output
