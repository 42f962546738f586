"""Writes what a self-managed cluster needs in order to use the issuer that eksid publishes."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from eksid.api.errors import Failed
from eksid_core.kinds.documents.issuer import JWKS_PATH
from eksid_core.model.asks import parse_pod_identity
from eksid_core.model.commands import command
from eksid_core.model.text import Invalid, did_you_mean
from eksid_core.planning.trust.statements import irsa_statement
from eksid_core.stack import Stack

_PKI = "/etc/kubernetes/pki"


@dataclass(frozen=True)
class IssuerSetup:
    """A self-managed cluster's issuer, its API server's settings, and a trust policy."""

    name: str
    issuer: str
    providerArn: str
    keyIds: list[str]
    flags: list[str]  # of kube-apiserver
    kubeadm: dict[str, Any]
    trustPolicy: dict[str, Any]


def issuer(stack: Stack, name: str, service_accounts: Iterable[str]) -> IssuerSetup:
    """Returns the setup of a declared cluster, with a trust policy for these service accounts."""
    subjects = [parse_pod_identity(written).subject for written in service_accounts]
    settings = stack.settings
    if not settings.issuer_url:
        raise Failed("The stack publishes no issuers. Deploy it with SelfManagedClusters=true.")
    declared = stack.store.files.applied(settings.account).self_managed
    if name not in declared:
        hint = (
            did_you_mean(name, declared)
            if declared
            else f"Declare it, and run `{command('apply')}`."
        )
        raise Invalid(f"No applied file has {name} among its selfManagedClusters. {hint}")

    url = f"{settings.issuer_url}/{name}"
    iam = f"arn:{settings.partition}:iam::{settings.account}"
    provider = f"{iam}:oidc-provider/{url.removeprefix('https://')}"
    # STS's audience stays out of --api-audiences, or tokens sent to AWS would open the cluster too.
    ours = {"service-account-issuer": url, "service-account-jwks-uri": f"{url}/{JWKS_PATH}"}
    set_by_kubeadm = {
        "service-account-key-file": f"{_PKI}/sa.pub",
        "service-account-signing-key-file": f"{_PKI}/sa.key",
    }
    flags = [f"--{flag}={value}" for flag, value in (ours | set_by_kubeadm).items()]
    kubeadm = {
        "apiVersion": "kubeadm.k8s.io/v1beta4",
        "kind": "ClusterConfiguration",
        "apiServer": {"extraArgs": [{"name": k, "value": v} for k, v in ours.items()]},
    }
    statement = irsa_statement(provider, subjects or ["NAMESPACE/NAME"])
    policy = {"Version": "2012-10-17", "Statement": [statement]}
    key_ids = [key["kid"] for key in json.loads(declared[name][1].jwks)["keys"]]
    return IssuerSetup(name, url, provider, key_ids, flags, kubeadm, policy)
