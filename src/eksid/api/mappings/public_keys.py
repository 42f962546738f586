"""Converts service account public keys to the JWKs that kube-apiserver publishes for them.

No message here quotes a key or a file's contents: they may be secret, in a form that we missed.
"""

import json
import re
import warnings
from base64 import b64decode, urlsafe_b64encode
from contextlib import suppress
from hashlib import sha256
from os.path import isfile
from pathlib import Path
from typing import Any

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from cryptography.hazmat.primitives.asymmetric.types import PublicKeyTypes
from joserfc.errors import JoseError, SecurityWarning
from joserfc.jwk import ECKey, RSAKey

from eksid.api.mappings.documents import read_bytes, text_of
from eksid.api.mappings.private_keys import ADVICE, is_private_key, private_key_line
from eksid.api.mappings.problems import FileErrors
from eksid.api.mappings.syntax.clusters import Jwk
from eksid.api.mappings.syntax.sections import as_text
from eksid_core.model.text import Invalid

MAX_BYTES = 2**20
MAX_KID_CHARACTERS = 256
MIN_RSA_BITS, MAX_RSA_BITS = 2048, 8192

_CURVES = {"secp256r1": "ES256", "secp384r1": "ES384", "secp521r1": "ES512"}
_RSA_ALGORITHMS = ("RS256", "RS384", "RS512")  # those that STS verifies
_TO_BASE64URL = str.maketrans("+/", "-_", "=")
_PEM = re.compile(r"-----BEGIN ([A-Z0-9 ]{1,40})-----([^-]*)-----END \1-----")
_PUBLIC_LABELS = ("PUBLIC KEY", "RSA PUBLIC KEY", "CERTIFICATE")
_PRIVATE_MEMBERS = {"d", "p", "q", "dp", "dq", "qi", "oth", "k"}
_PRIVATE = f"This holds a private key. {ADVICE}"
_FORMS = "Give a PEM public key such as sa.pub, a certificate or a JWKS."
_UNSUPPORTED = "Kubernetes signs only with RSA, or EC on P-256, P-384 or P-521. Use such a key."


