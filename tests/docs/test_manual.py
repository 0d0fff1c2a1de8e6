import re
import runpy
import shlex
import shutil
from pathlib import Path

import neurosweep

ROOT = Path(__file__).parents[2]


def test_the_tutorial_leads_to_a_promoted_model(trained, cli, tmp_path):
    shutil.copytree(trained.root / "data/raw", tmp_path / "scans")
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/tutorial.md").read_text(), re.DOTALL)
    for line in "".join(blocks).splitlines():
        shown = cli(*shlex.split(line)[1:], cwd=tmp_path).stdout
    assert shown.count(".png") == 75
    assert neurosweep.load_model(tmp_path / "study").card.name.startswith("linear baseline")


def test_the_settings_reference_is_the_schema_s():
    assert runpy.run_path(ROOT / "docs/make_settings.py")["page"]() == (ROOT / "docs/settings.md").read_text()


def test_the_readme_lists_every_page_and_no_link_is_broken():
    pages = sorted(ROOT.glob("docs/*.md"))
    assert all(f"(docs/{page.name})" in (ROOT / "README.md").read_text() for page in pages)
    for page in [*pages, ROOT / "README.md"]:
        for file, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text()):
            target = page.parent / file if file else page
            assert target.exists(), (page, file)
            if anchor:
                titles = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
                assert anchor in [re.sub(r"[^\w -]", "", t).lower().replace(" ", "-") for t in titles], (page, anchor)
