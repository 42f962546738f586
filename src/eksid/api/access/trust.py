"""Finds all the service accounts that a trust policy admits, by asking the one evaluator."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import product

from eksid_core.model.clusters import Cluster
from eksid_core.planning.trust.conditions import conditions_of
from eksid_core.planning.trust.statements import AUDIENCE, Statement, listed, statements
from eksid_core.planning.trust.verdicts import (
    NOBODY,
    StsRequest,
    Verdict,
    evaluate,
    irsa_request,
    pod_request,
)

_ANYONE = "*/*"
_SUBJECT = "system:serviceaccount:"


def admitted_tokens(trust: str) -> Iterator[tuple[str, str, Verdict]]:
    """Yields each OIDC issuer and service account that the policy admits. A name may have `*`."""
    for provider in sorted(_providers(trust)):
        for subject, verdict in _admitted_tokens(trust, provider).items():
            yield f"https://{_issuer(provider)}", subject, verdict


def has_exceptions(trust: str) -> bool:
    """Whether the policy may refuse some of the names that fit a pattern which it admits."""
    return any(
        each.get("Effect") == "Deny"
        or any(
            "Not" in test.operator or "?" in "".join(test.values) for test in conditions_of(each)
        )
        for each in statements(trust)
    )


def _admitted_tokens(trust: str, provider: str) -> dict[str, Verdict]:
    """A pod chooses its token's audience, so each one that the policy names is tried."""
    sub, aud = (f"{_issuer(provider)}:{claim}".lower() for claim in ("sub", "aud"))
    subs, audiences = (
        [v for s in statements(trust) for v in _values(s, key)] for key in (sub, aud)
    )
    written = [pattern for claim in subs for pattern in _of_sub(claim)]

    admitted: dict[str, Verdict] = {}
    for audience in dict.fromkeys((AUDIENCE, *audiences)):
        request = partial(irsa_request, provider, audience=audience)
        admitted = _admitted(trust, written, request) | admitted
    return admitted


def admitted_pods(trust: str, clusters: list[Cluster]) -> set[str]:
    """Returns the service accounts, perhaps with `*`, that an association could use."""
    written = [
        f"{namespace}/{name}"
        for each in statements(trust)
        for namespace, name in product(
            _values(each, "aws:RequestTag/kubernetes-namespace") or ["*"],
            _values(each, "aws:RequestTag/kubernetes-service-account") or ["*"],
        )
    ]
    # Clusters that the policy does not name get the same answers.
    distinct = [each for each in clusters if each.id.name in trust] + clusters[:1]
    return {
        subject
        for cluster in distinct
        for subject in _admitted(trust, written, partial(pod_request, cluster))
    }


def _admitted(
    trust: str, written: Iterable[str], request: Callable[[str], StsRequest]
) -> dict[str, Verdict]:
    """A pattern is tried with a name that fits it, and that no policy would list."""
    admitted = {}
    for pattern in sorted({_ANYONE, *written}):
        verdict = evaluate(trust, request(pattern.replace("*", NOBODY).replace("?", NOBODY)))
        if not verdict.refuses:
            admitted[pattern.replace("?", "*")] = verdict
    return admitted


def _providers(trust: str) -> set[str]:
    named = (each.get("Principal") for each in statements(trust))
    return {
        arn for each in named if isinstance(each, dict) for arn in listed(each.get("Federated"))
    }


def _issuer(provider_arn: str) -> str:
    return provider_arn.partition(":oidc-provider/")[2]


def _values(statement: Statement, key: str) -> list[str]:
    tests = (each for each in conditions_of(statement) if each.key.lower() == key.lower())
    return [value for each in tests for value in each.values]


def _of_sub(claim: str) -> list[str]:
    """Turns a pattern for a token's `sub` into patterns for namespace/name."""
    *namespace, name = claim.removeprefix(_SUBJECT).split(":")
    if namespace:
        return [f"{namespace[-1]}/{name}"]
    # A `*` must then stand for the colon too.
    return [f"{name[: at + 1]}/{name[at:]}" for at, each in enumerate(name) if each == "*"]
