"""Our issuer against a real API server, started with the flags that `eksid issuer` prints."""

import json
from contextlib import contextmanager
from tempfile import mkdtemp

import pytest
from joserfc.errors import JoseError

from tests.external.kubernetes.server import api_server
from tests.support.issuers import ON, THEIRS, Issuer, declaring, irsa_statements
from tests.support.keys import key, private, public


@pytest.fixture
def issuer(fleet):
    fleet.sandbox.update_stack(ON)
    fleet.role("apps/api", THEIRS)
    return Issuer(fleet.sandbox)


def publish(fleet, *keys):
    (fleet.folder / "sa.pub").write_text("".join(map(public, keys)))
    fleet.apply(**declaring("sa.pub"))


@contextmanager
def cluster(fleet, signer):
    """The test's folder stands in for /etc/kubernetes/pki."""
    (fleet.folder / "sa.key").write_text(private(signer))
    flags = {}
    for flag in fleet.run("issuer", "lab", "--json").json["flags"]:
        name, _, value = flag.removeprefix("--").partition("=")
        flags[name.replace("-", "_")] = value.replace("/etc/kubernetes/pki", str(fleet.folder))
    with api_server(fleet.folder / mkdtemp(dir=fleet.folder), **flags) as server:
        server.kubectl("create", "namespace", "pay")
        for name in ("api", "other"):
            server.kubectl("create", "serviceaccount", name, "--namespace=pay")
        yield server


def token(server, name="api", audience="sts.amazonaws.com"):
    made = server.kubectl("create", "token", name, "--namespace=pay", f"--audience={audience}")
    return made.strip()


def served(server, path="/openid/v1/jwks"):
    return json.loads(server.kubectl("get", "--raw", path))


@pytest.mark.parametrize("kinds", ["RSA", "P-256", "P-521 P-384 RSA"])
def test_we_publish_the_servers_own_keys_and_its_tokens_match_our_trust(fleet, issuer, kinds):
    keys = [key(kind) for kind in kinds.split()]
    publish(fleet, *keys)
    with cluster(fleet, keys[0]) as server:
        assert issuer.jwks() == served(server)
        discovery = served(server, "/.well-known/openid-configuration")
        assert discovery.items() <= issuer.discovery().items()

        written = irsa_statements(fleet.iam)
        assert issuer.admits(token(server), written)
        assert not issuer.admits(token(server, "other"), written)
        assert not issuer.admits(token(server, audience="vault"), written)
        assert "Unauthorized" in server.run("auth", "whoami", token=token(server)).stderr

        fleet.apply(**declaring(json.dumps(served(server))))
        assert issuer.jwks() == served(server)


def test_old_and_new_tokens_verify_during_a_rotation_and_then_only_new_ones(fleet, issuer):
    old, new = key("RSA", "old"), key("RSA", "new")
    publish(fleet, old)
    with cluster(fleet, old) as server:
        before = token(server)
    publish(fleet, old, new)
    with cluster(fleet, new) as server:
        after = token(server)
        assert issuer.jwks() == served(server)
    written = irsa_statements(fleet.iam)
    assert issuer.admits(before, written)
    assert issuer.admits(after, written)

    publish(fleet, new)
    assert issuer.admits(after, written)
    with pytest.raises(JoseError):
        issuer.verify(before)
