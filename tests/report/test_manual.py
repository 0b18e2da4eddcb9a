import re
from pathlib import Path

from sparsemble import report

MANUAL = (Path(__file__).parents[2] / "docs" / "reports.md").read_text("utf-8")


def test_the_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec("\n".join(re.findall(r"```python\n(.*?)```", MANUAL, re.DOTALL)), {})
    assert {path.name for path in tmp_path.iterdir()} == {"report.html", "model-map.png"}


def test_every_public_name_is_described():
    assert [name for name in report.__all__ if name not in MANUAL] == []
