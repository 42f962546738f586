"""Public keys in every form give the same JWKS. Private keys in any form give a refusal."""

import json
import re
from base64 import b64encode
from itertools import count
from pathlib import Path
from textwrap import indent

import pytest
import yaml
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa
from cryptography.hazmat.primitives.serialization import (
    BestAvailableEncryption,
    Encoding,
    PrivateFormat,
    PublicFormat,
    pkcs12,
)

from eksid.api.mappings import FileErrors, read_mappings_file
from tests.support.keys import as_jwk, certificate, key, private, public

RSA, EC = key("RSA"), key("P-256")
PASSWORD = BestAvailableEncryption(b"password")


@pytest.fixture
def read(tmp_path):
    def read(*keys, more="", **fields):
        cluster = {"name": "lab", "publicKeys": list(keys), **fields}
        text = yaml.safe_dump({"version": 1, "name": "f", "selfManagedClusters": [cluster]})
        (tmp_path / "f.yaml").write_text(text + more)
        return read_mappings_file(tmp_path / "f.yaml")[0].self_managed_clusters[0]

    return read


@pytest.fixture
def saved(tmp_path):
    def saved(data):
        (tmp_path / "sa.pub").write_bytes(data if isinstance(data, bytes) else data.encode())
        return "sa.pub"

    return saved


def refusal(read, *keys, **more):
    with pytest.raises(FileErrors) as caught:
        read(*keys, **more)
    return str(caught.value)


def keys_of(cluster):
    return json.loads(cluster.jwks)["keys"]


def body(pem):
    return "\n".join(line for line in pem.splitlines() if "-----" not in line)


PUBLIC_FORMS = {
    "PKIX": public,
    "certificate": certificate,
    "JWK": lambda key: json.dumps(as_jwk(key)),
    "JWKS": lambda key: json.dumps({"keys": [as_jwk(key) | {"kid": "", "key_ops": ["verify"]}]}),
    "with a preamble": lambda key: f"subject=CN = sa\n{certificate(key)}\n",
    "on one line": lambda key: public(key).replace("\n", " "),
    "twice": lambda key: public(key) + certificate(key),
}


@pytest.mark.parametrize("form", PUBLIC_FORMS)
@pytest.mark.parametrize("kind", ["RSA", "P-256", "P-384", "P-521"])
def test_every_form_of_a_key_gives_the_same_jwks_inline_or_from_a_file(read, saved, kind, form):
    text = PUBLIC_FORMS[form](key(kind))
    assert read(text) == read(saved(text)) == read(as_jwk(key(kind)))
    [found] = keys_of(read(text))
    assert found.items() > as_jwk(key(kind)).items()
    assert found.keys() - as_jwk(key(kind)).keys() == {"alg", "kid", "use"}


@pytest.mark.parametrize(
    "data",
    [
        public(RSA, PublicFormat.PKCS1),
        public(RSA, encoding=Encoding.DER),
        public(RSA).replace("\n", "\r\n").encode("utf-16"),
        json.dumps(as_jwk(RSA)).encode("utf-8-sig"),
    ],
    ids=["PKCS#1", "DER", "PowerShell", "BOM"],
)
def test_other_encodings_of_a_key_file_are_read(read, saved, data):
    assert read(saved(data)) == read(public(RSA))


def test_several_keys_in_a_file_keep_their_order(read, saved):
    both = read(saved(public(RSA) + public(EC)))
    assert [each["alg"] for each in keys_of(both)] == ["RS256", "ES256"]
    assert both == read(public(RSA), public(EC))


def test_a_given_id_and_algorithm_are_kept_beside_the_id_that_kubernetes_would_use(read):
    own, usual = keys_of(read(as_jwk(RSA) | {"kid": "signer-1", "alg": "RS512"}, public(RSA)))
    assert own == usual | {"kid": "signer-1", "alg": "RS512"}
    assert len(usual["kid"]) == 43


def test_numbers_in_ordinary_base64_are_read(read):
    n = b64encode(RSA.public_key().public_numbers().n.to_bytes(257)).decode()
    assert read(as_jwk(RSA) | {"n": n}) == read(public(RSA))


def test_a_single_inline_key_needs_no_list(read):
    assert read(publicKeys=public(EC)) == read(public(EC))


def test_a_coordinate_keeps_its_leading_zeros(read):
    keys = (ec.derive_private_key(secret, ec.SECP256R1()) for secret in count(1))
    short = next(each for each in keys if each.public_key().public_numbers().x < 2**248)
    assert len(keys_of(read(public(short)))[0]["x"]) == 43


