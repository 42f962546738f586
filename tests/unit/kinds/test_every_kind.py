"""What a new kind must have, or some command would leave it out in silence."""

import pytest

from eksid.api.mappings.syntax.file import ClusterSettingSpec, MappingSpec
from eksid_core.kinds import KINDS, RULES
from eksid_core.kinds.driver import Driver
from eksid_core.model.asks import ASKS

NO_ORPHANS = {
    "node-policy": "an attachment has no tag, so only the table says that it is eksid's",
    "rbac": "its objects give nothing without an entry's group, and the entry is found",
}
TAGGED = {
    kind.rules.name: kind.driver
    for kind in KINDS
    if kind.rules.takes_tags and not kind.rules.permanent
}


@pytest.mark.parametrize("name", sorted(TAGGED.keys() - NO_ORPHANS.keys()))
def test_a_kind_says_where_its_orphans_could_be(name):
    driver = TAGGED[name]
    assert (driver.listing, driver.unlisted) != (Driver.listing, Driver.unlisted), (
        "Give the driver `listing`, or `unlisted` if AWS cannot list this kind."
    )


@pytest.mark.parametrize("section", [MappingSpec, ClusterSettingSpec])
def test_every_field_of_asks_can_be_stored_and_has_a_kind_that_serves_it(section):
    kinds = [mark.kind for mark in section.ask_fields().values()]

    assert len(kinds) == len(set(kinds))
    assert set(kinds) <= ASKS.members.keys()
    assert [kind for kind in kinds if not RULES.kind_serving(kind)] == []
