"""Recognises private keys, so that they can be refused before anything quotes or stores them."""

import re
from base64 import urlsafe_b64decode

ADVICE = (
    "eksid takes only public keys, and has stored nothing. Use sa.pub, or make the public key "
    "with `openssl pkey -pubout -in sa.key`."
)

_LABEL = re.compile(
    r"(BEGIN|END)\s[A-Z0-9\s]{0,30}PRIVATE\s+KEY|PuTTY-User-Key-File|Private-Key: \(\d"
)
_JWK_SECRET = re.compile(r"""\b(d|p|q|dp|dq|qi|k)\\?["']?\s*:[\s>|+\\"'#-]{0,200}[\w+/-]{40}""")
_BASE64 = re.compile(r"[\w+/-]{40,}", re.ASCII)
_SEQUENCE = rb"\x30(?:[\x00-\x80]|\x81.|\x82..)"
_BINARY = re.compile(
    b"|".join(
        (
            _SEQUENCE + rb"\x02\x01\x00\x02",  # PKCS#1
            _SEQUENCE + rb"\x02\x01[\x00\x01\x03]\x30",  # PKCS#8 and PKCS#12
            _SEQUENCE + rb"\x02\x01\x01\x04",  # SEC 1
            _SEQUENCE * 2 + rb"\x06.\x2a\x86\x48\x86\xf7\x0d\x01[\x05\x0c]",  # encrypted PKCS#8
            rb"openssh-key-v1",
        )
    ),
    re.DOTALL,
)


def is_private_key(data: bytes) -> bool:
    """Whether the bytes start as a private key in a binary format does."""
    return bool(_BINARY.match(data))


def private_key_line(text: str) -> int | None:
    """Returns the line of a private key anywhere in the text, comments included."""
    if found := _LABEL.search(text) or ("kty" in text and _JWK_SECRET.search(text)):
        return text.count("\n", 0, found.start()) + 1
    # A PEM body without its label, or a whole file as a Kubernetes Secret holds it.
    for run in _BASE64.finditer(text):
        data = urlsafe_b64decode(run[0][: len(run[0]) // 4 * 4])
        if is_private_key(data) or private_key_line(data.decode("latin-1")):
            return text.count("\n", 0, run.start()) + 1
    return None
