"""test_toy_kind.py runs this against a copy of the package that has the toy kind."""

from eksid_core.kinds.toy import BADGES


def test_a_badge_is_planned_applied_explained_and_removed(fleet):
    fleet.role("api")
    fleet.cluster("prod", badge="api")
    fleet.settle()
    settings = [{"clusters": "prod", "enableAccessEntries": True}]

    assert "pin a gold badge on api" in fleet.run("plan", fleet.file(clusterSettings=settings)).out
    assert not BADGES.exists()

    fleet.apply(clusterSettings=settings)
    assert [badge.name for badge in BADGES.iterdir()] == ["api"]
    assert fleet.row(kind="badge", subject="api")["state"] == "active"

    assert "The badge is eksid's: gold." in fleet.run("explain", "api", "--json").out

    assert "delete badge api" in fleet.run("files", "delete", "platform", "--yes").out
    fleet.settle()
    assert list(BADGES.iterdir()) == []
    assert fleet.rows(kind="badge") == []
