import pytest


@pytest.fixture
def become(fleet, monkeypatch):
    """From here on, the CLI has one of the stack's managed policies and no other right."""

    def take_on(policy):
        sandbox = fleet.sandbox
        for name, value in sandbox.credentials(sandbox.outputs[f"{policy}PolicyArn"]).items():
            monkeypatch.setenv(name, value)

    return take_on