PRIVATE_TEXTS = {
    "PKCS#1": private(RSA),
    "SEC 1": private(EC),
    "PKCS#8": private(RSA, PrivateFormat.PKCS8),
    "encrypted": private(RSA, PrivateFormat.PKCS8, encryption=PASSWORD),
    "OpenSSH": private(EC, PrivateFormat.OpenSSH),
    "after its public key": public(RSA) + private(RSA),
    "mislabelled": private(RSA).replace("PRIVATE", "PUBLIC"),
    "bare PKCS#1": body(private(RSA)),
    "bare SEC 1": body(private(EC)),
    "bare PKCS#8": body(private(EC, PrivateFormat.PKCS8)),
    "bare encrypted": body(private(EC, PrivateFormat.PKCS8, encryption=PASSWORD)),
    "bare OpenSSH": body(private(EC, PrivateFormat.OpenSSH)),
    "from a Secret": b64encode(private(RSA).encode()).decode(),
    "JWK": json.dumps(as_jwk(EC, with_secret=True)),
    "JWKS": json.dumps({"keys": [as_jwk(EC), as_jwk(RSA, with_secret=True)]}, indent=2),
    "JWK as YAML": yaml.safe_dump(as_jwk(EC, with_secret=True)),
}


@pytest.mark.parametrize("place", ["inline", "file", "comment", "ignored field", "wrong field"])
@pytest.mark.parametrize("form", PRIVATE_TEXTS)
def test_a_private_key_is_refused_and_never_quoted(read, saved, form, place):
    text = PRIVATE_TEXTS[form]
    keys, more = {
        "inline": ([text], {}),
        "file": ([saved(text)], {}),
        "comment": ([public(EC)], {"more": indent(text, "# ")}),
        "ignored field": ([public(EC)], {"more": yaml.safe_dump({"x-key": text})}),
        "wrong field": ([public(EC)], {"name": text}),
    }[place]
    message = refusal(read, *keys, **more)
    assert "a private key" in message
    assert not [piece for piece in re.findall(r"[\w+/]{12}", text) if piece in message]


@pytest.mark.parametrize(
    "data",
    [
        private(RSA, encoding=Encoding.DER),
        private(EC, PrivateFormat.PKCS8, Encoding.DER),
        pkcs12.serialize_key_and_certificates(b"sa", RSA, None, None, PASSWORD),
        private(RSA).encode("utf-16"),
    ],
    ids=["PKCS#1", "PKCS#8", "PKCS#12", "UTF-16"],
)
def test_a_binary_private_key_is_refused(read, saved, data):
    assert "a private key" in refusal(read, saved(data))


def test_a_comment_may_speak_of_private_keys(read):
    assert read(public(EC), more="# Never put the PRIVATE KEY here.\n")


UNUSABLE = {
    "no public key": "",
    "no public key.": '{"keys": []}',
    "cut short": public(RSA) + public(EC)[:80],
    "not a valid PUBLIC KEY": public(RSA).replace("MII", "MI"),
    "is a CERTIFICATE REQUEST": public(RSA).replace("PUBLIC KEY", "CERTIFICATE REQUEST"),
    "not valid JSON": '{"keys": [',
    "and nothing else": f"```json\n{json.dumps(as_jwk(EC))}\n```",
    "incomplete": '{"keys": [{"kty": "RSA", "n": 5}]}',
    "damaged": json.dumps(as_jwk(EC) | {"y": as_jwk(EC)["x"]}),
    "other than sig": json.dumps(as_jwk(RSA) | {"use": "enc"}),
    "have the kid 'a'": json.dumps([as_jwk(each) | {"kid": "a"} for each in (RSA, EC)]),
    "is not text": json.dumps(as_jwk(RSA) | {"kid": 7}),
    "must be ES256": json.dumps(as_jwk(EC) | {"alg": "RS256"}),
    "1024 bits": public(rsa.generate_private_key(65537, 1024)),
    "only with RSA": public(ed25519.Ed25519PrivateKey.generate()),
    "P-256, P-384": public(ec.generate_private_key(ec.SECP256K1())),
    "limit is 20": "".join(public(key("P-256", number)) for number in range(21)),
    "1 MiB": " " * 2**20 + public(RSA),
}


@pytest.mark.parametrize("says", UNUSABLE)
def test_an_unusable_key_file_is_refused_with_the_cause(read, saved, says):
    message = refusal(read, saved(UNUSABLE[says]))
    assert says in message
    assert "selfManagedClusters[0].publicKeys" in message


@pytest.mark.parametrize("path", ["keys/none.pub", ".", "", "a\0b", "x" * 300])
def test_a_path_to_no_file_is_refused(read, path):
    assert re.search("no such file|Cannot read", refusal(read, path))


def test_a_path_starts_at_the_mappings_file_and_may_hold_spaces(read, tmp_path):
    (tmp_path / "my keys").mkdir()
    (tmp_path / "my keys/sa.pub").write_text(public(EC))
    assert Path.cwd() != tmp_path
    assert read(publicKeys="my keys/sa.pub") == read(public(EC))


def test_all_of_a_clusters_faults_are_reported_together(read):
    message = refusal(read, name="a/b", tags="env=prod")
    assert all(says in message for says in ("cannot name a cluster", "{env: prod}", "no key"))
