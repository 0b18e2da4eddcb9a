import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from sparsemble import BestSplitRegressor, load_model, save_model
from sparsemble.exceptions import DataError

USED = ["dose", "site", "smoker"]


@pytest.fixture
def text(rng):
    table = pd.DataFrame(
        {
            "sample": [f"{i:03}" for i in range(30)],
            "dose": rng.normal(size=30).round(2),
            "site": rng.choice(["01", "02", "10"], 30),
            "smoker": rng.random(30) < 0.5,
            "spare": rng.normal(size=30).round(2),
        }
    )
    table["y"] = table["dose"] + 3 * (table["site"] == "10") + 2 * table["smoker"]
    return table.round(2).to_csv(index=False)


def test_numbers_that_are_names_or_levels_match_however_they_are_spelt(read, rng):
    X = pd.DataFrame(rng.normal(size=(20, 2)), columns=["900.0", "927.5862068965517"])
    X["dose"] = pd.Categorical(rng.integers(1, 4, 20))
    model = BestSplitRegressor(n_models=1, model_size=3).fit(X, X["900.0"])
    new = read("dose;927,586206896552;900\n2.0;5;7\n", model=model)
    assert new.iloc[0].to_dict() == {"900.0": 7, "927.5862068965517": 5, "dose": "2"}


def fitted(frame):
    return BestSplitRegressor(n_models=1, model_size=3, shrinkage=0).fit(frame.drop(columns="y"), frame["y"])


@pytest.fixture
def model(read, text):
    model = fitted(read(text))
    assert list(model.used_features_) == USED
    return model


def test_each_row_alone_reads_as_it_did_in_training(read, text, model):
    header, *rows = text.splitlines()
    frames = [read(f"{header}\n{row}\n", model=model) for row in rows]
    assert_allclose([model.predict(frame)[0] for frame in frames], read(text)["y"], atol=1e-4)
    assert [frame.index[0] for frame in frames] == [f"{i:03}" for i in range(30)]


@pytest.mark.parametrize(
    "content",
    [
        "dose,site,smoker\n0.5,02,True\n",
        "SMOKER;Site ;dose\nTRUE;2;0,5\n",
        "dose site smoker\n0.5 2.0 1\n",
        "dose,site,smoker,spare,other,other\n0.5,02,true,<0.1,1,x\n",
    ],
)
def test_a_row_may_be_respelt_and_other_columns_cannot_stop_it(read, model, content):
    assert_allclose(model.predict(read(content, model=model)), 2.5, atol=1e-4)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("dose,spare\n1,2\n", "lacks: 'site', 'smoker'"),
        ("dose,site,smoker\nhigh,01,true\n", "'high' at row 2, column 'dose'"),
        ("dose,site,smoker\n1,01,yes\n", "'yes' at row 2, column 'smoker'"),
        ("dose,site,smoker,dose\n1,01,true,2\n", "both named 'dose'"),
        ('dose,site,smoker\n"1,250",01,true\n', "--decimal"),
        ("name,s1\ndose,1\nsite,01\nsmoker,true\n", "add --transpose"),
    ],
)
def test_what_the_model_cannot_read_is_refused(read, model, content, message):
    with pytest.raises(DataError, match=message):
        read(content, model=model)


def test_the_model_remembers_the_spellings_of_a_gap(read, text, tmp_path):
    save_model(fitted(read(text, na=-999)), tmp_path / "model.json")
    frame = read("dose,site,smoker\n-999,01,true\n", model=load_model(tmp_path / "model.json"))
    assert np.isnan(frame["dose"].iloc[0])


def test_the_model_remembers_the_gaps_of_single_columns(read, text, tmp_path):
    save_model(fitted(read(text, na="dose=0")[1:]), tmp_path / "m")
    frame = read("DOSE,site,smoker,spare\n0,01,true,0\n", model=load_model(tmp_path / "m"))
    assert frame[["dose", "spare"]].isna().iloc[0].tolist() == [True, False]


def test_a_level_that_training_knew_is_not_a_gap(read):
    model = fitted(pd.DataFrame({"region": ["NA", "EU"] * 3, "y": [1.0, 2.0] * 3}))
    assert_allclose(model.predict(read("region\nNA\nEU\n", model=model)), [1, 2], atol=1e-4)


def test_names_that_differ_only_in_case_or_are_numbers(read, rng):
    frame = pd.DataFrame(rng.normal(size=(9, 3)), columns=["ab", "AB", "900.5"])
    model = fitted(frame.assign(y=frame @ [1, 10, 100]))
    assert_allclose(model.predict(read("900.5,AB,ab\n1,2,3\n", model=model)), 123, rtol=1e-4)
    with pytest.raises(DataError, match="lacks: 'AB'"):
        read("900.5,ab\n1,3\n", model=model)


def test_a_model_of_an_array_finds_its_columns_as_x0_x1(read, rng):
    X = rng.normal(size=(9, 3))
    model = BestSplitRegressor(n_models=1, model_size=2, shrinkage=0).fit(X, X @ [1, 0, 10])
    assert_allclose(model.predict(read("x2,x0\n1,2\n", model=model)), 12, rtol=1e-4)


def test_a_row_with_nothing_to_predict_from_is_named(read, model):
    read("dose,site,smoker,spare\n-,,-,1\n0.5,,,1\n", model=model)
    assert "the model uses: 1, the first being row 2" in read.notes
