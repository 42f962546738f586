"""Checks a cluster's finished draft for what an administrator could not foresee.

Each rule looks at the draft as the rules before it have left it, and yields holds. A held gain is
not made, and a held loss stays in force. Expiry and revocations are never held.
"""

from collections.abc import Iterable

from eksid_core.planning.desired import TIED, DesiredResource, Draft
from eksid_core.planning.holds import dependents, gains, losses
from eksid_core.planning.holds.hold import Hold
from eksid_core.planning.questions import Questions

_ON_GAINS = (gains.by_retag, gains.by_a_namesake)
_ON_LOSSES = (losses.by_retag, losses.of_unpassable_roles, losses.of_the_last_admin)


def checked(draft: Draft) -> tuple[list[DesiredResource], Questions]:
    """Returns the resources with every hold applied, and the questions that could lift some."""
    questions = Questions()

    def apply(holds: Iterable[Hold]) -> bool:
        nonlocal draft, questions
        found = list(holds)
        for hold in found:
            draft, questions = draft.amended(hold.applied()), questions | hold.unless
        return bool(found)

    if not draft.world.cluster.gone:  # which has nobody left to surprise
        for gain_rule in _ON_GAINS:
            apply(gain_rule(draft))
        lost = list(losses.losses_in(draft))
        for loss_rule in _ON_LOSSES:
            if apply(loss_rule(draft, lost)):
                lost = list(losses.losses_in(draft))
        apply(dependents.in_use(draft))
    tied = (r.key for r in draft.resources if any(g.reason.code == TIED for g in r.grants))
    return draft.resources, questions | Questions(holders_of=frozenset(tied))
