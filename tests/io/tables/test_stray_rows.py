import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from sparsemble.exceptions import DataError


@pytest.fixture
def data(rng):
    return pd.DataFrame(rng.normal(5, 2, (20, 9)).round(3)).add_prefix("x").add_prefix("s", axis="index")


def with_rows(data, labels, place):
    rows = pd.DataFrame(1.0, labels, data.columns)
    return pd.concat([data[:place], rows, data[place:]])


@pytest.mark.parametrize("transpose", [False, True])
@pytest.mark.parametrize("place", [0, 10, 20])
@pytest.mark.parametrize(
    "labels",
    [
        ["Mean", "SD", "Min", "Max", "N"],
        ["count", "std", "25%"],
        ["Std. Dev."],
        ["Median:"],
        ["Mittelwert", "CV (%)"],
    ],
)
def test_labelled_summaries_are_skipped_wherever_they_lie(read, data, labels, place, transpose):
    table = with_rows(data, labels, place)
    assert_frame_equal(
        read((table.T if transpose else table).to_csv(), transpose=transpose), data.rename_axis("id")
    )
    assert repr(labels[0]) in read.notes


def test_summaries_may_be_labelled_in_a_column_of_numbers_or_levels(read):
    assert len(read("x,y\n" + "1,2\n2,5\n" * 4 + "\nMean,3.5\nSD,1.6\n")) == 8
    assert len(read("x,site,y\n" + "1,a,2\n2,b,5\n" * 4 + ",Total,28\n")) == 8


def test_names_and_levels_that_look_like_statistics_are_kept(read, data):
    assert len(read("grade,y\n" + "Good,1\nPoor,2\n" * 4 + "Average,3\n")) == 9
    assert len(read("dose,y\n" + "Min,1\nAverage,2\nMax,4\n" * 3)) == 9
    assert len(read(with_rows(data, ["Max"], 20).to_csv())) == 21
    assert "Mean" in read(with_rows(data, ["Mean", "Variance"], 5).to_csv(), transpose=True)


def test_totals_with_no_label_are_refused(read):
    with pytest.raises(DataError, match="row 8, holds the totals"):
        read("a,b\n" + "1,2.5\n2,0.5\n" * 3 + "9,9\n")


@pytest.mark.parametrize(("statistic", "name"), [("mean", "means"), ("std", "standard deviations")])
def test_summaries_under_any_label_are_reported(read, data, statistic, name):
    read(pd.concat([data, data.agg(["max", statistic]).round(3).set_axis(["最大", "値"])]).to_csv())
    assert f"row 23 equals the {name}" in read.notes


@pytest.mark.parametrize("axis", [1e7 / np.linspace(900, 1700, 9), np.arange(9)])
def test_a_second_header_of_numbers_is_refused(read, data, axis):
    table = pd.concat([pd.DataFrame([axis], ["axis"], data.columns), data])
    with pytest.raises(DataError, match=r"second header.*--skip-rows 2"):
        read(table.to_csv())
    with pytest.raises(DataError, match=r"second header.*--drop 'axis'"):
        read(table.T.to_csv(), transpose=True)


def test_rising_curves_are_samples(read, data):
    assert len(read(data.abs().cumsum(axis="columns").to_csv())) == 20
    assert "The sample in" not in read.notes


@pytest.mark.parametrize("counter", ["", "Unnamed: 0", "X"])
@pytest.mark.parametrize("flags", [{}, {"id": "gene"}])
def test_a_row_counter_is_no_sample_of_a_transposed_table(read, counter, flags):
    frame = read(f"{counter},gene,a,b\n0,g1,5,6\n1,g2,7,8\n", transpose=True, **flags)
    assert frame.to_dict("index") == {"a": {"g1": 5, "g2": 7}, "b": {"g1": 6, "g2": 8}}
