import re
import shlex

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from pages import AWKWARD_NAMES, ParsedPage

import sparsemble
from sparsemble.cli import main

QUICK = ["--model-size", "3", "--max-sharing", "5", "--shrinkage", "0.001"]


@pytest.fixture
def table(rng):
    X = pd.DataFrame(rng.normal(size=(60, 8)).round(3), columns=list("abcdefgh"))
    return X.assign(y=(2 * X["a"] - 1.5 * X["b"] + 0.5 * rng.normal(size=60)).round(3))


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(command, table, *flags, status=0):
        table.to_csv("data.csv", index=False)
        result = CliRunner().invoke(main, [*command.split(), "data.csv", *flags], catch_exceptions=False)
        assert result.exit_code == status, result.output
        return " ".join(result.output.split())

    return run


@pytest.fixture
def page(tmp_path):
    return lambda: ParsedPage((tmp_path / "run" / "report.html").read_text("utf-8"))


def advised(text, option):
    """Return the first use of an option in a message, as a shell would pass it on."""
    return shlex.split(re.search(rf"{option} ('[^']*'|\S*[^\s.,])", text)[0])


def fit_as_advised(run, table, option, *flags):
    """Follow the check's advice, which must leave no warning, and return the model."""
    advice = advised(run("check", table, *flags), option)
    assert "Warning" not in run("fit", table, *flags, *advice, *QUICK, "--no-assess")
    return sparsemble.load_model("run/model.json")


def slope(model, name):
    return model.summary().set_index("variable")["coefficient"][name]


