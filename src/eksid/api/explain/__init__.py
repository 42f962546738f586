"""`explain`: the chain from a request to the live resource, up to its first broken link.

`principal`, `service_account` and `cluster` choose the grants to follow, and `facts` reads them
afresh. `chain` walks the links that every kind has. A kind's `explain.py` adds its own.
"""

from eksid.api.explain.answers import Explanation, explanation_of
from eksid.api.explain.cluster import explain_cluster
from eksid.api.explain.principal import explain_principal
from eksid.api.explain.service_account import explain_service_account
from eksid_core.model.asks import parse_pod_identity
from eksid_core.model.text import Invalid
from eksid_core.stack import Stack


def explain(
    stack: Stack, role: str | None, cluster: str | None, service_account: str | None
) -> Explanation:
    failures: list[str] = []
    if role and service_account is None:
        chains = explain_principal(stack, role.strip(), cluster, failures)
    elif cluster and role is None and service_account is None:
        chains = explain_cluster(stack, cluster, failures)
    elif cluster and role is None and service_account:
        ask = parse_pod_identity(service_account.strip())
        chains = explain_service_account(stack, ask, cluster, failures)
    else:
        raise Invalid(
            "Ask about one thing: `eksid explain ROLE`, `eksid explain --cluster CLUSTER`, or "
            "`eksid explain --cluster CLUSTER --service-account NAMESPACE/NAME`."
        )
    return explanation_of(chains, failures)
