"""Each measure against another library, and the intervals against the truth."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from outcomes import best_split, outcome
from scipy.special import logit
from scipy.stats import binomtest
from sklearn import metrics
from statsmodels.duration.survfunc import SurvfuncRight

from sparsemble import assess
from sparsemble.evaluation import validate
from sparsemble.evaluation._evidence import binomial_interval
from sparsemble.report._charts import decision_chart


def model_and_cohort(family, rng, n=120):
    X, new = rng.normal(size=(60, 5)), rng.normal(size=(n, 5))
    model = best_split(family, tuned=False, n_models=1, model_size=3, shrinkage=0.3)
    return model.fit(X, outcome(family, X, rng, 0.7)), new, outcome(family, new, rng, 0.7)


def table_of(result):
    table = result.metrics.set_index("metric")
    assert not (table["lower"] > table["value"]).any()
    assert not (table["upper"] < table["value"]).any()
    return table


def slope(y, score, family, **keywords):
    return sm.GLM(y, sm.add_constant(score), family, **keywords).fit()


@pytest.mark.parametrize(
    ("family", "glm"),
    [
        ("gaussian", sm.families.Gaussian()),
        ("poisson", sm.families.Poisson()),
        ("gamma", sm.families.Gamma(sm.families.links.Log())),
    ],
)
def test_numbers(family, glm, rng):
    model, X, y = model_and_cohort(family, rng, 40)
    predicted, weights = model.predict(X), rng.uniform(0.5, 2, len(y))
    expected = {
        "rmse": metrics.root_mean_squared_error(y, predicted, sample_weight=weights),
        "mae": metrics.mean_absolute_error(y, predicted, sample_weight=weights),
        "r2": metrics.r2_score(y, predicted, sample_weight=weights),
        "bias": np.average(predicted - y, weights=weights),
        "calibration_slope": slope(y, glm.link(predicted), glm, var_weights=weights).params[1],
    }
    values = table_of(validate(model, X, y, sample_weight=weights))["value"]
    assert values[list(expected)].to_dict() == pytest.approx(expected, rel=1e-4)


def test_the_interval_of_a_mean_is_students_over_the_groups(rng):
    model, X, y = model_and_cohort("gaussian", rng, 60)
    groups = np.arange(60) // 4
    means = pd.Series(model.predict(X) - y).groupby(groups).mean()
    bias = table_of(validate(model, X, y, groups=groups)).loc["bias"]
    assert [bias["lower"], bias["upper"]] == pytest.approx(sm.stats.DescrStatsW(means).tconfint_mean())


def test_two_classes(rng):
    model, X, y = model_and_cohort("binomial", rng, 45)
    p, is_well, result = model.predict_proba(X)[:, 1], y == "well", validate(model, X, y, threshold=0.3)
    expected = {
        "count_well": is_well.sum(),
        "auc": metrics.roc_auc_score(is_well, p),
        "brier": metrics.brier_score_loss(is_well, p),
        "calibration_slope": slope(is_well, logit(p), sm.families.Binomial()).params[1],
        "calibration_intercept": sm.GLM(is_well, np.ones(45), sm.families.Binomial(), offset=logit(p))
        .fit()
        .params[0],
        "sensitivity": metrics.recall_score(is_well, p > 0.3),
        "specificity": metrics.recall_score(~is_well, p <= 0.3),
        "accuracy": metrics.accuracy_score(y, model.predict(X)),
        "commonest_share": max(is_well.mean(), 1 - is_well.mean()),
        "error": metrics.log_loss(is_well, p),
    }
    assert table_of(result)["value"][list(expected)].to_dict() == pytest.approx(expected, rel=1e-4)
    _, false, _, true = metrics.confusion_matrix(is_well, p > 0.2).ravel()
    by_model, on_all, _ = decision_chart(result._evidence.predicted, "").series
    assert by_model.y[by_model.x == 0.2] == pytest.approx((true - false / 4) / 45)
    assert on_all.y[on_all.x == 0.2] == pytest.approx(is_well.mean() - (1 - is_well.mean()) / 4)


def test_classes_that_are_separated_or_nearly_so_get_honest_intervals(rng):
    model, X, _ = model_and_cohort("binomial", rng, 30)
    score = model.decision_function(X)
    y = np.where(score > 0, "well", "ill")
    perfect = table_of(validate(model, X, y))
    assert perfect.loc["accuracy", "lower"] == pytest.approx(
        sm.stats.proportion_confint(30, 30, method="beta")[0]
    )
    assert perfect.loc["calibration_slope"].isna().all()
    y[np.argmax(score)] = "ill"
    fit = slope(y == "well", score, sm.families.Binomial())
    nearly = table_of(validate(model, X, y)).loc["calibration_slope"]
    assert nearly["upper"] - nearly["value"] == pytest.approx(2.045 * fit.bse[1], rel=0.01)


def test_several_classes(rng):
    model, X, y = model_and_cohort("multinomial", rng, 30)
    p = model.predict_proba(X)
    expected = {
        "auc": metrics.roc_auc_score(y, p, multi_class="ovr"),
        "auc_b": metrics.roc_auc_score(y == "b", p[:, 1]),
        "brier": ((p - (y[:, np.newaxis] == model.classes_)) ** 2).sum(axis=1).mean(),
        "sensitivity_c": metrics.recall_score(y == "c", p[:, 2] > 0.5),
        "count_a": (y == "a").sum(),
    }
    assert table_of(validate(model, X, y))["value"][list(expected)].to_dict() == pytest.approx(expected)


def test_censored_times(rng):
    model, X, y = model_and_cohort("cox", rng, 48)
    y["time"] += rng.uniform(0, 0.05, 48)
    result, event, time = validate(model, X, y, horizon=1), y["event"].to_numpy(), y["time"].to_numpy()
    risk, free, followed = result.to_frame()["risk"], SurvfuncRight(time, event), SurvfuncRight(time, ~event)

    def at(curve, times):
        return np.append(1, curve.surv_prob)[np.searchsorted(curve.surv_times, times)]

    is_case = event & (time <= 1)
    weights = (is_case | (time > 1)) / at(followed, np.minimum(time, 1))
    first = event[:, np.newaxis] & (time[:, np.newaxis] < time)
    expected = {
        "events": event.sum(),
        "median_follow_up": followed.quantile(0.5),
        "observed_risk": 1 - at(free, 1),
        "concordance": (risk.to_numpy()[:, np.newaxis] > risk.to_numpy())[first].mean(),
        "auc": metrics.roc_auc_score(is_case, risk, sample_weight=weights),
        "brier": np.mean(weights * (is_case - risk) ** 2),
        "calibration_slope": slope(
            is_case, logit(risk.to_numpy()), sm.families.Binomial(), var_weights=weights
        ).params[1],
    }
    assert table_of(result)["value"][list(expected)].to_dict() == pytest.approx(expected, rel=1e-4)
    np.testing.assert_allclose(risk, 1 - model.predict_survival(X, [1])[:, 0])


def test_repeated_folds_average_what_each_round_gives(rng):
    X = rng.normal(size=(30, 4))
    y = outcome("binomial", X, rng)
    result = assess(best_split("binomial", tuned=False, shrinkage=1), X, y, n_repeats=2, random_state=0)
    rounds = [part for _, part in result.to_frame().groupby("repeat")]
    areas = [metrics.roc_auc_score(part["observed"] == "well", part["probability_well"]) for part in rounds]
    assert areas[0] != areas[1]
    assert table_of(result).loc["auc", "value"] == pytest.approx(np.mean(areas))
    assert [sorted(set(part["fold"])) for part in rounds] == [[1, 2, 3, 4, 5]] * 2


def test_intervals_cover_the_truth_when_subjects_repeat(rng):
    model = best_split("gaussian", tuned=False, n_models=1, model_size=1).fit([[-3], [0], [3]], [-3, 0, 3])
    groups, covered = np.arange(60) // 5, []
    for _ in range(60):
        x = rng.normal(size=12)[groups]
        y = x + 0.9 * rng.normal(size=12)[groups] + np.sqrt(0.19) * rng.normal(size=60)
        table = validate(model, x[:, np.newaxis], y, groups=groups).metrics.set_index("metric")
        truth = pd.Series({"rmse": 1, "bias": 0, "r2": 0.5, "calibration_slope": 1})
        covered += truth.between(table["lower"][truth.index], table["upper"][truth.index]).tolist()
    # Intervals over rows would cover about 70% of the time.
    assert 0.9 <= np.mean(covered) <= 0.99


@pytest.mark.parametrize("successes", [0, 1, 7, 39, 40])
def test_a_share_of_independent_trials_gets_the_exact_binomial_interval(successes):
    share = successes / 40
    margin = 1.959964 * np.sqrt(share * (1 - share) / 40) * (1 - 1e-6)
    assert binomial_interval(share, margin, 40) == pytest.approx(binomtest(successes, 40).proportion_ci())


def test_a_share_that_varies_more_counts_for_fewer_trials():
    margin = 1.959964 * np.sqrt(0.25 / 10)
    assert binomial_interval(0.5, margin, 40) == pytest.approx(binomtest(5, 10).proportion_ci(), abs=1e-6)


def test_a_class_that_folds_seldom_predict_may_never_be_predicted():
    lower, upper = binomial_interval(0.995, 0.004, 30)
    assert upper == 1
    assert 0.85 < lower < 0.9
