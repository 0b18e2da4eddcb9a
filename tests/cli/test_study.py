import pandas as pd
import pytest
from click.testing import CliRunner

from sparsemble.cli import main
from sparsemble.datasets import make_split_regression


def study(folder, *arguments):
    return CliRunner().invoke(main, ["study", *map(str, arguments), "--out", str(folder)])


def test_a_study_adds_replicates_and_methods_to_those_it_kept(tmp_path):
    def run(method, replicates, *flags):
        result = study(tmp_path, "box-plots", "--method", method, "--replicates", replicates, *flags)
        assert result.exit_code == 0, result.output
        return result.stdout, pd.read_csv(tmp_path / "box-plots-replicates.csv")

    _, first = run("ridge", 2)
    output, more = run("ridge", 3)
    assert "3 fits, of which 2 are done" in output
    pd.testing.assert_frame_equal(more[:2], first)
    _, both = run("pls", 3)
    assert both["method"].value_counts().to_dict() == {"ridge": 3, "pls": 3}
    output, again = run("pls", 3, "--fresh")
    assert "of which 0 are done" in output
    pd.testing.assert_frame_equal(again, both)

    cells = pd.read_csv(tmp_path / "box-plots.csv", index_col=["method", "measure"])
    assert cells.loc[("ridge", "error"), "ours"] == pytest.approx(more["error"].mean())
    assert "Not yet run: best-split-gradient" in (tmp_path / "box-plots.md").read_text(encoding="utf-8")
    assert (tmp_path / "box-plots.png").read_bytes().startswith(b"\x89PNG")


def test_the_gene_study_reads_its_file_and_lists_the_shared_genes(tmp_path):
    X, y, _ = make_split_regression(45, 80, active_share=0.5, random_state=0)
    pd.DataFrame({"trim32": 100 * y}).join(pd.DataFrame(X).add_prefix("g")).to_csv(
        tmp_path / "eye.csv", index=False
    )
    result = study(
        tmp_path, "genes", tmp_path / "eye.csv", "--method", "best-split-marginal", "--replicates", 2
    )
    assert result.exit_code == 0, result.output
    assert max(map(len, result.stdout.partition("Wrote")[0].splitlines())) <= 80
    errors = pd.read_csv(tmp_path / "genes.csv", index_col="measure")
    assert 0.1 < errors.loc["error", "ours"] < 1
    assert errors["published"].tolist() == [0.45, 0.60, 0.08, 0.10]
    places = pd.read_csv(tmp_path / "genes-sets.csv").groupby("method")["n_models"].sum()
    assert places["best-split-marginal"] in (5 * 9, 5 * 12, 5 * 15)


@pytest.mark.parametrize(
    ("arguments", "remedy"),
    [
        (["genes"], "Give its path"),
        (["ranks", "--target", "y"], "simulates its data"),
        (["ranks", "--method", "laso"], "Did you mean 'lasso'"),
        (["ranks", "--replicates", "0"], "range"),
    ],
)
def test_mistakes_are_refused_before_anything_is_written(tmp_path, arguments, remedy):
    result = study(tmp_path / "run", *arguments)
    assert result.exit_code == 2
    assert remedy in result.stderr
    assert not (tmp_path / "run").exists()


def test_a_plot_that_fails_loses_no_table_and_leaves_no_earlier_plot(tmp_path, monkeypatch):
    arguments = ["box-plots", "--method", "ridge", "--replicates"]
    assert study(tmp_path, *arguments, 2, "--target", "y").exit_code == 2
    assert study(tmp_path, *arguments, 2).exit_code == 0
    monkeypatch.setattr("sparsemble.studies._talks.box_plots_png", lambda *_, **__: 1 / 0)
    assert study(tmp_path, *arguments, 3).exit_code == 1
    assert len(pd.read_csv(tmp_path / "box-plots-replicates.csv")) == 3
    assert {path.suffix for path in tmp_path.iterdir()} == {".csv", ".sqlite"}
