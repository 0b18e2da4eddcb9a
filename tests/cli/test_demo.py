import re
import shlex

from click.testing import CliRunner

from sparsemble.cli import main


def test_the_demo_learns_the_truth_and_its_next_step_runs(tmp_path):
    output = CliRunner().invoke(main, ["demo", "--out", str(tmp_path / "a b")], catch_exceptions=False).stdout
    figures = re.search(
        r"error is (\S+)\. The true model has (\S+), .*? mean (\S+)\.", " ".join(output.split())
    )
    ours, truth, mean = map(float, figures.groups())
    assert 0.9 < truth < ours < mean / 2

    predictions = CliRunner().invoke(main, shlex.split(output.splitlines()[-1])[2:]).stdout.splitlines()
    assert [line.split(",")[0] for line in predictions] == ["sample", "S61", "S62", "S63", "S64", "S65"]
