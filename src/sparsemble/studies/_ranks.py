"""All the methods over the talk's 108 simulated settings, and the one setting that it plots."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from sparsemble.report._box_plots import box_plots_png
from sparsemble.studies._prediction import DEFAULT, all_methods, searches, simulate, small_ensembles
from sparsemble.studies._study import Figures, Setting, Study, grid
from sparsemble.studies._tables import StudyTable, beside_published, means, ours_alone

_MEASURES = ["error", "recall", "precision"]
_PLOTTED = {"p": 500, "scenario": 2, "rho": 0.5, "zeta": 0.4, "snr": 5}
_NOT_IN_TALK = ["ridge", "pls"]
# These use nearly every variable, so their recall and precision are not ranked.
_DENSE = ["random-glm", "random-forest", *_NOT_IN_TALK]
_AS_RUN_IN_TALK = "best-split-marginal"


class BoxPlotsStudy(Study):
    """The setting of the talk's box plots."""

    name = "box-plots"

    def __init__(self) -> None:
        self.settings, self.methods = [_PLOTTED], all_methods() | small_ensembles()

    def measure(self, method: Any, setting: Setting, data_seed: int, fit_seed: int) -> Figures:
        return simulate(method, setting, data_seed, fit_seed)

    def tables(self, results: pd.DataFrame) -> list[StudyTable]:
        title = "Scenario 2, p = 500, rho = 0.5, zeta = 0.4, SNR = 5"
        return [ours_alone(self.name, title, ["method"], means(results, ["method"], _MEASURES))]

    def extras(self, results: pd.DataFrame) -> dict[str, pd.DataFrame | bytes]:
        plotted = results[results[list(_PLOTTED)].eq(pd.Series(_PLOTTED)).all(axis="columns")]
        labels = {"error": "Error / noise variance", "recall": "Recall", "precision": "Precision"}
        return {f"{self.name}.png": box_plots_png(plotted, labels, highlighted=DEFAULT)}


class RanksStudy(BoxPlotsStudy):
    """Methods are ranked within each setting by their mean over its replicates."""

    name = "ranks"
    default_replicates = 3

    def __init__(self) -> None:
        super().__init__()
        self.settings = grid(
            p=[500, 150], scenario=[1, 2], rho=[0.2, 0.5, 0.8], zeta=[0.1, 0.2, 0.4], snr=[1, 3, 5]
        )

    def tables(self, results: pd.DataFrame) -> list[StudyTable]:
        methods = results["method"].unique().tolist()
        by_setting = results.groupby([*_PLOTTED, "method"], sort=False)[_MEASURES].mean()
        by_setting.loc[by_setting.index.isin(_DENSE, "method"), ["recall", "precision"]] = float("nan")
        rivals = [name for name in methods if name not in [*searches(), *_NOT_IN_TALK]]

        # The talk ranks one search among its rivals. Each further method takes that search's place.
        fields = {name: [*rivals, _AS_RUN_IN_TALK if name in rivals else name] for name in methods}
        ranks = pd.concat(
            _ranks(by_setting, fields[name]).xs(name, level="method", drop_level=False) for name in methods
        ).reset_index()
        by_width = pd.concat([ranks.sort_values("p", ascending=False, kind="stable"), ranks.assign(p="all")])
        cells = means(by_width, ["p", "method"], _MEASURES)

        contest = pd.DataFrame(
            {
                "error": by_setting["error"],
                "rank_in_talks_field": _ranks(by_setting, [*rivals, DEFAULT])["error"],
                "rank_of_all": _ranks(by_setting, methods)["error"],
            }
        )
        order = contest["rank_of_all"].groupby("method").transform("mean").argsort(kind="stable")
        contest_cells = means(contest.iloc[order].reset_index(), ["method"], contest.columns)
        return [
            beside_published(self.name, "Average ranks, as in the talk", ["p", "method"], cells),
            ours_alone(
                "ranks-default", "Prediction error, with our default in the field", ["method"], contest_cells
            ),
        ]


def _ranks(by_setting: pd.DataFrame, field: Sequence[str]) -> pd.DataFrame:
    """Rank the methods of a field in each setting: least error first, and most recall or precision."""
    badness = by_setting[by_setting.index.isin(field, "method")] * [1, -1, -1]
    return badness.groupby(list(_PLOTTED)).rank()
