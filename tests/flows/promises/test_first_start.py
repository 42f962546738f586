"""Workers that start together on a new stack do not take its table for an emptied one."""

import pytest

from eksid.api.choices import DEFAULT_STACK
from eksid.api.connection import connect


@pytest.mark.parametrize("same_process", [True, False])
def test_another_worker_names_the_installation_after_the_first_read(
    fleet, monkeypatch, same_process
):
    stack = connect(DEFAULT_STACK).stack
    identity, read = stack.store.identity, type(stack.store.identity.items).items
    other = identity if same_process else connect(DEFAULT_STACK).stack.store.identity
    overtaken = []

    def read_and_be_overtaken(partition, *bounds, **options):
        found = list(read(partition, *bounds, **options))
        if partition is identity.items and not overtaken:
            overtaken.append(found)
            assert other.establish(stack.queue) == ""
        return found

    monkeypatch.setattr(type(identity.items), "items", read_and_be_overtaken)
    assert (identity.establish(stack.queue), overtaken) == ("", [[]])
    assert identity.installation() == other.installation()

    fleet.cluster("prod")
    fleet.role("api", clusters="all", access="view")
    fleet.allow_everything()
    assert fleet.entries("prod") == {"api": {"View"}}
