import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from click.testing import CliRunner
from numpy.testing import assert_allclose

from sparsemble._outcomes import read_response
from sparsemble._outcomes.proportional_hazards import SchoenfeldResiduals
from sparsemble.cli import main


def cohort(rng, n, fades):
    """The effect of `early` ends at time 0.3, if it fades."""
    X = pd.DataFrame(rng.normal(size=(n, 3)), columns=["early", "steady", "idle"])
    rates = np.exp(0.7 * X["steady"].to_numpy() + np.outer([1.2, 0 if fades else 1.2], X["early"]))
    first, later = rng.exponential(1 / rates)
    time = np.where(first < 0.3, first, 0.3 + later)
    return X, pd.DataFrame({"event": time < 3, "time": np.minimum(time, 3)})


def test_the_residuals_are_those_of_statsmodels(rng):
    X, y = cohort(rng, 80, fades=True)
    peer = sm.PHReg(y["time"], X, y["event"]).fit()
    found = SchoenfeldResiduals.of(read_response(y, 80), X.to_numpy() @ peer.params, X.to_numpy().T)
    order = y[y["event"]].sort_values("time").index
    assert_allclose(found.residuals.T, peer.schoenfeld_residuals[order], atol=1e-8)


def test_the_level_holds(rng):
    def p_values(X, y):
        return SchoenfeldResiduals.of(
            read_response(y, 100), X.to_numpy() @ [1.2, 0.7, 0], X.to_numpy().T
        ).test()[1]

    assert 0.02 < np.mean([p_values(*cohort(rng, 100, fades=False)) < 0.05 for _ in range(150)]) < 0.08


@pytest.mark.parametrize("fades", [False, True])
def test_a_report_names_and_plots_the_variable_that_fails(fades, rng, tmp_path):
    X, y = cohort(rng, 400, fades)
    X.join(y).to_csv(tmp_path / "a.csv", index=False)
    CliRunner().invoke(main, f"fit {tmp_path}/a.csv --target time --event event --repeats 1 --out {tmp_path}")
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "Low, at risk" in page
    assert ("The effect of early over time" in page) == ("Hazards are not proportional" in page) == fades
    assert "The effect of steady over time" not in page
