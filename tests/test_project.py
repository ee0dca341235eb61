"""The manual's examples run, and the package holds what it should."""

import ast
import contextvars
import linecache
import re
import runpy
import sys
import tomllib
import types
from pathlib import Path

import pytest

import perfmodel

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if BLOCK.search(page.read_text("utf-8"))],
    ids=lambda page: page.name,
)
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    path = tmp_path / f"page_{page.stem}.py"
    path.write_text("\n".join(BLOCK.findall(page.read_text("utf-8"))), "utf-8")
    module = types.ModuleType(path.stem)
    module.__file__ = str(path)
    monkeypatch.setitem(sys.modules, path.stem, module)
    linecache.checkcache()
    contextvars.copy_context().run(
        exec, compile(path.read_bytes(), str(path), "exec"), vars(module)
    )


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    text = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text("utf-8"), flags=re.DOTALL)
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", text)
    assert [each for each in targets if not (page.parent / each).exists()] == []


def test_the_table_of_calls_is_what_the_chip_data_gives():
    script = runpy.run_path(str(ROOT / "reports" / "call_tables.py"))
    assert script["PAGE"].read_text("utf-8") == script["page"](), "run: make tables"


def test_every_package_is_installed_and_none_at_the_top_level():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    folders = [
        file.parent.relative_to(ROOT)
        for top in ("perfmodel", "kernels", "hw_configs")
        for file in (ROOT / top).rglob("__init__.py")
    ]
    found = {
        ".".join(("perfmodel", *(part for part in folder.parts if part != "perfmodel")))
        for folder in folders
    }
    assert set(listed) == found


def test_every_public_name_is_in_the_reference():
    reference = (ROOT / "docs" / "reference.md").read_text("utf-8")
    for name in perfmodel.__all__:
        assert getattr(perfmodel, name).__doc__
        assert f"`{name}" in reference


def test_built_in_kernels_use_only_public_names():
    modules = {
        "perfmodel": perfmodel,
        "perfmodel.asc": perfmodel.asc,
        "perfmodel.host": perfmodel.host,
    }
    public = {name: set(module.__all__) for name, module in modules.items()}
    public["perfmodel"].add("asc")
    used = set()
    for file in (ROOT / "kernels").rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_text("utf-8"))):
            if isinstance(node, ast.ImportFrom) and str(node.module).startswith("perfmodel"):
                used |= {(node.module, each.name) for each in node.names}
            elif isinstance(node, ast.Attribute) and getattr(node.value, "id", "") == "asc":
                used.add(("perfmodel.asc", node.attr))
    assert {(module, name) for module, name in used if name not in public.get(module, ())} == set()
    # The helpers are public for the kernels' sake, so none stays that they do not need.
    assert {name for module, name in used if module == "perfmodel.host"} == public["perfmodel.host"]
    reference = (ROOT / "docs" / "reference.md").read_text("utf-8")
    assert [name for name in public["perfmodel.host"] if f"`{name}" not in reference] == []
