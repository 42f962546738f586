from itertools import combinations, pairwise

import pytest

from eksid.api.access.past.inventory import PastInventory
from eksid.api.access.past.unknowns import ALWAYS
from eksid.cli.inventory.page import page
from tests.external.browser.inventories import inventory, large, way

SMALL = inventory(
    [
        way("admin", "prod", "access", "cluster-admin", "*", "other"),
        way("api", "prod", "pod-identity", "pay/api", "pay"),
        way("api", "prod", "access", "edit@pay", "pay"),
        way("devs", "dev", "access", "cluster-admin@dev-*", "dev-*"),
        way("gone", "dev", "access", "view@old", "old", dead="The role was deleted."),
        way("ops", "dev", "group", "ops"),
    ]
)


@pytest.fixture
def show(open_page):
    return lambda inventory: open_page(page(inventory))


def matrix(tab):
    return tab.evaluate(
        "[...document.querySelectorAll('tr')].map(r => [...r.cells].map(c => c.textContent))"
    )


def test_the_past_shows_its_time_and_what_is_not_known(show):
    tab = show(PastInventory(**vars(SMALL), at=SMALL.taken.replace(year=2020), unknown=[*ALWAYS]))
    assert tab.inner_text("h1").startswith("Who could get in at 2020-")
    assert all(each.text in tab.inner_text("#gaps") for each in ALWAYS)
    assert len(matrix(tab)) == 6


def test_a_cell_shows_its_access_and_opens_to_say_who_granted_it(show):
    tab = show(SMALL)
    assert matrix(tab) == [
        ["Principal", "dev", "prod"],
        ["role/admin", "", "C"],
        ["role/api", "", "EP"],
        ["role/devs", "A", ""],
        ["role/gone", "\u00d7", ""],
        ["role/ops", "R", ""],
    ]
    tab.get_by_role("button", name="E P", exact=True).press("Enter")
    details = tab.inner_text("#details")
    for part in ("pod-identity pay/api", "access edit@pay", "payments-team", "user/alice"):
        assert part in details


def test_a_cell_shows_every_kind_that_it_holds_in_any_mix(show):
    gives = {
        "C": ("access", "cluster-admin", "*"),
        "A": ("access", "admin@pay", "pay"),
        "E": ("access", "edit@pay", "pay"),
        "O": ("access", "secret-reader@pay", "pay"),
        "V": ("access", "view", "*"),
        "R": ("group", "ops"),
        "P": ("pod-identity", "pay/api", "pay"),
        "I": ("irsa", "pay/job", "pay"),
        "\u00d7": ("pod-identity", "pay/old", "pay", "eksid", "The trust policy refuses it."),
    }
    mixes = ["".join(mix) for size in (2, len(gives)) for mix in combinations(gives, size)]
    ways = [way(f"r{n:02}", "prod", *gives[c]) for n, mix in enumerate(mixes) for c in mix[::-1]]
    tab = show(inventory(ways))
    assert [row[1] for row in matrix(tab)[1:]] == mixes
    boxes = [mark.bounding_box() for mark in tab.locator("tr:last-child .mark").all()]
    assert all(left["x"] + left["width"] <= right["x"] for left, right in pairwise(boxes))


def test_only_the_kind_that_eksid_does_not_manage_is_hollow(show):
    ours = way("api", "prod", "access", "edit@pay", "pay")
    tab = show(inventory([ours, way("api", "prod", "pod-identity", "pay/api", "pay", "other")]))
    assert tab.locator("td .others").all_inner_texts() == ["P"]


@pytest.mark.parametrize(
    ("field", "value", "roles"),
    [
        ("principal", "API", ["api"]),
        ("principal", "nobody", []),
        ("cluster", "prod", ["admin", "api"]),
        ("namespace", "dev-a", ["admin", "devs", "ops"]),
        ("show", "cluster-admin", ["admin"]),
        ("show", "others", ["admin"]),
        ("show", "dead", ["gone"]),
    ],
)
def test_a_filter_leaves_the_principals_that_match(show, field, value, roles):
    tab = show(SMALL)
    (tab.select_option if field == "show" else tab.fill)(f"#{field}", value)
    assert [row[0] for row in matrix(tab)[1:]] == [f"role/{role}" for role in roles]


def test_markup_in_a_name_stays_text(show):
    name = "</script><!--<b id=made>$data"
    tab = show(inventory([way(f"{name}/x", "prod", "group", name)], failures=[name]))
    tab.click("td button")
    assert tab.locator("#made").count() == 0
    assert all(name in tab.inner_text(part) for part in ("#details", "#gaps", "tbody th"))


def test_a_large_fleet_keeps_its_headings_and_gaps_in_view(show):
    tab = show(large())
    assert tab.inner_text("#summary") == "200 principals, 50 clusters"
    tab.locator("td").last.scroll_into_view_if_needed()
    frame = tab.locator("main").bounding_box()
    assert tab.locator("thead th").last.bounding_box()["y"] == pytest.approx(frame["y"], abs=1)
    assert tab.locator("tbody th").last.bounding_box()["x"] == pytest.approx(frame["x"], abs=1)
    assert tab.locator("td.unread").count() == 200
    assert "Could not read" in tab.inner_text("#gaps")
    assert "aws-auth is also in force" in tab.inner_text("#gaps")
