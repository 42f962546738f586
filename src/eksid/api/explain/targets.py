"""Turns what the user typed into a principal's key and a list of clusters."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor

from eksid.api.errors import Failed
from eksid.api.explain.answers import Chain
from eksid.api.explain.facts import AccountFacts, ClusterFacts
from eksid_core.adapters.aws import AwsFailure
from eksid_core.adapters.progress import progress
from eksid_core.controller.sweep import clusters_of
from eksid_core.model.clusters import ClusterId
from eksid_core.model.names import names_cluster
from eksid_core.model.principals import key_of_arn, parse_principal, principal_key
from eksid_core.model.text import Invalid, nearest
from eksid_core.stack import Stack

_CLUSTERS_AT_ONCE = 8


def principal_keys(written: str, account: str) -> list[str]:
    """What the name may stand for, likeliest first."""
    if written.startswith("arn:"):
        if ":assumed-role/" in written and written.split(":")[4:5] == [account]:
            return principal_keys(f"role/{written.split('/')[1]}", account)
        parse_principal("user" if ":user/" in written else "role", written)
        return [key_of_arn(written, account)]
    kind, slash, _ = written.partition("/")
    name = parse_principal("user" if kind == "user" else "role", written.rpartition("/")[2]).written
    kinds = [kind] if slash and kind in ("role", "user") else ["role", "user"]
    return [principal_key(each, name) for each in kinds]


def clusters_named(stack: Stack, written: str | None, failures: list[str]) -> list[ClusterId]:
    every = [id for account in stack.accounts() for id in clusters_of(stack, account, failures)]
    named = [id for id in every if names_cluster(written, id)]
    if written is None or named:
        return named
    if failures:
        raise Failed(f"The cluster {written} was not found, but a listing failed: {failures[0]}")
    near = nearest(written, [id.name for id in every])
    raise Invalid(
        f"There is no cluster {written} in the stack's Regions "
        f"({', '.join(stack.settings.regions)}). "
        + (f"Did you mean {near}?" if near else "Check the name, or add its region to Regions.")
    )


def on_named(
    stack: Stack, cluster: str, ask: Callable[[ClusterFacts], list[Chain]], failures: list[str]
) -> list[Chain]:
    """Asks each cluster that goes by this name, in every account."""
    clusters = clusters_named(stack, cluster, failures)
    accounts = (AccountFacts(stack, id) for id in sorted({each.account for each in clusters}))
    chains = [chain for account in accounts for chain in on_each(account, clusters, ask, failures)]
    if not chains and not failures:
        raise Invalid(f"The cluster {cluster} has been deleted. Name another.")
    return chains


def on_each(
    account: AccountFacts,
    clusters: list[ClusterId],
    ask: Callable[[ClusterFacts], list[Chain]],
    failures: list[str],
) -> Iterator[Chain]:
    """One cluster that cannot be read does not hide the others' answers."""

    def attempt(id: ClusterId) -> list[Chain]:
        try:
            facts = account.cluster(id)
            return ask(facts) if facts else []
        except AwsFailure as error:
            failures.append(f"{id}: {error}")
            return []

    own = [id for id in clusters if id.account == account.id]
    with ThreadPoolExecutor(_CLUSTERS_AT_ONCE) as pool:
        for answers in progress(pool.map(attempt, own), len(own), "Reading clusters"):
            yield from answers
