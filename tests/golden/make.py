"""Write model files of the current format version, with their answers: python tests/golden/make.py.

Run it once, when a format version is first released. Files of a released version never change.
"""

import json
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from click.testing import CliRunner
from sklearn.base import is_classifier

import sparsemble
from sparsemble._estimator.base import fitted_model
from sparsemble.cli import main as command
from sparsemble.io._model_file import FORMAT_VERSION

QUICK = {"n_models": 3, "n_passes": 50, "n_subsets": 200, "subset_size": 4, "random_state": 0}
STRATA = np.arange(80) % 10


def mixed_table(n_rows, seed):
    """Return correlated numbers, a factor, a two-level factor and a flag, all with gaps, and responses."""
    rng = np.random.default_rng(seed)
    numbers = rng.normal(size=(n_rows, 6)) + rng.normal(size=(n_rows, 1))
    X = pd.DataFrame(numbers.round(3), columns=["dose", "âge", "x3", "x4", "x5", "x6"])
    X["site"] = rng.choice(["north", "south", "Île"], n_rows)
    X["sex"] = rng.choice(["f", "m"], n_rows)
    X["treated"] = (rng.random(n_rows) < 0.5).astype(float)
    y = 2 * X["dose"] - X["âge"] + 4 * (X["site"] == "south") + 2 * (X["sex"] == "f")
    y = (y + rng.normal(size=n_rows)).round(3)
    return X.mask(rng.random(X.shape) < 0.1).assign(arm=np.arange(n_rows) % 2), y


def spectral_table(n_rows, seed):
    """Return positive spectra with scatter and a few gaps, beside a skewed dose, and a response."""
    rng = np.random.default_rng(seed)
    amounts, axis = rng.normal(1, 0.15, (n_rows, 3)), np.arange(22)
    bands = np.exp(-0.5 * ((axis - np.array([[4], [11], [17]])) / 4) ** 2)
    spectra = amounts @ bands * rng.lognormal(0, 0.2, (n_rows, 1)) + rng.normal(0, 0.003, (n_rows, 22))
    X = pd.DataFrame(spectra.round(4)).add_prefix("nm").mask(rng.random(spectra.shape) < 0.02)
    X["dose"] = rng.lognormal(0, 1.5, n_rows).round(3)
    y = (30 * amounts[:, 0] / amounts.sum(axis=1) + 0.1 * X["dose"]).round(3)
    # The new rows hold a wild cell.
    return X.assign(dose=X["dose"].mask((X.index == 0) & (seed > 0), 1e4)), y


def response_of(kind, y):
    """Return a response of the named kind that rises with the number y."""
    times = pd.DataFrame({"event": np.arange(len(y)) % 4 > 0, "time": np.exp(-y / 8).round(1)})
    frames = {
        "time": times,
        "late": times.assign(entry=times["time"] * (np.arange(len(y)) % 3) / 4),
        "causes": times.assign(event=np.arange(len(y)) % 3, cause=1),
        "numbers": pd.DataFrame({"first": y, "second": y.clip(0)}),
    }
    if kind in frames:
        return frames[kind]
    return {
        "number": y,
        "label": pd.Series(np.where(y > 2, "high", "low")),
        "class": pd.Series(np.select([y > 4, y > 1], ["high", "middle"], "low")),
        "grade": pd.cut(y, [-np.inf, 1, 4, np.inf], labels=["low", "middle", "high"]),
        "count": np.exp(y / 4).round(),
        "amount": np.exp(y / 4),
    }[kind].rename(kind)


def usual_response(estimator):
    return (
        "time"
        if hasattr(estimator, "predict_survival")
        else "label"
        if is_classifier(estimator)
        else "number"
    )


def cases():
    """Yield a name, an unfitted estimator and the name of its response."""
    for name in [*sparsemble.linear_model.__all__, *sparsemble.selection.__all__]:
        if not isinstance(kind := getattr(sparsemble, name, None), type):
            continue
        settings = {key: QUICK[key] for key in QUICK.keys() & kind().get_params()}
        yield name, kind(**settings), usual_response(kind())
        if name.endswith("Selector"):
            yield f"{name}-labels", kind(**settings), "label"
    quick = {"n_models": 3, "random_state": 0}
    yield "positive", sparsemble.BestSplitClassifierCV(positive="high", **quick), "label"
    yield "multinomial", sparsemble.BestSplitClassifierCV(**quick), "class"
    yield "poisson", sparsemble.BestSplitRegressorCV(family="poisson", **quick), "count"
    yield "gamma", sparsemble.SplitElasticNetCV(family="gamma", **quick), "amount"
    yield "lognormal", sparsemble.BestSplitRegressorCV(family="lognormal", **quick), "amount"
    yield "robust", sparsemble.BestSplitRegressorCV(robust=True, **quick), "number"
    yield "whole-factors", sparsemble.BestSplitRegressorCV(whole_factors=True, **quick), "number"
    yield "blend-multinomial", sparsemble.BlendedClassifier(random_state=0), "class"
    yield "ordinal", sparsemble.PanelClassifier(size=3, random_state=0), "grade"
    yield "several", sparsemble.BestSplitRegressorCV(**quick), "numbers"
    yield "late-entry", sparsemble.BestSplitSurvivalCV(**quick), "late"
    yield "competing", sparsemble.BestSplitSurvivalCV(**quick), "causes"
    yield "treatment", sparsemble.BestSplitRegressorCV(treatment="arm", **quick), "number"
    yield "matched", sparsemble.BestSplitClassifierCV(**quick), "label"
    yield "stratified", sparsemble.BestSplitSurvivalCV(**quick), "time"
    yield "low-gaps", sparsemble.BestSplitRegressorCV(gaps="dose=low", **quick), "number"
    yield "knockoff-plus", sparsemble.KnockoffSelector(offset=1, fdr=0.5, n_draws=2, random_state=0), "number"
    sampled = {"n_passes": 50, "random_state": 0}
    yield "selector-fdr", sparsemble.ConditionedSubsetSelector(fdr=0.1, n_permutations=3, **sampled), "number"
    for response in ("class", "count", "time"):
        family = "poisson" if response == "count" else "auto"
        yield f"selector-{response}", sparsemble.ConditionedSubsetSelector(family=family, **sampled), response


