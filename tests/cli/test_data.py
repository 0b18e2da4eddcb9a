import re
import shlex

import click
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from sparsemble import load_model, read_table
from sparsemble.cli import main
from sparsemble.cli._data import load_training, weighted_table
from sparsemble.cli._runtime import reports_errors


@pytest.fixture
def load(tmp_path):
    def load(text, *flags):
        loaded = []

        @click.command()
        @weighted_table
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
    assert (table.target, list(table.X), table.response.outcome.name, table.groups) == (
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
    assert list(map(str, table.response.outcome.labels)) == expected


@pytest.mark.parametrize("flags", [[], ["--id", "subject"]])
def test_groups_are_not_predictors(load, flags):
    table, _ = load("subject,x,y\n7,1,1\n7,2,\n8,3,3\n9,4,4\n", "--groups", "subject", *flags)
    assert (list(table.groups), list(table.X)) == (["7", "8", "9"], ["x"])


def test_lists_of_rows_and_columns(load):
    text = "a,b,c,d,y\n" + "".join(f"1,1,1,1,{row}\n" for row in range(2, 9))
    table, _ = load(text, "--skip-rows", "2-4,8", "--skip-rows", "6", "--drop", "a,b", "--drop", "d")
    assert (list(table.response.outcome.labels), list(table.X)) == ([5, 7], ["c"])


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


def test_rows_are_named_by_the_numbers_that_skip_rows_takes(load):
    text = "Trial 7\n\nx,z,y\n1,5,1.5\n\n2,6,2.5\n3,8,3.5\n4,7,0.5\n"
    table, _ = load(text)
    for row, x in table.X["x"].items():
        assert set(table.X["x"]) - set(load(text, "--skip-rows", str(row))[0].X["x"]) == {x}


@pytest.mark.parametrize("times", [["12+", "3", "20 +", "15.5", "NA"], ["12+", "3", "20+", "15,5", ""]])
def test_a_plus_marks_a_censored_time(load, times):
    table, _ = load("x;y\n" + "".join(f"{i};{time}\n" for i, time in enumerate(times)))
    separate, _ = load("x,y,d\n0,12,0\n1,3,1\n2,20,0\n3,15.5,1\n", "--event", "d")
    np.testing.assert_array_equal(table.response.values, separate.response.values)


def test_a_plus_on_the_largest_value_alone_needs_to_be_explained(load):
    text = "x,y\n0,60+\n1,3\n2,60+\n3,15\n4,8\n"
    table, output = load(text)
    assert table is None
    assert "--event 'y' alone" in output
    separate, _ = load("x,y,d\n0,60,0\n1,3,1\n2,60,0\n3,15,1\n4,8,1\n", "--event", "d")
    np.testing.assert_array_equal(load(text, "--event", "y")[0].response.values, separate.response.values)


def test_a_plus_must_agree_with_the_event(load):
    assert load("x,y,d\n0,12+,0\n1,3,1\n2,20+,0\n3,15,1\n", "--event", "d")[0].X.shape == (4, 1)
    assert load("x,y,d\n0,12+,1\n1,3,1\n2,20+,0\n3,15,1\n", "--event", "d")[0] is None


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(line, status=0):
        result = CliRunner().invoke(main, shlex.split(line), catch_exceptions=False)
        assert result.exit_code == status, result.output
        return " ".join(result.output.split())

    return run


QUICK = "--no-assess --method best-subset --model-size 2 --shrinkage 0.001"


@pytest.fixture
def cohort(rng):
    table = pd.DataFrame(rng.normal(size=(60, 2)).round(2), columns=["a", "b"])
    death, end = rng.exponential(400 * np.exp(-table["a"])), rng.exponential(500, 60)
    return table.assign(days=np.minimum(death, end).round() + 1, dead=(death < end).astype(int))


def test_the_times_of_the_living_come_from_their_own_column(run, cohort):
    cohort.to_csv("whole.csv", index=False)
    run(f"fit whole.csv --target days --event dead --out whole {QUICK}")
    # The dead may have a last visit too.
    visits = cohort["days"].mask(cohort["dead"] == 1, 1)
    cohort.assign(days=cohort["days"].where(cohort["dead"] == 1), last_follow_up=visits).to_csv(
        "two.csv", index=False
    )
    refusal = run(f"fit two.csv --target days --event dead {QUICK}", status=2)
    advice = re.search(r"--censor-time '\w+'", refusal)[0]
    run(f"fit two.csv --target days --event dead {advice} {QUICK}")
    np.testing.assert_array_equal(load_model("run/model.json").coef_, load_model("whole/model.json").coef_)
    assert advice in run("validate run/model.json two.csv", status=2)
    assert "60 rows" in run(f"validate run/model.json two.csv {advice}")


def test_a_few_absent_times_are_ordinary_gaps(load, cohort):
    cohort.loc[:4, "days"], cohort.loc[:1, "dead"] = np.nan, 9
    table, _ = load(cohort.rename(columns={"days": "y"}).to_csv(index=False), "--event", "dead")
    assert len(table.X) == 55


def test_times_with_a_plus_validate_as_two_columns_do(run, cohort):
    cohort.to_csv("two.csv", index=False)
    marked = cohort["days"].astype(str) + np.where(cohort["dead"], "", "+")
    cohort.drop(columns="dead").assign(days=marked).to_csv("plus.csv", index=False)
    run(f"fit plus.csv --target days {QUICK}")
    run("validate run/model.json plus.csv --out plus")
    assert "name another with --event" in run("validate run/model.json two.csv", status=2)
    run("validate run/model.json two.csv --event dead --out two")
    pd.testing.assert_frame_equal(pd.read_csv("plus/metrics.csv"), pd.read_csv("two/metrics.csv"))
    assert read_table("plus.csv", target="days")["days (event)"].tolist() == cohort["dead"].tolist()


def test_a_saved_code_for_a_gap_spares_the_outcome_of_a_new_cohort(run, cohort):
    cohort.assign(days=cohort["days"] + 0.5).to_csv("first.csv", index=False)
    run(f"fit first.csv --target days --na 99 {QUICK}")
    cohort.loc[0, ["a", "days"]] = 99
    cohort.to_csv("second.csv", index=False)
    output = run("validate run/model.json second.csv")
    assert "60 rows, 3 predictors, 0.6% gaps" in output
    assert "Kept 99 as a value of 'days'" in output


def test_an_annotation_is_a_covariate_once_it_is_always_included(run, cohort):
    cohort.set_index(["days", "b"]).to_parquet("data.parquet")
    run(f"fit data.parquet --target a --always-include B {QUICK}")
    assert list(load_model("run/model.json").feature_names_in_) == ["b", "dead"]
