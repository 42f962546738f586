"""Reads the roles and clusters in the output of `terraform show -json PLAN`."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import Field

from eksid.api.mappings.documents import read_bytes
from eksid.api.plan.collisions import terraform_resources
from eksid.api.plan.planned import GENERATED, AskedCluster, AskedFleet, AskedRole
from eksid.api.plan.providers import Provider, Providers
from eksid.api.plan.references import References
from eksid.api.terraform import Part, TerraformPlan, kind_of
from eksid_core.model.arns import Arn
from eksid_core.model.tags import PREFIX, misnamed_fault, misnamed_tags, our_tags
from eksid_core.model.text import Invalid, canonical

MAX_BYTES = 256 * 2**20
_HOW = "Run `terraform plan -out=tfplan`, then `terraform show -json tfplan > plan.json`."
_ROLE, _CLUSTER = "aws_iam_role", "aws_eks_cluster"
_NOT_READ = ("awscc_iam_role", "awscc_eks_cluster")


class _Values(Part):
    """A role's or a cluster's attributes. One that is unknown is left out."""

    arn: str = ""
    name: str | None = None
    name_prefix: str | None = None
    path: str | None = None
    region: str | None = None
    assume_role_policy: str | None = None
    tags: dict[str, str | None] | None = None
    tags_all: dict[str, str | None] | None = None
    access_config: list[dict[str, str | bool | None]] | None = None
    compute_config: list[dict[str, Any]] | None = None

    @property
    def auto_mode(self) -> bool | None:
        """Whether a cluster uses Auto Mode, or None if the plan does not say."""
        if self.compute_config is None or any("enabled" not in c for c in self.compute_config):
            return None
        return any(block["enabled"] is True for block in self.compute_config)


class _Change(Part):
    actions: list[str]
    before: _Values | None = None
    after: _Values | None = None
    after_unknown: dict[str, Any] = Field(default_factory=dict)

    def is_unknown(self, attribute: str) -> bool:
        """Whether the attribute, or any value of a map, is unknown until apply."""
        marks = self.after_unknown.get(attribute)
        return any(marks.values()) if isinstance(marks, dict) else marks is True


class _Unknown(Exception):
    """Holds what is not known until Terraform applies."""


def read_plan(path: Path) -> AskedFleet:
    """Returns the roles and clusters as the plan would leave them. `-` is standard input."""
    data, _ = read_bytes(path, MAX_BYTES, "Plan with -target.")
    try:
        document = json.loads(data)
    except (ValueError, RecursionError) as error:
        raise Invalid(f"{path} is not one JSON document ({error}). {_HOW}") from None
    if (kind := kind_of(document)) != "plan":
        raise Invalid(f"{path} is {'a Terraform state, ' if kind else ''}not a plan. {_HOW}")
    try:
        return _asked(TerraformPlan.read(document))
    except Invalid as error:
        raise Invalid(f"{path}: {error}") from None


def _asked(plan: TerraformPlan) -> AskedFleet:
    if plan.errored:
        raise Invalid("Terraform failed to finish this plan. Correct its errors.")
    references = References(plan)
    providers = Providers(plan, references)
    unknown = [
        f"{each.resource_change.address}: Terraform has deferred planning this."
        for each in plan.deferred_changes
        if each.resource_change.type in (_ROLE, _CLUSTER, *_NOT_READ)
    ]
    going: list[AskedRole | AskedCluster] = []
    coming: list[AskedRole | AskedCluster] = []
    for each in (each for each in plan.resource_changes if each.mode == "managed"):
        if each.type in _NOT_READ and each.change.get("actions") != ["no-op"]:
            unknown.append(f"{each.address}: eksid reads only {_ROLE} and {_CLUSTER}.")
        if each.type not in (_ROLE, _CLUSTER):
            continue
        change, provider = _Change.read(each.change), providers.of(each)
        try:
            before, after, doubts = (_role if each.type == _ROLE else _cluster)(change, provider)
        except _Unknown as what:
            unknown.append(f"{each.address}: Not judged, as {what} unknown until apply.")
            continue
        unknown += [f"{each.address}: {doubt}" for doubt in doubts]
        going += [before] if before and "delete" in change.actions else []
        if after and "create" in change.actions:
            coming.append(replace(after, recreated=True))
        elif after:
            coming.append(replace(after, removed_tags=_seen_tags(change, provider)))
    # Deletions come first, since another block may create the same name.
    roles = [each for each in going + coming if isinstance(each, AskedRole)]
    clusters = [each for each in going + coming if isinstance(each, AskedCluster)]
    return AskedFleet(roles, clusters, unknown, terraform_resources(plan, references, providers))


def _role(
    change: _Change, provider: Provider
) -> tuple[AskedRole | None, AskedRole | None, list[str]]:
    old, new, doubts = change.before or _Values(), change.after, []
    account = Arn.parse(old.arn).account or provider.account
    before = AskedRole(old.name, old.path, None, account=account) if old.name else None
    if new is None:
        return before, None, []
    written = _tags(change, new, provider, only_ours=True)
    tags = our_tags(written)
    added = dict.fromkeys(written.keys() - _seen_tags(change, provider), "")
    doubts += [f"{key}: {misnamed_fault(meant)}" for key, meant in misnamed_tags(added).items()]
    name = new.name or (new.name_prefix and new.name_prefix + GENERATED)
    if not name or change.is_unknown("path"):
        if not tags:
            return before, None, []
        raise _Unknown("its name is" if not name else "its path is")
    if tags and not new.name:
        doubts.append(f"The end of its name is unknown until apply. It is judged as {name}.")
    trust_unknown = new.assume_role_policy is None
    for_pods = (f"{PREFIX}pod-identity", f"{PREFIX}irsa")
    if trust_unknown and any(key.startswith(for_pods) for key in tags):
        doubts.append("Its trust policy is unknown until apply, and may not admit its pods.")
    try:
        trust = None if trust_unknown else canonical(json.loads(new.assume_role_policy or ""))
    except (ValueError, RecursionError):
        raise Invalid(f"The trust policy of the role {name} is not JSON. Correct it.") from None
    after = AskedRole(name, new.path or "/", tags, trust, account, trust_unknown=trust_unknown)
    return before, after, doubts


def _cluster(
    change: _Change, provider: Provider
) -> tuple[AskedCluster | None, AskedCluster | None, list[str]]:
    old, new = change.before or _Values(), change.after
    account, was_in = Arn.parse(old.arn).account or provider.account, Arn.parse(old.arn).region
    before = AskedCluster(old.name, was_in, None, account=account) if old.name and was_in else None
    if new is None:
        return before, None, []
    # Before version 6, the provider gives a resource no region of its own.
    region = new.region or (None if change.is_unknown("region") else was_in or provider.region)
    if not new.name or not isinstance(region, str):
        raise _Unknown("its region is" if new.name else "its name is")
    mode = next(iter(new.access_config or [{}])).get("authentication_mode")
    tags = _tags(change, new, provider, only_ours=False)
    after = AskedCluster(
        new.name, region, tags, str(mode) if mode else None, account, auto_mode=new.auto_mode
    )
    doubts = []
    if not mode and "create" in change.actions:
        doubts.append("Its authentication mode is unknown until apply. Set it in access_config.")
    if new.compute_config and new.auto_mode is None:
        doubts.append("Whether it uses Auto Mode is unknown until apply.")
    return before, after, doubts


def _tags(change: _Change, new: _Values, provider: Provider, *, only_ours: bool) -> dict[str, str]:
    """Returns the resource's own tags, over its provider's default_tags."""
    whole = change.after_unknown.get("tags_all") is not True and new.tags_all is not None
    marks = change.after_unknown.get("tags_all" if whole else "tags")
    if marks is True:
        raise _Unknown("its tags are")
    late = {key: "" for key, mark in marks.items() if mark} if isinstance(marks, dict) else {}
    if late := our_tags(late) if only_ours else late:
        raise _Unknown(f"the value of {', '.join(late)} is")
    # The provider leaves all of tags_all unknown if any tag is, and also if there is no tag.
    if not whole and provider.default_tags is None:
        raise _Unknown("its tags, with the provider's default_tags, are")
    written = (provider.default_tags or {}) | (new.tags or {})
    tags = (new.tags_all or {}) if whole else written
    if "create" in change.actions:  # tags_all leaves out what is ignored, but a create sends it
        tags = {k: v for k, v in written.items() if provider.ignores(k)} | (new.tags or {}) | tags
    else:
        tags = {key: value for key, value in tags.items() if not provider.ignores(key)}
    return {key: str(value) for key, value in tags.items() if value is not None}


def _seen_tags(change: _Change, provider: Provider) -> frozenset[str]:
    """Returns the keys that Terraform found, and so removes unless it sets them."""
    old = change.before or _Values()
    seen = old.tags if old.tags_all is None else old.tags_all
    return frozenset(key for key in seen or () if not provider.ignores(key))