class KeyReader:
    """Reads the items of `publicKeys`: the keys themselves, or a path from `folder` to them."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._read: dict[str, list[Jwk]] = {}  # aliases can name one file many times

    def __call__(self, written: object) -> list[Jwk]:
        if isinstance(written, dict):
            return _from_jwks(written)
        text = as_text(written)
        if text not in self._read:
            inline = "-----BEGIN" in text or "\n" in text or text.startswith("{")
            self._read[text] = _from_text(text) if inline else self._from_file(text)
        return self._read[text]

    def _from_file(self, name: str) -> list[Jwk]:
        path = (self._folder / name).absolute()
        try:
            if not isfile(path):  # noqa: PTH113 (Path.is_file raises for too long a name)
                raise Invalid("There is no such file. Give a path from the mappings file's folder.")
            return _from_bytes(read_bytes(path, MAX_BYTES, "Check the path.")[0])
        except FileErrors as error:
            raise FileErrors(name, error.problems) from None
        except Invalid as error:
            raise Invalid(f"{name}: {error}") from None


def _from_bytes(data: bytes) -> list[Jwk]:
    if is_private_key(data):
        raise Invalid(_PRIVATE)
    if key := _from_der(data):
        return [_as_jwk(key)]
    return _from_text(text_of(data, errors="replace"))


def _from_text(text: str) -> list[Jwk]:
    if private_key_line(text):
        raise Invalid(_PRIVATE)
    if not text.lstrip().startswith("{") and '"kty"' not in text:
        return _from_pem(text)
    try:
        document = json.loads(text)
    except (ValueError, RecursionError):
        raise Invalid("This JWKS is not valid JSON. Copy it again, and nothing else.") from None
    return _from_jwks(document if isinstance(document, dict) else {"keys": document})


def _from_pem(text: str) -> list[Jwk]:
    blocks = _PEM.findall(text)
    # Skipping a damaged key would publish the others, and drop one that is still signing.
    if not len(blocks) == len(re.findall(r"-BEGIN\b", text)) == len(re.findall(r"-END\b", text)):
        raise Invalid("A PEM block is cut short or damaged. Copy the whole key again.")
    keys = []
    for number, (label, body) in enumerate(blocks, start=1):
        if label == "EC PARAMETERS":  # `openssl ecparam` writes these before a key
            continue
        if label not in _PUBLIC_LABELS:
            raise Invalid(f"PEM block {number} is a {label}. {_FORMS}")
        key = None
        with suppress(ValueError):
            key = _from_der(b64decode("".join(body.split()), validate=True))
        if key is None:
            raise Invalid(f"PEM block {number} is not a valid {label}. Copy the whole key again.")
        keys.append(_as_jwk(key))
    if not keys:
        raise Invalid(f"This holds no public key. {_FORMS}")
    return keys


def _from_der(data: bytes) -> PublicKeyTypes | None:
    try:
        with suppress(ValueError):
            return serialization.load_der_public_key(data)
        with suppress(ValueError, x509.InvalidVersion):
            return x509.load_der_x509_certificate(data).public_key()
    except UnsupportedAlgorithm:
        raise Invalid(_UNSUPPORTED) from None
    return None


def _from_jwks(document: dict[str, Any]) -> list[Jwk]:
    keys = [document] if "kty" in document else document.get("keys")
    if not keys or not isinstance(keys, list) or not all(isinstance(key, dict) for key in keys):
        raise Invalid(f"This holds no public key. {_FORMS}")
    if any(_PRIVATE_MEMBERS & key.keys() for key in keys):
        raise Invalid(_PRIVATE)
    return [_from_jwk(key, number) for number, key in enumerate(keys, start=1)]


def _from_jwk(jwk: dict[str, Any], number: int) -> Jwk:
    """Returns the key with its own id and algorithm, which its signer puts in each token."""
    if jwk.get("use", "sig") != "sig":
        raise Invalid(f"Key {number} of the JWKS has a use other than sig. Correct or remove it.")
    published = _as_jwk(_key_in(jwk, number))
    kid, algorithm = jwk.get("kid") or published["kid"], jwk.get("alg") or published["alg"]
    if not (isinstance(kid, str) and kid.isprintable() and len(kid) <= MAX_KID_CHARACTERS):
        raise Invalid(
            f"The kid of key {number} is not text of up to {MAX_KID_CHARACTERS} characters. "
            "Correct it."
        )
    fitting = _RSA_ALGORITHMS if published["kty"] == "RSA" else (published["alg"],)
    if algorithm not in fitting:
        raise Invalid(f"The alg of key {number} must be {' or '.join(fitting)}. Correct it.")
    return published | {"kid": kid, "alg": algorithm}


def _key_in(jwk: dict[str, Any], number: int) -> PublicKeyTypes:
    try:
        if jwk["kty"] != "RSA" and (jwk["kty"] != "EC" or not jwk["crv"].startswith("P-")):
            raise UnsupportedAlgorithm(_UNSUPPORTED)
        # Some tools write the numbers in ordinary, padded base64.
        members = {
            name: jwk[name].translate(_TO_BASE64URL)
            for name in (("kty", "n", "e") if jwk["kty"] == "RSA" else ("kty", "crv", "x", "y"))
        }
        # A short key is refused later, with its size.
        with warnings.catch_warnings(action="ignore", category=SecurityWarning):
            return (RSAKey if jwk["kty"] == "RSA" else ECKey).import_key(members).public_key
    except UnsupportedAlgorithm:
        raise Invalid(_UNSUPPORTED) from None
    except (JoseError, AttributeError, KeyError, ValueError):
        raise Invalid(
            f"Key {number} of the JWKS is incomplete or damaged. "
            "Copy it again from `kubectl get --raw /openid/v1/jwks`."
        ) from None


def _as_jwk(key: PublicKeyTypes) -> Jwk:
    if isinstance(key, rsa.RSAPublicKey):
        if not MIN_RSA_BITS <= key.key_size <= MAX_RSA_BITS:
            raise Invalid(
                f"This RSA key has {key.key_size} bits. "
                f"Use one of {MIN_RSA_BITS} to {MAX_RSA_BITS} bits."
            )
        members = RSAKey.import_key(key).as_dict(alg="RS256")
    elif isinstance(key, ec.EllipticCurvePublicKey) and key.curve.name in _CURVES:
        members = ECKey.import_key(key).as_dict(alg=_CURVES[key.curve.name])
    else:
        raise Invalid(_UNSUPPORTED)
    der = key.public_bytes(
        serialization.Encoding.DER, serialization.PublicFormat.SubjectPublicKeyInfo
    )
    # This is the id that Kubernetes puts in its tokens. It is not the RFC 7638 thumbprint.
    kid = urlsafe_b64encode(sha256(der).digest()).rstrip(b"=").decode()
    return {"use": "sig", "kid": kid} | {name: str(value) for name, value in members.items()}
