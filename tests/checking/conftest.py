import numpy as np
import pandas as pd
import pytest

from sparsemble.checking import check_table


@pytest.fixture
def X(rng):
    return pd.DataFrame(rng.normal(size=(60, 20))).add_prefix("x")


@pytest.fixture
def y(X, rng):
    return (2 * X["x0"] - 1.5 * X["x1"] + X["x2"] + 0.5 * rng.normal(size=60)).rename("outcome")


@pytest.fixture
def only():
    """Give the one finding of a table, which must come from the named rule."""

    def only(rule, *arguments, **keywords):
        findings = check_table(*arguments, **keywords)
        assert [finding.rule for finding in findings] == [rule]
        return findings[0]

    return only


@pytest.fixture
def spectra(rng):
    """Give the spectra of mixtures, with a band for each of their parts."""

    def spectra(amounts, noise=1e-3, width=0.15):
        centres = np.linspace(0.2, 0.8, amounts.shape[1])[:, np.newaxis]
        values = amounts @ np.exp(-(((np.linspace(0, 1, 80) - centres) / width) ** 2))
        values += noise * rng.normal(size=values.shape)
        return pd.DataFrame(values, columns=[f"nm{900 + 2 * j}" for j in range(80)])

    return spectra
