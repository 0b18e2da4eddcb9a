import numpy as np
import pandas as pd
import pytest

from sparsemble.exceptions import DataError
from sparsemble.studies._ledger import collect, open_ledger, planned, run
from sparsemble.studies._study import Study, grid
from sparsemble.studies._talks import GenesStudy, ModelsStudy, RanksStudy, SelectionStudy


class Toy(Study):
    def __init__(self, fails_after=None):
        self.settings, self.methods = grid(size=[1, 2]), {"a": 1.0, "b": np.nan}
        self.fails_after, self.n_fits = fails_after, 0

    def measure(self, method, setting, data_seed, fit_seed):
        if self.n_fits == self.fails_after:
            raise KeyboardInterrupt
        self.n_fits += 1
        return {"data": data_seed, "value": method * setting["size"]}

    def tables(self, results):
        return []


def resume(study, path, methods=("a", "b"), seed=0):
    with open_ledger(path, f"toy {seed}") as ledger:
        kept = ledger.read()
        run(study, [key for key in planned(study, methods, 3) if key not in kept], ledger, seed)
        return collect(study, ledger, 3)


def made_up_results(study, **figures):
    """Two replicates of everything, with each figure a function of the row."""
    frame = pd.DataFrame(
        setting | {"method": method, "replicate": replicate}
        for replicate in (1, 2)
        for setting in study.settings
        for method in study.methods
    )
    return frame.assign(**figures)


def cells(table):
    return table.entries.set_index([*table.keys, "measure"])


def test_an_interrupted_study_resumes_with_nothing_lost_or_changed(tmp_path):
    with pytest.raises(KeyboardInterrupt):
        resume(Toy(fails_after=5), tmp_path / "cut")
    study = Toy()
    pd.testing.assert_frame_equal(resume(study, tmp_path / "cut"), resume(Toy(), tmp_path / "whole"))
    assert study.n_fits == 12 - 5


def test_methods_meet_the_same_data_in_separate_runs_and_seeds_do_not_mix(tmp_path):
    assert set(resume(Toy(), tmp_path / "kept", ["b"])["method"]) == {"b"}
    data = resume(Toy(), tmp_path / "kept", ["a"]).pivot(index=["size", "replicate"], columns="method")[
        "data"
    ]
    assert (data["a"] == data["b"]).all()
    assert data["a"].is_unique
    assert not set(resume(Toy(), tmp_path / "kept", seed=1)["data"]) & set(data["a"])


def test_a_foreign_file_is_left_alone(tmp_path):
    (tmp_path / "notes").write_text("not a database")
    with pytest.raises(DataError, match="Move it"):
        resume(Toy(), tmp_path / "notes")
    assert (tmp_path / "notes").read_text() == "not a database"


def test_cells_hold_the_mean_its_standard_error_and_the_talks_figure():
    study = ModelsStudy()
    figures = dict.fromkeys(["model_error", "correlation", "recall", "precision"], np.nan)
    (table,) = study.tables(made_up_results(study, error=lambda row: row["G"] + row["replicate"], **figures))
    text = table.text()
    assert text.loc[("0.4", "5", "best-split-marginal"), "error"] == "6.50±0.50 [1.15]"
    assert text.loc[("0.1", "2", "best-split-gradient"), "recall"] == "[0.56]"
    assert "| 0.2 | 1 | best-split | 2.50±0.50 |  |  |  |  |\n" in table.markdown()


def test_each_search_is_ranked_in_the_talks_place():
    study = RanksStudy()
    assert len(study.settings) == 108
    errors = {"ridge": 0, "best-split": 1, "lasso": 2, "best-split-marginal": 3, "best-split-gradient": 99}
    error = made_up_results(study)["method"].map(errors).fillna(50)
    as_published, contest = map(
        cells, study.tables(made_up_results(study, error=error, recall=error, precision=1))
    )
    ranks = as_published.loc["all"]["ours"].unstack()
    assert ranks.loc[list(errors), "error"].tolist() == [1, 1, 1, 2, 13]
    assert ranks.loc[["best-split-gradient", "lasso"], "recall"].tolist() == [1, 11]
    assert np.isnan(ranks.loc["random-forest", "recall"])
    assert as_published.loc[("150", "lasso", "error"), "published"] == 6.50
    assert as_published["published"].count() == 3 * (14 + 12 + 12)
    ranks = contest["ours"].unstack().loc[["best-split", "lasso"]]
    assert ranks["rank_in_talks_field"].tolist() == [1, 2]
    assert ranks["rank_of_all"].tolist() == [2, 3]


@pytest.mark.parametrize("name", ["selection-complete", "selection-gaps", "selection-wide"])
def test_every_published_selection_cell_finds_its_row(name):
    study = SelectionStudy(name)
    (table,) = study.tables(made_up_results(study, found=8, missed=0, false=1))
    published = table.entries.pivot(index=table.keys, columns="measure", values="published")
    assert published.isna().any(axis=1).tolist() == [key[-1] == "conditioned" for key in published.index]
    np.testing.assert_allclose((published["found"] + published["missed"]).dropna(), 8)


def test_a_full_selector_sees_the_data_without_its_gaps():
    gaps, complete = SelectionStudy("selection-gaps"), SelectionStudy("selection-complete")
    figures = gaps.measure(gaps.methods["full-stepwise"], gaps.settings[0], 1, 2)
    assert figures == complete.measure(complete.methods["full-stepwise"], complete.settings[0], 1, 2)
    assert (figures["found"], figures["missed"]) == (8, 0)
    assert 10 < figures["false"] < 45


def test_the_models_study_fits_as_many_models_as_it_says():
    study = ModelsStudy()
    one, five = (study.measure(study.methods["best-split-marginal"], study.settings[k], 1, 2) for k in (0, 4))
    assert np.isnan([one["model_error"], one["correlation"]]).all()
    assert 1 < five["error"] < five["model_error"] < 4
    assert 0.5 < five["correlation"] < 1
    assert five["recall"] > one["recall"]


def test_results_on_other_data_are_kept_apart_and_unfit_data_is_refused(rng):
    X, y = pd.DataFrame(rng.normal(size=(40, 5))), pd.Series(rng.normal(size=40))
    assert (
        GenesStudy(X, y).data_digest == GenesStudy(X.copy(), y).data_digest != GenesStudy(-X, y).data_digest
    )
    with pytest.raises(DataError, match="more than 30 rows"):
        GenesStudy(X[:30], y[:30])
