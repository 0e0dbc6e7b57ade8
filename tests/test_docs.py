"""The Python examples of the manual run, and print what their comments say."""

import re
from pathlib import Path

import pytest

import rodfem as rf

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
EXAMPLES = {
    f"{page.name} {i}": code
    for page in PAGES
    for i, code in enumerate(re.findall(r"```python\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL))
}


@pytest.mark.parametrize("name", EXAMPLES)
def test_example(name, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(EXAMPLES[name], {})
    promised = re.findall(r"^print\(.*  # (.*)$", EXAMPLES[name], re.MULTILINE)
    assert promised
    assert capsys.readouterr().out.splitlines() == promised


def test_the_reference_has_every_public_name():
    text = (ROOT / "docs" / "reference.md").read_text(encoding="utf-8")
    assert [name for name in rf.__all__ if f"`{name}`" not in text] == []


def test_the_gallery_has_every_demo_and_each_is_short():
    text = (ROOT / "docs" / "demos.md").read_text(encoding="utf-8")
    for demo in ROOT.glob("demos/*.py"):
        assert demo.name in text and len(demo.read_text(encoding="utf-8").splitlines()) < 40, demo


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\(([^)#:]*)#?([^):]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings], (name, anchor)
