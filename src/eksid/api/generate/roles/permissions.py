"""What a role may do: a preset's statements and the user's, narrowed to their resources."""

from collections import Counter
from collections.abc import Mapping, Sequence

from eksid.api.generate.roles.arns import KINDS
from eksid.api.generate.roles.spec import Preset, StatementSpec
from eksid_core.model.text import Invalid
from eksid_core.planning.trust.statements import Statement

# Pod Identity sets this on every session.
CLUSTER_TAG = "eks-cluster-name"


def is_per_cluster(policy: Preset | list[Statement]) -> bool:
    texts = (policy.statements, policy.defaults) if isinstance(policy, Preset) else policy
    return f"aws:principaltag/{CLUSTER_TAG}" in repr(texts).lower()


def statements_for(
    preset: Preset, added: Sequence[StatementSpec], resources: Mapping[str, Sequence[str]]
) -> list[Statement]:
    specs = (*preset.statements, *added)
    used = [name for name in KINDS if any(name in spec.kinds for spec in specs)]
    given = {name: values for name, values in resources.items() if values}
    # Ignoring one would leave the role wider than the user believes.
    if idle := [name for name in given if name not in used]:
        fix = f"It takes {options(used, 'and')}." if used else "Leave it out."
        raise Invalid(f"{options(idle, 'and')} would narrow nothing in this role's policy. {fix}")
    if preset.needs and not given.keys() & preset.needs:
        needed = options(preset.needs, "or")
        raise Invalid(f"{preset.name} needs {needed}. Name each one, or pass '*' for all.")
    arns = {name: [arn] for name, arn in (preset.defaults or {}).items()}
    arns |= {name: [KINDS[name].arn(value) for value in given[name]] for name in given}
    if unfilled := [name for name in used if name not in arns and _uses(added, name)]:
        raise Invalid(f"The added statements need {options(unfilled, 'and')}. Name the resources.")
    statements = [statement for spec in specs if (statement := spec.filled(arns))]
    for sid, times in Counter(each["Sid"] for each in statements if "Sid" in each).items():
        if times > 1:
            raise Invalid(f"{times} statements have the Sid {sid}, which IAM refuses. Rename one.")
    return statements


def options(kinds: Sequence[str], conjunction: str) -> str:
    return f" {conjunction} ".join(KINDS[name].option for name in kinds)


def _uses(specs: Sequence[StatementSpec], kind: str) -> bool:
    return any(kind in spec.kinds for spec in specs)
