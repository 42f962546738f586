import pytest

from eksid.sandbox import Sandbox
from tests.support.fleet import Fleet


@pytest.fixture
def live(tmp_path, capsys, monkeypatch):
    """A stack that runs by itself, as Terraform would meet it."""
    with Sandbox(create_seconds=0) as sandbox:
        for name, value in sandbox.environment().items():
            monkeypatch.setenv(name, value)
        yield Fleet(sandbox, tmp_path, capsys)
        assert sandbox.denied == []
