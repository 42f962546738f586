import subprocess
from itertools import pairwise

import pytest

from eksid.api.access.review.findings import GAP
from eksid.cli.review.page import page
from tests.external.browser.reviews import finding, large, path, review
from tests.support.fleet import arn, mapping

PATHS = (
    path("edit@pay", "pay/api", "api", "ledger"),
    path("edit@pay", "pay/job", "job"),
    path("ops", "kube-system/dns", "dns", clusters=["dev"], certain=False),
)
SMALL = review(
    [
        finding("admin", "high", ["root"], ["dev", "prod"]),
        finding("path", "medium", ["devs"], ["dev", "prod"], paths=PATHS),
        finding("unused", "low", [f"old-{n:02}" for n in range(40)], evidence=("Never used.",)),
        finding("aws-auth", "info", clusters=["dev"]),
    ],
    unread=["edge"],
)


@pytest.fixture
def show(open_page):
    return lambda review: open_page(page(review))


def codes(tab):
    return tab.locator("#findings code").all_inner_texts()


def printed(tab):
    """The text of the page as a PDF, with its line breaks taken out."""
    command = ["pdftotext", "-raw", "-", "-"]
    text = subprocess.run(command, input=tab.pdf(), capture_output=True, check=True).stdout
    return " ".join(text.decode().split())


def test_the_command_draws_a_path_and_says_what_was_asked(fleet, open_page):
    fleet.cluster("prod")
    fleet.role("devs")
    fleet.role("api")
    devs, api = mapping("devs", access=["edit@pay"]), mapping("api", podIdentity=["pay/api"])
    fleet.store(mappings=[devs, api])
    tab = open_page(fleet.run("review", "--cluster", "prod", "--html").out)
    byline = "eksid review --unused-days 90 --cluster prod, at 20"
    assert tab.inner_text("#taken").startswith(byline)
    names = tab.locator(".box b").all_inner_texts()
    assert names == ["role/devs", "edit@pay", "pay/api", "role/api"]


def test_findings_are_counted_and_show_their_arns_evidence_and_fix(show):
    tab = show(SMALL)
    counts = tab.locator("#severities label").all_inner_texts()
    assert counts == ["2 high", "1 medium", "1 low", "1 info"]
    assert codes(tab) == [GAP, "admin", "path", "unused", "aws-auth"]
    for part in ("Summary of unused", arn("old-00"), "prod", "Never used.", "Fix of unused"):
        assert part in tab.inner_text(".finding.low")


def test_filters_leave_the_findings_that_match_and_never_hide_a_gap(show):
    tab = show(SMALL)
    for field, value, left in [
        ("words", "ROLE/ledger", ["path"]),
        ("words", "never old-39", ["unused"]),
        ("words", "nobody", []),
        ("cluster", "dev", ["admin", "path", "aws-auth"]),
        ("code", "admin", ["admin"]),
    ]:
        choose = tab.select_option if field == "code" else tab.fill
        choose(f"#{field}", value)
        assert codes(tab) == left
        assert tab.inner_text("#summary") == f"{len(left)} of 5 findings"
        assert tab.get_by_text("eu-west-1/edge: ListAccessEntries").first.is_visible()
        choose(f"#{field}", "")
    assert "2 of 3 clusters read" in tab.inner_text("header")


def test_a_search_brings_what_it_found_out_of_the_fold(show):
    tab = show(SMALL)
    assert "old-39" not in tab.inner_text("main")
    tab.fill("#words", "old-39")
    assert arn("old-39") in tab.inner_text("#findings")


def test_a_clean_review_says_so(show):
    tab = show(review([]))
    assert tab.inner_text("main").strip() == "No findings."
    assert tab.locator("#gaps").is_hidden()


def test_the_keyboard_filters_and_unfolds(show):
    tab = show(SMALL)
    # Past the gaps, turn off high and medium; then past the other filters, to the fold.
    for key in ["Tab", "Tab", "Space", "Tab", "Space", *["Tab"] * 7, "Enter"]:
        tab.keyboard.press(key)
    assert codes(tab) == ["unused", "aws-auth"]
    tab.get_by_text(arn("old-39")).wait_for()


