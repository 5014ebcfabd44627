"""The manual's commands and links. tests/packaging also runs those of the install page."""

import re
import shlex

import pytest

from tests.infra.checks import parsed_by_cli
from tests.support.monitoring import INFRA

ROOT = INFRA.parent
README, PAGES = ROOT / "README.md", sorted(ROOT.glob("docs/*.md"))
TASKS = "install extract contracts serve review deploy monitor schemas settings benchmarks"


def commands_in(page):
    for block in re.findall(r"(?s)```sh\n(.*?)```", page.read_text()):
        lines = block.replace("\\\n", "")
        # To kubectl, goodform is a namespace.
        yield from re.findall(r"(?m)^(?!kubectl)(?:.*? )?goodform (\w.*)", lines)


@pytest.mark.parametrize(
    "command", [command for p in (README, *PAGES) for command in commands_in(p)]
)
def test_each_command_is_one_that_the_parser_takes(command):
    # A synopsis is taken with all its options, and the first of each choice of values.
    plain = re.sub(r"[\[\]()]| \||\|\w+", "", command)
    parsed_by_cli(arguments := shlex.split(plain, comments=True))
    with pytest.raises(Exception, match="No such option: --stray"):
        parsed_by_cli([*arguments, "--stray"])


@pytest.mark.parametrize("page", [README, *PAGES], ids=lambda page: page.name)
def test_each_link_leads_to_a_file_and_its_heading(page):
    for name, anchor in re.findall(r"\]\((?!http)([\w./-]*)(?:#([\w-]+))?\)", page.read_text()):
        target = page.parent / (name or page.name)
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"(?m)^#+ (.+)", target.read_text().lower())
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]


def test_the_readme_lists_every_page():
    listed = set(re.findall(r"\(docs/(\w+)\.md\)", README.read_text()))
    assert listed == {page.stem for page in PAGES}
    assert listed >= {*TASKS.split(), "architecture", "contributing"}
