"""Tables with a row for each sample and variable."""

import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from sparsemble.exceptions import DataError, SettingError

SAMPLES, PROTEINS = [f"s{i}" for i in range(8)], [f"P{j}" for j in range(7)]


@pytest.fixture
def wide(rng):
    table = pd.DataFrame(rng.normal(20, 2, (8, 7)).round(2), SAMPLES, PROTEINS)
    table.iloc[3, 2] = np.nan
    return table


def melted(wide, sample, variable, value):
    return wide.rename_axis(index=sample, columns=variable).stack().dropna().rename(value).reset_index()


def advised(read, text, **options):
    with pytest.raises(DataError, match="The table is long") as refusal:
        read(text, **options)
    return read(text, long=re.search("--long '(.*?)'", str(refusal.value))[1], **options)


def test_the_advice_on_precursors_gives_their_proteins(read, write, wide, rng):
    table = melted(wide, "Run", "Protein.Group", "PG.MaxLFQ")
    table.insert(0, "File.Name", "D:/" + table["Run"] + ".raw")
    table.insert(3, "PG.Quantity", 2 * table["PG.MaxLFQ"])
    table = pd.concat([table.assign(**{"Precursor.Id": table["Protein.Group"] + k}) for k in ("K2", "R3")])
    table["RT"] = rng.uniform(size=len(table))
    sheet = write("sample,y\n" + "".join(f"s{i},{i}\n" for i in reversed(range(8))), "sheet.csv")
    frame = advised(read, table.to_csv(sep="\t", index=False), target="y", response=sheet)
    assert list(frame) == [*PROTEINS, "y"]
    assert_array_equal(frame, wide.assign(y=range(8)))


@pytest.mark.parametrize("names", [("SampleID", "Assay", "NPX"), ("tube", "what", "level")])
def test_the_outcome_may_repeat_down_a_long_table(read, wide, names):
    table = melted(wide, *names)
    table["Group"] = np.where(table[names[0]] < "s4", "case", "control")
    table["Panel"], table["LOD"] = "Cardio", table[names[1]].str[1] + ".5"
    frame = advised(read, table.to_csv(index=False), target="Group")
    assert list(frame["Group"]) == ["case"] * 4 + ["control"] * 4
    assert_array_equal(frame.drop(columns="Group"), wide)
    assert "gaps, not zeros: 1" in read.notes


def test_visits_with_several_measurements_are_not_long(read, wide, rng):
    table = melted(wide, "subject", "visit", "a")
    table[["b", "c"]], table["y"] = rng.normal(size=(len(table), 2)), table["subject"] < "s4"
    assert len(read(table.to_csv(index=False), target="y")) == len(table)


def test_two_values_for_one_cell_are_refused(read):
    text = "s,v,x\na,p,1\na,q,2\nb,p,3\na,q,4\n"
    with pytest.raises(DataError, match="Rows 3 and 5 give sample 'a' two values of 'q'"):
        read(text, long=["s", "v", "x"])
    assert read(text, long="s,v,x", skip_rows=3).loc["a"].tolist() == [1, 4]
    with pytest.raises(SettingError, match="three columns"):
        read(text, long="s,v")
