"""A command that changes access refuses a name that may not mean what its user thinks."""

import pytest

from eksid_core.model.names import check_names_one
from eksid_core.model.text import Invalid


def test_a_name_with_a_path_that_fits_two_kinds_is_ambiguous_and_not_a_wrong_path():
    both = [("arn:aws:iam::111122223333:" + name, "") for name in ("user/api", "role/apps/api")]
    with pytest.raises(Invalid, match="could mean role/api or user/api"):
        check_names_one("apps/api", both)
    with pytest.raises(Invalid, match=r"another path than \S+role/apps/api"):
        check_names_one("role/wrong/api", both)
