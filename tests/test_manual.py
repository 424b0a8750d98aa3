"""The manual's fleet files and commands work, and its links lead somewhere."""

import re
import shlex
from pathlib import Path

import pytest
import yaml
from django.core.management import get_commands
from django.utils.text import slugify

from apps.api.app import api
from apps.fleets.spec import FleetSpec, RoleSpec
from apps.fleets.validation import parse_file
from apps.traces.recipes import RECIPES
from tests.support.outside import calls, says, tool
from tests.support.prepared import install
from tests.support.product import Product, eventually

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


def test_the_first_fleet_works_as_it_is_told(tmp_path, outside):
    page = ROOT / "docs/first-fleet.md"
    (tmp_path / "fleet.yaml").write_text(blocks(page, "yaml")[0])

    def model(request):
        sorting = "handoff_ticket" in request.tools and not request.turn
        return (
            calls(tool("handoff_ticket", topic="billing", summary="Twice.")) if sorting else says("Sorry about that.")
        )

    outside.scripts[""] = model
    product = install(Product(tmp_path, outside.url))
    try:
        product.serve()
        for line in "".join(blocks(page, "sh")[1:]).splitlines():
            done = product.command(*shlex.split(line)[1:], cwd=tmp_path)
            assert done.returncode == 0, f"{line}: {done.stderr}"
        eventually(lambda: product.api("GET", "/fleets/inbox/why?outcome=reply")["verdict"] == "healthy")
    finally:
        product.close()


@pytest.mark.parametrize("page", [page for page in PAGES if page.name != "fleet-file.md"], ids=lambda page: page.name)
def test_each_excerpt_of_a_fleet_file_is_valid(page):
    """The reference's excerpts add up to one file, and have a test of their own."""
    file = {"fleet": "manual", "roles": {"writer": {}}}
    for excerpt in map(yaml.safe_load, blocks(page, "yaml")):
        if excerpt.keys() <= RoleSpec.model_fields.keys() - FleetSpec.model_fields.keys():
            excerpt = {"roles": {"writer": excerpt}}
        roles = (file | excerpt)["roles"]
        roles = {name: role if "observed" in role else {"prompt": "Work."} | role for name, role in roles.items()}
        parse_file(yaml.safe_dump(file | excerpt | {"roles": roles}))


@each_page
def test_commands_and_make_targets_exist(page):
    text, targets = page.read_text(), re.findall(r"^([\w-]+):", (ROOT / "Makefile").read_text(), re.MULTILINE)
    text = "\n".join([*re.findall(r"(?<!`)`([^`\n]+)`", text), *blocks(page, "sh")])
    assert set(re.findall(r"^fleetdash ([a-z]+)", text, re.MULTILINE)) <= {*get_commands(), "help"}
    assert set(re.findall(r"^make ([a-z-]+)", text, re.MULTILINE)) <= set(targets)


@each_page
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            assert anchor in map(slugify, re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)), f"{path}#{anchor}"


@pytest.mark.parametrize("recipe", RECIPES.values(), ids=RECIPES)
def test_each_recipe_for_sending_traces_is_the_one_that_is_tested(recipe):
    sending = (ROOT / "docs/opentelemetry.md").read_text().split("\n## ")[1]
    common, *sections = sending.split("\n### ")
    own = "".join(section for section in sections if section.startswith(f"{recipe.title}\n"))
    shell, code = (re.findall(rf"```{language}\n(.*?)\n```", common + own, re.DOTALL) for language in ("sh", "python"))
    tested = recipe.shell("https://fleetdash.example.com", "YOUR_TOKEN")
    assert (sorted("\n".join(shell).splitlines()), "".join(code)) == (sorted(tested.splitlines()), recipe.code)
    assert len(sections) == len(RECIPES) - 1


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in PAGES[0].read_text()] == []


def test_the_api_page_names_every_kind_of_route():
    page = (ROOT / "docs/api.md").read_text()
    words = {part for path in api.get_openapi_schema(path_prefix="")["paths"] for part in path.split("/")}
    assert [word for word in words if "{" not in word and word not in page] == []
