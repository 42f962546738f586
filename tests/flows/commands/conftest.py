from tests.unit.cli.conftest import fleet  # noqa: F401 (the stack settles while a command waits)
