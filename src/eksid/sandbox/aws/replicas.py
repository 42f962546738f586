"""Stale reads of EKS, which is eventually consistent."""

from collections.abc import Callable

from werkzeug import Response

from eksid.sandbox.aws.call import Call

READS = (
    "ListAccessEntries",
    "DescribeAccessEntry",
    "ListAssociatedAccessPolicies",
    "ListPodIdentityAssociations",
    "DescribePodIdentityAssociation",
)


class EksReplica:
    """A copy of EKS that no later write reaches. `FakeAws.eks_replica` makes one.

    `answer` gives the copy's reply to any read, for middleware that chooses the calls itself.
    """

    def __init__(self, answer: Callable[[Call], Response]) -> None:
        self.answer = answer
        self.served = 0  # how many reads it has answered as middleware
        self._operations: tuple[str, ...] = ()
        self._left = 0

    def serving(self, *operations: str, times: int = 1) -> "EksReplica":
        """Returns middleware that answers the next `times` of these reads, or of any in `READS`."""
        if unknown := sorted(set(operations) - set(READS)):
            raise ValueError(f"A replica cannot serve {unknown[0]}. Try {', '.join(READS)}.")
        self._operations, self._left = operations or READS, times
        return self

    def __call__(self, call: Call, proceed: Callable[[], Response]) -> Response:
        if call.service != "eks" or call.operation not in self._operations or self._left <= 0:
            return proceed()
        self._left -= 1
        self.served += 1
        return self.answer(call)
