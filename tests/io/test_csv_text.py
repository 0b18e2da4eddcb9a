import csv
import io

import pandas as pd
import pytest

from sparsemble.exceptions import SparsembleError
from sparsemble.io._csv_text import csv_text


def cells(frame):
    return list(csv.reader(io.StringIO(csv_text(frame), newline="")))


@pytest.mark.parametrize("dtype", [object, "string", "category"])
@pytest.mark.parametrize("text", ["=1+1", "+A1", "-2+3", "@sum", "\tx", " =1"])
def test_formulas_stay_text_in_cells_and_in_the_header(text, dtype):
    assert cells(pd.DataFrame({text: pd.Series([text], dtype=dtype)})) == [[f"'{text}"]] * 2


def test_everything_else_is_written_as_it_is():
    frame = pd.DataFrame({"name": ["-1.5", "a=b", 'x,"y"', None], "value": [-1.5, 2.0, None, 0.1]})
    before = frame.copy()
    assert cells(frame) == [["name", "value"], ["-1.5", "-1.5"], ["a=b", "2.0"], ['x,"y"', ""], ["", "0.1"]]
    assert frame.equals(before)


def test_a_carriage_return_cannot_start_a_row():
    assert cells(pd.DataFrame({"name": ["a\r=1"]})) == [["name"], ["a\n=1"]]


@pytest.mark.parametrize("name", ["prediction", "probability_case", "frequency", "effect"])
def test_a_gap_where_a_number_is_due_is_an_error(name):
    with pytest.raises(SparsembleError, match=f"'{name}' is not a number in 1 of 2 rows"):
        csv_text(pd.DataFrame({name: [0.5, None]}))
