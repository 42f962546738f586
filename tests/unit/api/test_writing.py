"""A file is written whole, or what was there stays."""

import resource
from contextlib import contextmanager

import pytest

from eksid.api import Failed, Installation, InvalidInput, offline
from eksid.api.writing import write_file


@contextmanager
def full_disk():
    """Lets no file grow past a few bytes."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (8, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def test_init_leaves_no_part_of_a_file_and_can_be_run_again(tmp_path):
    path = tmp_path / "eksid.yaml"
    with pytest.raises(Failed, match="File too large"), full_disk():
        offline.init(path)
    offline.init(path)
    assert offline.validate([path]).valid


def test_the_earlier_saved_plan_stays(fleet):
    eksid, saved = Installation(), fleet.folder / "saved"
    plan = eksid.plan([fleet.file()])
    saved.write_text("the earlier plan")
    before = {*fleet.folder.iterdir()}
    with pytest.raises(Failed, match="File too large"), full_disk():
        eksid.save_plan(plan, saved)
    assert (saved.read_text(), {*fleet.folder.iterdir()}) == ("the earlier plan", before)


def test_a_replaced_file_keeps_its_mode_and_the_links_to_it(tmp_path):
    path, link = tmp_path / "file", tmp_path / "link"
    path.touch(0o600)
    link.symlink_to(path)
    write_file(link, b"new", replace=True)
    assert (path.read_text(), path.stat().st_mode & 0o777, link.is_symlink()) == (
        "new",
        0o600,
        True,
    )


@pytest.mark.parametrize(("name", "fix"), [("no/file", "folder that exists"), ("", "Name a file.")])
def test_a_wrong_path_is_wrong_input(tmp_path, name, fix):
    with pytest.raises(InvalidInput, match=fix):
        write_file(tmp_path / name, b"", replace=True)
