"""The manual's examples run, its links lead somewhere, and it names all that is public."""

import doctest
import importlib
import pkgutil
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

import sparsemble
from sparsemble.cli import main

ROOT = Path(__file__).parents[1]
PAGES = {path: path.read_text("utf-8") for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
# A `console` block holds commands after "$ ", and their output. A `sh` block is only a pattern.
EXAMPLE = re.compile(r"^```(python|console)\n(.*?)^```", re.DOTALL | re.MULTILINE)
FILES_WRITTEN = {"reports.md": {"report.html", "model-map.png"}}


def page_name(path):
    return path.name


@pytest.mark.parametrize("page", [path for path in PAGES if EXAMPLE.search(PAGES[path])], ids=page_name)
def test_the_examples_of_a_page_run_in_order(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for language, code in EXAMPLE.findall(PAGES[page]):
        if language == "python":
            exec(code, names)
            continue
        for command in re.findall(r"^\$ (.*)", code, re.MULTILINE):
            program, *arguments = shlex.split(command, comments=True)
            result = CliRunner().invoke(main, arguments, catch_exceptions=False)
            assert (program, result.exit_code) == ("sparsemble", 0), result.output
    if page.name in FILES_WRITTEN:
        assert {path.name for path in tmp_path.iterdir()} == FILES_WRITTEN[page.name]


def test_the_examples_in_docstrings_hold():
    modules = (module.name for module in pkgutil.walk_packages(sparsemble.__path__, "sparsemble."))
    results = [doctest.testmod(importlib.import_module(name)) for name in modules]
    assert sum(result.attempted for result in results) > 0
    assert sum(result.failed for result in results) == 0


@pytest.mark.parametrize("page", PAGES, ids=page_name)
def test_links_lead_to_files_and_headings(page):
    for file, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", PAGES[page]):
        target = (page.parent / file).resolve() if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]


def test_the_readme_leads_to_every_page():
    readme, *others = PAGES
    assert [page.name for page in others if f"(docs/{page.name})" not in PAGES[readme]] == ["index.md"]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    command = [sys.executable, "-m", "mkdocs", "build", "--strict", "--site-dir", folder]
    built = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert built.returncode == 0, built.stderr
    return {path.stem: path.read_text("utf-8") for path in folder.glob("*.html")}


def test_the_site_builds_with_every_public_name_and_flag(site):
    members = [getattr(sparsemble, name) for name in sparsemble.__all__]
    names = [name for holder in [sparsemble, *members] for name in getattr(holder, "__all__", [])]
    names.remove("__version__")
    assert [name for name in names if not re.search(rf'id="sparsemble[\w.]*\.{name}"', site["api"])] == []
    flags = {flag for command in main.commands.values() for option in command.params for flag in option.opts}
    assert [flag for flag in flags if flag[0] == "-" and flag not in site["commands"]] == []
