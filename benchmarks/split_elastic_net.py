"""CPU time of SplitElasticNetCV against LassoCV at 50 x 500: python benchmarks/split_elastic_net.py."""

import time
import warnings

from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LassoCV
from threadpoolctl import threadpool_limits

from sparsemble import SplitElasticNetCV
from sparsemble.datasets import make_split_regression

N_TABLES = 20


def seconds_per_fit(estimator, tables):
    """Return the mean CPU time of a fit, after one that loads the compiled code."""
    estimator.fit(*tables[0])
    start = time.process_time()
    for X, y in tables:
        estimator.fit(X, y)
    return (time.process_time() - start) / len(tables)


if __name__ == "__main__":
    warnings.simplefilter("ignore", ConvergenceWarning)
    tables = [make_split_regression(active_share=0.4, snr=5, random_state=k)[:2] for k in range(N_TABLES)]
    with threadpool_limits(1):
        ours, lasso = (
            seconds_per_fit(model, tables) for model in (SplitElasticNetCV(random_state=0), LassoCV())
        )
    print(f"SplitElasticNetCV {ours:.2f} s, LassoCV {lasso:.2f} s, ratio {ours / lasso:.1f}")