def spectral_cases():
    yield "blend", sparsemble.BlendedRegressor(random_state=0), "number"
    yield "transferred", sparsemble.BestSplitRegressorCV(random_state=0), "number"
    for steps in (
        None,
        "quantile",
        "clip",
        "log",
        "clr",
        "log-cpm",
        "snv",
        "msc",
        "emsc",
        "baseline",
        "second-derivative:7",
    ):
        transforms = steps and f"nm*={steps}"
        model = sparsemble.BestSplitRegressorCV(transforms=transforms, model_size=3, random_state=0)
        yield str(steps).partition(":")[0].lower(), model, "number"


def answers(model, rows):
    """Return all that a fitted model says of new rows and of itself."""
    found = {"predict": model.predict(rows), "coef_": model.coef_, "intercept_": model.intercept_}
    is_matched = fitted_model(model).outcome.name == "conditional_logistic"
    for method in ("predict_proba", "decision_function", "predict_models"):
        if hasattr(model, method) and not (is_matched and method == "predict_proba"):
            found[method] = getattr(model, method)(rows)
    if hasattr(model, "predict_survival"):
        strata = STRATA[: len(rows)] if "strata" in fitted_model(model).roles else None
        found["predict_survival"] = model.predict_survival(rows, [0.5, 1.0], strata=strata)
    if hasattr(model, "predict_benefit"):
        found["predict_benefit"] = model.predict_benefit(rows)
    if fitted_model(model).usual is not None:
        found["distances"] = fitted_model(model).distances(rows)
    if hasattr(model, "held_out_residuals_"):
        found["predict_interval"] = model.predict_interval(rows, 0.8)
    summary = model.summary()
    for column in summary.columns.intersection(["variable", "effect", "n_models", "selected", "frequency"]):
        found[f"summary {column}"] = summary[column].fillna(0).to_numpy()
    return {name: np.asarray(value).tolist() for name, value in found.items()}


def fitted(name, model, X, y):
    model.fit(X, y, **({"strata": STRATA} if name in ("matched", "stratified") else {}))
    return sparsemble.transfer(model, 1.1 * X[:20], X[:20], y[:20]) if name == "transferred" else model


def run(*arguments):
    result = CliRunner().invoke(command, [str(argument) for argument in arguments])
    assert result.exit_code == 0, result.output
    return result.stdout


def write_estimators(folder, table=mixed_table, cases=cases):
    X, y = table(80, seed=0)
    X.assign(number=y).to_csv(folder / "train.csv", index=False)
    rows, stored = table(6, seed=1)[0], {}
    rows.to_csv(folder / "rows.csv", index=False)
    for name, model, response in cases():
        model = fitted(name, model, X, response_of(response, y))
        if name.endswith("RegressorCV") or name == "lognormal":
            model.calibrate(sparsemble.assess(model, X, response_of(response, y), random_state=0).residuals)
        sparsemble.save_model(model, folder / f"{name}.json")
        stored[name] = {"response": response, "answers": answers(model, rows)}
    lines = (f"{json.dumps(name)}: {json.dumps(case)}" for name, case in stored.items())
    (folder / "answers.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


def write_commands(folder):
    """Keep what the commands save, from a table whose gaps are spelt -999, and what `predict` prints."""
    X, y = mixed_table(80, seed=0)
    mixed_table(6, seed=1)[0].to_csv(folder / "rows.csv", index=False, na_rep="-999")
    for verb, response in [
        (verb, response) for verb in ("fit", "select") for response in ("number", "label")
    ]:
        saved = folder / f"{verb}-{response}.json"
        with tempfile.TemporaryDirectory() as scratch:
            train = Path(scratch) / "train.csv"
            X.join(response_of(response, y)).to_csv(train, index=False, na_rep="-999")
            run(verb, train, "--target", response, "--na", "-999", "--out", scratch)
            saved.write_bytes((Path(scratch) / "model.json").read_bytes())
        saved.with_suffix(".csv").write_text(run("predict", saved, folder / "rows.csv"))


if __name__ == "__main__":
    spectra = partial(write_estimators, table=spectral_table, cases=spectral_cases)
    for part, write in (("estimators", write_estimators), ("spectra", spectra), ("commands", write_commands)):
        destination = Path(__file__).parent / f"format-{FORMAT_VERSION}" / part
        destination.mkdir(parents=True)
        write(destination)
