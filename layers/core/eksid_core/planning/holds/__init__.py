"""One check of a cluster's finished plan, for what an administrator could not foresee.

Each rule looks at the draft as the rules before it have left it, and yields holds. A held gain is
not made, and a held loss stays in force. Expiry and revocations are never held.
"""

from collections.abc import Callable, Iterator

from eksid_core.planning.desired import TIED, DesiredResource, Draft
from eksid_core.planning.holds import dependents, gains, losses
from eksid_core.planning.holds.hold import Hold
from eksid_core.planning.questions import Questions

_RULES: tuple[Callable[[Draft], Iterator[Hold]], ...] = (
    gains.by_retag,
    gains.by_a_namesake,
    losses.by_retag,
    losses.of_unpassable_roles,
    losses.of_the_last_admin,
    dependents.in_use,
)


def checked(draft: Draft) -> tuple[list[DesiredResource], Questions]:
    """Returns the resources with every hold applied, and the questions that could lift some."""
    questions = Questions()
    # A cluster that is gone has nobody left to surprise.
    for rule in () if draft.world.cluster.gone else _RULES:
        for hold in list(rule(draft)):
            draft, questions = draft.amended(hold.applied()), questions | hold.unless
    tied = (r.key for r in draft.resources if any(g.reason.code == TIED for g in r.grants))
    return draft.resources, questions | Questions(holders_of=frozenset(tied))
