"""Reads many clusters for a command: chooses them, maps over them, and collects the gaps."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from itertools import chain
from typing import TypeVar

from eksid.api.errors import Failed
from eksid_core.adapters.aws import PARALLEL_CALLS, AwsFailure, translated
from eksid_core.adapters.progress import progress
from eksid_core.controller.sweep import clusters_of
from eksid_core.model.clusters import ClusterId
from eksid_core.model.names import may_name_account, names_cluster, no_such_cluster, principal_name
from eksid_core.model.principals import principal_key
from eksid_core.model.text import Invalid
from eksid_core.stack import Stack

T = TypeVar("T")
_Place = tuple[str, str]  # an account and a region, which share a rate limit
_PLACES_AT_ONCE = 8
_CLUSTERS_AT_ONCE = 8  # in each place


class FleetReader:
    """Reads clusters in parallel. What cannot be read goes in `failures`, and hides nothing."""

    def __init__(self, failures: list[str] | None = None) -> None:
        self.failures = [] if failures is None else failures
        self._calls: dict[_Place, Executor] = {}

    def clusters(self, stack: Stack, written: str | None = None) -> list[ClusterId]:
        """Returns the clusters that `--cluster` names, of those that EKS or the table knows."""
        accounts = [account for account in stack.accounts() if may_name_account(written, account)]
        listed = self.in_accounts(lambda id, own: clusters_of(stack, id, own.failures), accounts)
        return self.choose(written, chain(*listed), stack.settings.regions)

    def in_accounts(
        self, read: "Callable[[str, FleetReader], T]", accounts: Sequence[str]
    ) -> list[T]:
        """Returns what `read` gives for each account. It gets a reader to note its gaps in."""
        if len(accounts) == 1:  # on this thread, so that its own steps show as progress
            return [read(accounts[0], self)]
        readers = [FleetReader() for _ in accounts]
        with ThreadPoolExecutor(_PLACES_AT_ONCE) as pool:
            found = list(
                progress(pool.map(read, accounts, readers), len(accounts), "Reading accounts")
            )
        self.failures += [gap for reader in readers for gap in reader.failures]
        return found

    def choose(
        self, written: str | None, known: Iterable[ClusterId], regions: Iterable[str] = ()
    ) -> list[ClusterId]:
        """Returns the known clusters that `--cluster` names, or all of them without it.

        A name that fits none is `Invalid`, or `Failed` if a gap may be hiding the cluster.
        """
        known = list(known)
        chosen = [id for id in known if names_cluster(written, id)]
        if written is None or chosen:
            return chosen
        if self.failures:
            gaps = "".join(f"\nCould not read {gap}" for gap in self.failures)
            raise Failed(f"The cluster {written} was not found, but a listing failed.{gaps}")
        raise Invalid(no_such_cluster(written, known, regions))

    def map(
        self,
        read: Callable[[ClusterId], T | None],
        ids: Sequence[ClusterId],
        step: str = "Reading clusters",
    ) -> dict[ClusterId, T]:
        """Returns what `read` gives for each cluster, in order, leaving out None and the gaps."""
        started = dict(progress(self._finished(read, ids), len(ids), step))
        results = {}
        for id in ids:
            with self.noting(str(id)):
                if (result := started[id].result()) is not None:
                    results[id] = result
        return results

    def calls(self, id: ClusterId) -> Executor:
        """Returns the pool for AWS calls in the cluster's account and region, during `map`."""
        return self._calls[id.account, id.region]

    @contextmanager
    def noting(self, what: str) -> Iterator[None]:
        """Turns an error of AWS's in the block into a gap that begins with `what`."""
        try:
            with translated():
                yield
        except AwsFailure as error:
            self.failures.append(f"{what}: {error}")

    def _finished(
        self, read: Callable[[ClusterId], T], ids: Sequence[ClusterId]
    ) -> Iterator[tuple[ClusterId, Future[T]]]:
        """Runs `read` with pools for each account and region, which is how AWS throttles."""
        by_place: dict[_Place, list[ClusterId]] = defaultdict(list)
        for id in ids:
            by_place[id.account, id.region].append(id)
        places = list(by_place)
        for first in range(0, len(places), _PLACES_AT_ONCE):
            with ExitStack() as pools:
                futures: dict[ClusterId, Future[T]] = {}
                for place in places[first : first + _PLACES_AT_ONCE]:
                    self._calls[place] = pools.enter_context(ThreadPoolExecutor(PARALLEL_CALLS))
                    workers = ThreadPoolExecutor(_CLUSTERS_AT_ONCE)
                    pools.callback(workers.shutdown, cancel_futures=True)
                    futures |= {id: workers.submit(read, id) for id in by_place[place]}
                for id, future in futures.items():
                    future.exception()  # waits for it
                    yield id, future


def recorded_arns(stack: Stack, written: str | None) -> Iterator[str]:
    """Yields the ARNs that the table has today for the roles and users of this name."""
    if one := principal_name(written or ""):
        keys = [principal_key(kind, one.name) for kind in ("role", "user")]
        for account in stack.accounts():
            known = stack.store.known_principals(account, keys).values()
            yield from (each.identity.arn for each in known if each.identity)
