"""The docs agree with the source, and with each other."""

import ast
import pkgutil
import re

import pytest

from tests.support.paths import PACKAGES, ROOT

MODULES = [path for package in PACKAGES for path in package.rglob("*.py")]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md"))]
every_page = pytest.mark.parametrize(
    "page",
    [*PAGES, *sorted(ROOT.glob("tests/**/README.md"))],
    ids=lambda page: str(page.relative_to(ROOT)),
)

# The calls that take a code, and its position among their arguments.
TAKES_A_CODE = {"Reason": 0, "DoctorFinding": 1, "_keep": 2}


def prose(page):
    return re.sub(r"(?s)```.*?```", "", page.read_text())


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.+)$", prose(page))
    return {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}


def assignments(node):
    """The names and values in `a = 1` and in `a, b = 1, 2`."""
    target, value = node.targets[0], node.value
    if isinstance(target, ast.Tuple) and isinstance(value, ast.Tuple):
        return zip(target.elts, value.elts, strict=False)
    return [(target, value)]


def codes_in_the_source(only=lambda call: True):
    """Each text that is passed as a code, directly or through a variable."""
    apart = {"sandbox", "review"}  # a review's codes have their own page
    paths = [path for path in MODULES if apart.isdisjoint(path.relative_to(ROOT).parts)]
    nodes = [node for path in paths for node in ast.walk(ast.parse(path.read_text()))]
    passed = [
        part
        for node in nodes
        if isinstance(node, ast.Call) and (name := getattr(node.func, "id", "")) in TAKES_A_CODE
        if only(node)
        for argument in node.args[TAKES_A_CODE[name] :][:1]
        for part in ast.walk(argument)
    ]
    variables = {p.id for p in passed if isinstance(p, ast.Name) and p.id.isupper()} | {"code"}
    passed += [
        value
        for node in nodes
        if isinstance(node, ast.Assign)
        for target, value in assignments(node)
        if getattr(target, "id", "") in variables
    ]
    constants = [part.value for part in passed if isinstance(part, ast.Constant)]
    return {each for each in constants if each and isinstance(each, str)}


def test_every_reason_code_is_listed_once_and_no_other():
    tables = (ROOT / "docs/reasons.md").read_text().partition("\n## Codes\n")[2]
    listed = re.findall(r"(?m)^\| `([^`]+)` \|", tables)
    assert sorted(listed) == sorted(codes_in_the_source())


@every_page
def test_relative_links_and_their_anchors_resolve(page):
    def resolves(link):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        return target.exists() and (not anchor or anchor in anchors(target))

    links = re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page))
    assert [link for link in links if not resolves(link)] == []


@every_page
def test_the_paths_and_make_targets_that_a_page_names_exist(page):
    text = page.read_text()
    folders = {each.name for base in (ROOT, *PACKAGES) for each in base.iterdir() if each.is_dir()}
    folders.discard("docs")  # the presets cite other projects' docs, and ours are links
    paths = re.findall(r"`([a-z][\w/.]*(?:/|/[\w.-]+\.(?:py|yaml|json)))`", text)
    ours = [path for path in paths if path.endswith(".py") or path.partition("/")[0] in folders]
    assert [p for p in ours if not any((base / p).exists() for base in (ROOT, *PACKAGES))] == []
    targets = re.findall(r"(?m)^([a-z-]+):", (ROOT / "Makefile").read_text())
    assert set(re.findall(r"(?m)(?:^|`)make (?:-j\d )?([a-z-]+)(?:`|$|  | &)", text)) <= {*targets}


def python_names(text):
    """The dotted names in inline code, after `python -m`, and in `from eksid... import` lines."""
    names = re.findall(r"(?:`|python -m )(eksid(?:_core)?\.[a-z][\w.]*\w)", text)
    for module, members in re.findall(r"(?m)^from (eksid[\w.]*) import (.+)$", text):
        names += [f"{module}.{member}" for member in members.split(", ")]
    return {name for name in names if not name.endswith((".yaml", ".json"))}


def test_every_python_name_that_the_manual_shows_can_be_imported():
    manual = [page for page in PAGES if page.name != "CHANGELOG.md"]  # it names what is gone
    names = {name for page in manual for name in python_names(page.read_text())}
    assert {"eksid.api.Installation", "eksid.sandbox.aws.AwsError"} <= names
    for name in sorted(names):
        pkgutil.resolve_name(name)


def test_the_readme_leads_to_every_page():
    linked = re.findall(r"\]\(([^)#]+)", (ROOT / "README.md").read_text())
    assert set(PAGES) - {ROOT / name for name in ("README.md", *linked)} == set()


def test_the_pages_that_the_code_names_exist():
    files = [*MODULES, ROOT / "template.yaml", ROOT / "Makefile"]
    named = {page for path in files for page in re.findall(r"docs/[\w-]+\.md", path.read_text())}
    assert [page for page in named if not (ROOT / page).exists()] == []
