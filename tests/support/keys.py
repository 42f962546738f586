"""Service account keys, made afresh for each run, in the forms that users have them in."""

from datetime import UTC, datetime, timedelta
from functools import cache

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from cryptography.hazmat.primitives.serialization import (
    Encoding,
    NoEncryption,
    PrivateFormat,
    PublicFormat,
)
from joserfc import jwk

CURVES = {"P-256": ec.SECP256R1(), "P-384": ec.SECP384R1(), "P-521": ec.SECP521R1()}


@cache
def key(kind="RSA", name=""):
    """The same key for the same arguments."""
    if kind == "RSA":
        return rsa.generate_private_key(65537, 2048)
    return ec.generate_private_key(CURVES[kind])


def public(key, form=PublicFormat.SubjectPublicKeyInfo, encoding=Encoding.PEM):
    data = key.public_key().public_bytes(encoding, form)
    return data if encoding == Encoding.DER else data.decode()


def private(key, form=PrivateFormat.TraditionalOpenSSL, encoding=Encoding.PEM, encryption=None):
    data = key.private_bytes(encoding, form, encryption or NoEncryption())
    return data if encoding == Encoding.DER else data.decode()


def certificate(key):
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "service-accounts")])
    now = datetime.now(UTC)
    made = x509.CertificateBuilder(name, name, key.public_key(), 1, now, now + timedelta(days=1))
    return made.sign(key, hashes.SHA256()).public_bytes(Encoding.PEM).decode()


def as_jwk(key, with_secret=False):
    kind = "RSA" if isinstance(key, rsa.RSAPrivateKey) else "EC"
    return jwk.import_key(private(key), kind).as_dict(private=with_secret)