def with_subjects(table):
    table = table.iloc[np.repeat(np.arange(30), 2)].reset_index(drop=True)
    return table.assign(h=np.cos(np.arange(60)), donor=np.arange(60) // 2 + 100)


@pytest.mark.parametrize(
    ("option", "spoil"),
    [
        ("--drop", lambda t: t.assign(**{f"y in {k}, mg": k * t["y"] for k in range(1, 12)})),
        ("--drop", lambda t: t.assign(**{"y [g]": t["y"], "high": t["y"] > 0})),
        ("--drop", lambda t: t.sort_values("y").assign(Tube=np.arange(60))),
        ("--drop", lambda t: t.assign(FID=np.arange(60), IID=7 * np.arange(60))),
        ("--drop", lambda t: t.assign(rare=t["c"][:4], total=1 + 2e-16 * (t["c"] > 0))),
        ("--groups", with_subjects),
        ("--na", lambda t: t.assign(a=t["a"].mask(t.index < 2, -999))),
    ],
)
def test_the_advice_leads_to_the_true_model(run, table, option, spoil):
    model = fit_as_advised(run, spoil(table), option, "--target", "y")
    assert list(model.feature_names_in_[:8]) == list("abcdefgh")
    assert (slope(model, "a"), slope(model, "b")) == pytest.approx((2, -1.5), abs=0.3)


def test_another_endpoint_goes_with_its_event(run, table, rng):
    time = rng.exponential(30 * np.exp(-table["a"]))
    relapse = np.minimum(time, rng.exponential(30, 60))
    table = table.drop(columns="y").assign(os=time, died=rng.random(60) < 0.7, rfs_time=relapse)
    table["rfs_event"] = (table["died"] | (relapse < time)) * 1
    model = fit_as_advised(run, table, "--drop", "--target", "os", "--event", "died")
    assert list(model.feature_names_in_) == list("abcdefgh")
    assert slope(model, "a") == pytest.approx(1, abs=0.5)


def test_a_rate_is_dropped_and_its_exposure_kept(run, table, rng):
    years = rng.uniform(1, 20, 60).round(1)
    table = table.assign(y=rng.poisson(years * np.exp(1 + table["a"] / 2)), years=years)
    flags = ["--target", "y", "--family", "poisson", "--exposure", "years"]
    model = fit_as_advised(run, table.assign(rate=table["y"] / years), "--drop", *flags)
    assert slope(model, "a") == pytest.approx(0.5, abs=0.1)


def test_a_level_with_one_class_is_dropped(run, table, rng):
    table["y"] = (table["a"] + rng.logistic(size=60) / 2 > 0) * 1
    table["site"] = np.where(table.index.isin(table.index[table["y"] == 0][:3]), "rare", "usual")
    assert "site" not in fit_as_advised(run, table, "--drop", "--target", "y").feature_names_in_


@pytest.mark.parametrize(
    ("family", "response"),
    [("multinomial", lambda y: pd.qcut(y, 3, labels=False) + 1), ("gamma", lambda y: np.exp(y / 2))],
)
def test_the_advised_family_is_fitted(run, table, rng, family, response):
    table["y"] = response(table["y"] + rng.normal(size=60))
    assert advised(run("check", table, "--target", "y"), "--family") == ["--family", family]
    assert fit_as_advised(run, table, "--family", "--target", "y").summary()["variable"][0] in "ab"


@pytest.fixture
def intensities(table, rng):
    """Logged intensities, beside a 0/1 outcome and a 0/1 covariate that matters."""
    table = pd.concat([table] * 3, ignore_index=True)
    table[list("abcdefgh")] = 25 + rng.normal(size=(180, 8)).round(3)
    table["smoker"] = rng.integers(0, 2, 180)
    return table.assign(
        y=(2 * (table["a"] - 25) + 3 * table["smoker"] - 1.5 + rng.logistic(size=180) > 0) * 1
    )


def test_zeros_below_a_limit_stay_low(run, intensities):
    table = intensities.assign(
        **{name: intensities[name].mask(intensities[name] < 24.2, 0) for name in "ace"}
    )
    model = fit_as_advised(run, table, "--transform", "--target", "y")
    assert set(model.summary()["variable"][:2]) == {"a", "smoker"}
    assert model.score(table, table["y"]) > 0.78


def test_the_named_flag_settles_a_finding(run, table):
    table.loc[[3, 5], "a"] = -999
    assert "add --na -999. Check 1 warning and 0 notes. Add --target" in run("check", table)
    assert run("check", table, "--target", "y", "--na", "-999").endswith("No fault was found.")


def test_a_follow_up_time_is_settled_by_event(run, table, rng):
    table = table.assign(y=rng.integers(0, 2, 60), time=rng.uniform(1, 9, 60)).rename(columns={"y": "event"})
    assert "--target 'time' --event 'event'" in run("check", table, "--target", "event")
    assert "No fault" in run("check", table, "--target", "time", "--event", "event")


@pytest.mark.parametrize(
    ("command", "flags"),
    [("fit", [*QUICK, "--no-assess"]), ("select", []), ("compare", ["--method", "ridge", "--repeats", "1"])],
)
def test_findings_head_every_report(run, page, table, command, flags):
    table[AWKWARD_NAMES[0]] = table["y"]
    assert "likely leak" in run(command, table, "--target", "y", *flags)
    assert page().prose[3].startswith(f"{AWKWARD_NAMES[0]!r} gives 'y' away")
    assert page().is_self_contained


@pytest.mark.parametrize("spell", [int, "P{}".format])
def test_a_repeated_identifier_is_no_predictor_unless_it_is_declared(run, table, spell):
    subjects = np.repeat(np.arange(20), 3)
    table = table.assign(y=subjects**1.1, patient_id=[spell(k) for k in subjects])
    flags = ["--target", "y", *QUICK, "--no-assess"]
    assert "Add --groups patient_id" in run("fit", table, *flags)
    assert "patient_id" not in sparsemble.load_model("run/model.json").feature_names_in_
    run("fit", table, *flags, "--categorical", "PATIENT_ID")
    assert "patient_id" in sparsemble.load_model("run/model.json").used_features_


def test_a_robust_fit_lists_and_maps_what_it_flags(run, page, table):
    table.insert(0, "sample", [f"s{row}" for row in range(60)])
    truth = table.loc[20, "y"]
    table.loc[7, "c"], table.loc[20, "y"] = 55.5, 80
    assert "treated 1 cell as wrong" in run("fit", table, "--target", "y", "--robust", *QUICK)
    outliers = pd.read_csv("run/outliers.csv").set_index("row")
    assert outliers.loc["s7"].tolist()[:3] == ["cell made a gap", "c", 55.5]
    assert outliers.loc["s20"].tolist() == ["row left out", "y", 80, pytest.approx(truth, abs=1.5)]
    assert {"Rows left out", "Cells of c"} <= set(page().plotted)
    assert "Cohen-Freue, G." in page().text

    table.loc[2, "a"] = -999
    assert "-999 in data row 3 of 'a'" in run("predict run/model.json", table, "--out", "new.csv")
    assert pd.read_csv("new.csv")["prediction"].abs().max() < 10


def test_a_robust_fit_of_labels(run, table):
    table["y"] = np.where(np.arange(60) % 2, "ill", "well")
    table[["a", "b", "c"]] += 3 * (np.arange(60) % 2)[:, np.newaxis]
    table.loc[4, "y"] = "ill"
    run("fit", table, "--target", "y", "--robust", "--no-assess")
    assert pd.read_csv("run/outliers.csv").to_numpy().tolist() == [[6, "row left out", "y", "ill", "well"]]


def test_robust_is_refused_where_it_does_not_apply(run, table):
    assert "--robust applies to best-split" in run(
        "fit", table, "--target", "y", "--robust", "--method", "random-glm", status=2
    )
    table = table.assign(y=table["y"] + 20, died=np.arange(60) % 2)
    assert "--robust does not apply" in run(
        "fit", table, "--target", "y", "--event", "died", "--robust", status=2
    )


def test_zeros_that_were_not_measured_become_gaps_in_their_columns_only(run, intensities):
    intensities.loc[[3, 17, 40], "a"] = intensities.loc[[8, 60], "e"] = 0
    model = fit_as_advised(run, intensities, "--na", "--target", "y")
    assert list(model.classes_) == [0, 1]
    assert (slope(model, "a"), slope(model, "smoker")) == pytest.approx((2, 3), abs=1)


def test_gross_cells_become_gaps(run, table):
    table.loc[7, "a"] = 170.25
    assert slope(fit_as_advised(run, table, "--na", "--target", "y"), "a") == pytest.approx(2, abs=0.3)


def test_a_code_in_one_column_spares_the_same_value_in_another(run, table, rng):
    table["grade"], table["age"] = rng.integers(1, 6, 60), rng.choice(np.arange(80, 102), 60)
    table.loc[[3, 9], ["grade", "age"]] = 99
    advice = advised(run("check", table, "--target", "y"), "--na")
    assert sparsemble.read_table("data.csv", na=advice[1:]).isna().sum()[["grade", "age"]].tolist() == [2, 0]
    assert "No fault" in run("check", table, "--target", "y", *advice)


def test_the_advised_rows_are_the_copies(run, table):
    table.iloc[[40, 41, 55]] = table.iloc[[7, 7, 20]].to_numpy()
    advice = advised(run("check", table, "--target", "y"), "--skip-rows")
    assert advice == ["--skip-rows", "42,43,57"]
    assert re.search("57 rows.*No fault", run("check", table, "--target", "y", *advice))