def test_paths_are_drawn_from_left_to_right_and_share_their_beginnings(show):
    tab = show(SMALL)
    boxes = {box.locator("b").inner_text(): box for box in tab.locator(".box").all()}
    assert tab.locator(".box").count() == len(boxes) == 10
    chain = ["role/devs", "edit@pay", "pay/api", "role/api", "role/ledger"]
    for left, right in pairwise(boxes[name].bounding_box() for name in chain):
        assert left["x"] + left["width"] < right["x"]
        assert left["y"] == right["y"]
    style = "box => getComputedStyle(box).borderStyle"
    dashed = [name for name, box in boxes.items() if box.evaluate(style) == "dashed"]
    assert dashed == ["kube-system/dns", "role/dns"]
    assert "uncertain" in boxes["kube-system/dns"].inner_text()
    assert "dev" in boxes["ops"].inner_text()


def test_a_long_path_and_long_names_stay_within_the_page(show):
    long = path("edit@pay", "pay/" + "a" * 253, *(f"hop-{n}" for n in range(6)))
    paths = [finding("path", "high", ["r" * 500], paths=each) for each in ((long,), PATHS)]
    tab = show(review(paths))
    tab.set_viewport_size({"width": 700, "height": 900})
    assert tab.evaluate("document.documentElement.scrollWidth") <= 700
    assert tab.get_by_text("role/hop-5").is_visible()


def test_markup_and_direction_controls_stay_text(show):
    name = "</script><!--<b id=made>$data\u202e"
    texts = {"summary": name, "evidence": (name,), "fix": name}
    paths = (path(name, name, name, clusters=[name]),)
    hostile = finding(name, "low", [name], [name], paths=paths, **texts)
    tab = show(review([hostile], unread=[name]))
    assert tab.locator("#made").count() == 0
    assert "\u202e" not in tab.content()
    for part in ("h2", "code", ".arns", ".clusters", ".access", ".role", ".lines", ".fix"):
        assert name[:-1] + "\\u202e" in tab.inner_text(f".finding.low {part}")
    assert name[:-1] + "\\u202e" in tab.inner_text("#gaps")


def test_print_unfolds_everything_and_leaves_the_screen_as_it_was(show):
    roles = [f"old-{n:02}" for n in range(40)]
    paths = tuple(path("edit@pay", f"pay/app-{n:02}", "api") for n in range(20))
    findings = [finding(f"code-{n:02}", "low") for n in range(15)]
    tab = show(review([*findings, finding("last", "info", roles, paths=paths)], unread=["edge"]))
    before = tab.inner_text("body")
    text = printed(tab)
    for part in (*map(arn, roles), "pay/app-19", "Fix of code-14", "incomplete", "edge (not read)"):
        assert part in text
    assert "filter" not in text
    assert tab.inner_text("body") == before


def test_print_says_when_a_filter_is_on(show):
    tab = show(SMALL)
    tab.uncheck("#high")
    tab.fill("#cluster", "dev")
    text = printed(tab)
    assert 'leaves 2 of 5 findings: severity medium or low or info; cluster "dev"' in text
    assert "This review is incomplete" in text
    assert "Summary of admin" not in text


def test_a_large_review_starts_folded_and_can_be_searched(show):
    tab = show(large())
    assert tab.inner_text("#summary") == "1003 findings"
    assert "99 of 100 clusters read" in tab.inner_text("header")
    assert tab.locator("main *").count() < 10_000
    assert tab.locator(".who").nth(500).inner_text() == "role/apps/payments/service-498"
    tab.locator(".finding > summary").last.click()
    tab.get_by_text("995 more principals").wait_for()
    assert tab.locator("search").bounding_box()["y"] == 0
    tab.fill("#words", "service-777")
    assert codes(tab) == ["everything", "path", "path", "path", "path", "unused"]
    assert "role/apps/identity/service-777" in tab.locator(".tree").first.inner_text()
    tab.get_by_text("995 more paths").click()
    tab.get_by_text("role/apps/search/service-999").wait_for()
