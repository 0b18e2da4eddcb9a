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
