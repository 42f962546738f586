"""Works out a role's permissions: a preset's and the user's, narrowed to their resources."""

from collections import Counter
from collections.abc import Mapping, Sequence

from eksid.api.generate.roles.arns import RESOURCE_TYPES
from eksid.api.generate.roles.spec import Preset, StatementSpec
from eksid_core.model.text import Invalid
from eksid_core.planning.trust.statements import Statement

# Pod Identity sets this on every session.
CLUSTER_TAG = "eks-cluster-name"


def is_per_cluster(policy: Preset | list[Statement]) -> bool:
    """Returns whether the policy is scoped by the name of the pod's cluster."""
    texts = (policy.statements, policy.defaults) if isinstance(policy, Preset) else policy
    return f"aws:principaltag/{CLUSTER_TAG}" in repr(texts).lower()


def statements_for(
    preset: Preset, added: Sequence[StatementSpec], resources: Mapping[str, Sequence[str]]
) -> list[Statement]:
    """Returns the preset's statements and those added, with their placeholders filled in."""
    specs = (*preset.statements, *added)
    used = [name for name in RESOURCE_TYPES if any(name in spec.kinds for spec in specs)]
    given = {name: values for name, values in resources.items() if values}
    # Ignoring one would leave the role wider than the user believes.
    if idle := [name for name in given if name not in used]:
        fix = f"It takes {options(used, 'and')}." if used else "Leave it out."
        raise Invalid(f"{options(idle, 'and')} would narrow nothing in this role's policy. {fix}")
    if preset.needs and not given.keys() & preset.needs:
        needed = options(preset.needs, "or")
        raise Invalid(f"{preset.name} needs {needed}. Name each one, or pass '*' for all.")
    arns = {name: [arn] for name, arn in (preset.defaults or {}).items()}
    arns |= {name: [RESOURCE_TYPES[name].arn(value) for value in given[name]] for name in given}
    if unfilled := [name for name in used if name not in arns and _uses(added, name)]:
        raise Invalid(f"The added statements need {options(unfilled, 'and')}. Name the resources.")
    statements = [statement for spec in specs if (statement := spec.filled(arns))]
    for sid, times in Counter(
        statement["Sid"] for statement in statements if "Sid" in statement
    ).items():
        if times > 1:
            raise Invalid(f"{times} statements have the Sid {sid}, which IAM refuses. Rename one.")
    return statements


def options(kinds: Sequence[str], conjunction: str) -> str:
    """Returns the options for these types of resource, as a phrase."""
    return f" {conjunction} ".join(RESOURCE_TYPES[name].option for name in kinds)


def _uses(specs: Sequence[StatementSpec], kind: str) -> bool:
    return any(kind in spec.kinds for spec in specs)
