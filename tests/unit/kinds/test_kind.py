import pytest

from eksid_core.kinds import kind_named
from eksid_core.kinds.association.rules import Associations
from eksid_core.kinds.kind import Kind
from eksid_core.planning.rules import Rules

WHOLE = kind_named("association")


class Unmarked(Associations):
    gives_access = False


class ForNobody(Associations):
    principal_of = Rules.principal_of


@pytest.mark.parametrize(
    ("rules", "access", "missing"),
    [
        (Unmarked(), WHOLE.access, "gives_access"),
        (ForNobody(), WHOLE.access, "principal_of"),
        (Associations(), None, "access="),
    ],
)
def test_a_kind_that_declares_only_part_of_its_access_is_refused(rules, access, missing):
    with pytest.raises(TypeError, match=f"Add `{missing}"):
        Kind(rules, WHOLE.driver, access=access)
