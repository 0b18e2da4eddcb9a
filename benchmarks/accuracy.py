"""Held-out error on real tables, beside four linear peers: ``python -m benchmarks.accuracy FOLDER``."""

import warnings
from pathlib import Path

import click
import pandas as pd
from sklearn.model_selection import ShuffleSplit, StratifiedShuffleSplit

from benchmarks.measuring import read_real
from sparsemble import compare
from sparsemble._methods import METHODS
from sparsemble._outcomes import read_response

TABLES = {
    "gaussian": "blood_brain cookie corn eyedata gasoline glass_vessels growth_barro_lee liver_toxicity "
    "mice_eqtl nir_soil nutrimouse octane pac_retention riboflavin topgear_price wheat_yield yeast_cellcycle",
    "binomial": "colon dhfr leukemia_golub mdrr prostate_singh sacurine sonar",
    "multinomial": "breast_tcga mayonnaise srbct_khan",
    "cox": "colon_microsatellite dlbcl_rosenwald nki70 sorlie",
    "poisson": "beetle_richness docvisits_elderly mite_abundance",
}
PEERS, OTHERS = ["ridge", "lasso", "elastic-net", "pls"], ["best-split", "blend", "extra-trees"]
N_SPLITS, MOST_ROWS = 10, 120
# Added to a log loss, or one table whose classes separate would decide everything.
LOG_LOSS_FLOOR = 0.1


def errors(path: Path, family: str) -> dict[str, float]:
    """Return each method's mean error over random splits, and our ratios to the peer that did best."""
    X, y = read_real(path)
    response = read_response(y, len(y), family=family)
    splitter = ShuffleSplit if response.stratify is None else StratifiedShuffleSplit
    cv = splitter(N_SPLITS, train_size=min(2 * len(y) // 3, MOST_ROWS), random_state=2024)
    parts = []
    # The peers see the columns as they are, and ours choose for themselves.
    for names, transforms in ([*PEERS, "extra-trees"], "none"), (["best-split", "blend"], None):
        methods = [name for name in names if METHODS[name].takes(response)]
        settings = {"family": family, "transforms": transforms, "cv": cv, "n_jobs": -1, "random_state": 0}
        parts.append(
            compare(X, y, methods=methods, **settings).table.set_index("method")["error"].drop("mean")
        )
    found, floor = pd.concat(parts), LOG_LOSS_FLOOR * (response.outcome.labels is not None)
    ratios = (found.reindex(OTHERS) + floor) / (found.reindex(PEERS).min() + floor)
    return {**found.reindex(PEERS + OTHERS), **ratios.add_suffix(" ratio")}


@click.command()
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--out", type=click.Path(path_type=Path), help="Write each table's errors to this CSV file.")
def main(folder: Path, out: Path | None) -> None:
    """Print, for each family, the median and the worst ratio, and the tables won."""
    warnings.simplefilter("ignore")
    rows = [
        {"family": family, "table": name, **errors(folder / f"{name}.csv.gz", family)}
        for family, names in TABLES.items()
        for name in names.split()
    ]
    table = pd.DataFrame(rows)
    if out is not None:
        table.to_csv(out, index=False, float_format="%.4g")
    click.echo(f"| Outcome | Tables | {' | '.join(OTHERS)} |\n|---|--:|{'--:|' * len(OTHERS)}")
    for family, own in table.groupby("family", sort=False):
        ratios = [own[f"{name} ratio"].dropna() for name in OTHERS]
        cells = [f"{r.median():.2f}, {r.max():.2f}, {(r < 1).sum()}" if len(r) else "" for r in ratios]
        click.echo(f"| {family} | {len(own)} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
