"""The manual names all that there is, and links to nothing that is not there."""

import inspect
import re

import pytest
from typer.main import get_command

import geo_assets
from geo_assets.cli.main import app
from geo_assets.project.settings import LayerSettings
from tests.support.manual import DOCS

PAGES = [DOCS.parent / "README.md", *sorted(DOCS.glob("*.md"))]
MANUAL = "".join(page.read_text() for page in PAGES)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", one).lower().replace(" ", "-") for one in headings}


def options(command):
    for parameter in command.params:
        yield from (name for name in parameter.opts[:1] if name.startswith("--"))
    for below in getattr(command, "commands", {}).values():
        yield from options(below)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / (path or page.name)
        assert target.exists()
        assert not anchor or anchor in anchors(target)


def test_the_api_is_the_one_that_the_commands_page_lists():
    table = (DOCS / "commands.md").read_text().partition("## Python")[2]
    cells = "".join(re.findall(r"^\| (`[^|]*)", table, re.MULTILINE))
    listed = dict(re.findall(r"`(\w+)\(?([^`)]*)\)?`", cells))
    assert sorted(listed) == sorted(geo_assets.__all__)
    for name, arguments in listed.items():
        if arguments:
            parameters = inspect.signature(getattr(geo_assets, name)).parameters
            assert re.findall(r"\w+", arguments) == list(parameters)


def test_every_option_and_setting_is_described():
    assert [one for one in options(get_command(app)) if one not in MANUAL] == []
    assert [key for key in LayerSettings.model_fields if f"`{key}`" not in MANUAL] == []
