"""The `accessPolicies` part of the mappings file."""

import re
from collections.abc import Iterator
from typing import Annotated

from pydantic import BeforeValidator, ConfigDict, Field

from eksid.api.mappings.syntax.sections import (
    Fault,
    Many,
    Section,
    Sections,
    Written,
    as_list,
    parsed,
)
from eksid_core.model.mappings import AccessPolicy
from eksid_core.model.policies import CUSTOM_NAME, is_reserved
from eksid_core.model.text import Invalid, canonical

MAX_RULES_CHARACTERS = 8_000


def _policy_name(written: str) -> str:
    if not CUSTOM_NAME.fullmatch(written):
        raise Invalid(f"{written!r} cannot name a policy. Use lower-case letters, digits, hyphens.")
    if is_reserved(written):
        raise Invalid(f"{written} is the name of one of AWS's policies. Pick another.")
    return written


def _word(written: str) -> str:
    if not re.fullmatch(r"[!-~]{0,253}", written):
        raise Invalid(f"{written!r} has a space or an odd character in it. List each name apart.")
    return written


def _cluster_role(written: str) -> str:
    if not written or set(_word(written)) & set("/%") or written.startswith("eksid:"):
        raise Invalid(f"{written!r} cannot be the ClusterRole. Name one that is not eksid's.")
    return written


PolicyName = Annotated[str, parsed(_policy_name)]
Words = Many[Annotated[str, parsed(_word)]]
# The core group's name is empty, which as plain text would read as no groups at all.
ApiGroups = Annotated[Words, BeforeValidator(lambda value: [""] if value == "" else value)]


class RuleSpec(Section):
    """A Kubernetes PolicyRule."""

    model_config = ConfigDict(title="Rule")

    api_groups: ApiGroups = ()
    """API groups. The core group is ""."""
    resources: Words = ()
    """Resources, in the plural, or *."""
    resource_names: Words = ()
    """Limits the rule to objects with these names."""
    non_resource_urls: Words = Field((), alias="nonResourceURLs")
    """Paths such as /metrics. They count only in a cluster-wide grant."""
    verbs: Words
    """Verbs such as get and create, or *."""

    @classmethod
    def mistakes(cls, written: Written) -> Iterator[Fault]:
        if "verbs" in written and not as_list(written["verbs"]):
            yield ("verbs",), "This allows nothing. List verbs, like [get, list]."
        groups = written.get("apiGroups") not in (None, [])
        if written.get("nonResourceURLs"):
            if groups or written.get("resources"):
                yield ("nonResourceURLs",), "Kubernetes wants these in a rule of their own."
        elif not (groups and written.get("resources")):
            yield (), 'A rule needs both apiGroups and resources. The core group is [""].'


class AccessPolicySpec(Section):
    """A custom access policy: Kubernetes rules, or an existing ClusterRole."""

    model_config = ConfigDict(title="Access policy")

    rules: Sections[RuleSpec] = ()
    """What the policy allows."""
    cluster_role: Annotated[str, parsed(_cluster_role)] = ""
    """The name of a ClusterRole that the clusters have already."""

    @classmethod
    def mistakes(cls, written: Written) -> Iterator[Fault]:
        if bool(written.get("rules")) == bool(written.get("clusterRole")):
            yield (), "Give exactly one of: rules, clusterRole."
        if len(str(written.get("rules"))) > MAX_RULES_CHARACTERS:
            message = f"Rules may take {MAX_RULES_CHARACTERS:,} characters. Use a clusterRole."
            yield ("rules",), message

    def compile(self, name: str) -> AccessPolicy:
        rules = [
            {
                field.alias: getattr(rule, key)
                for key, field in RuleSpec.model_fields.items()
                if getattr(rule, key)
            }
            for rule in self.rules
        ]
        text = canonical(rules) if rules else ""
        return AccessPolicy(name, text, self.cluster_role)
