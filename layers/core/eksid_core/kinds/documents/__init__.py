"""The two documents that make a self-managed cluster an OIDC issuer."""

from typing import Literal

from eksid_core.kinds.documents.driver import DocumentsDriver
from eksid_core.kinds.documents.rules import IssuerDocuments
from eksid_core.kinds.documents.spec import Documents, Issuer
from eksid_core.kinds.kind import Kind
from eksid_core.store.schemas.parts import StoredAsk, StoredSpec

KIND = Kind(IssuerDocuments(), DocumentsDriver)


class StoredDocuments(StoredSpec, of=Documents):
    discovery: str
    jwks: str
    kind: Literal["documents"]


class StoredIssuer(StoredAsk, of=Issuer):
    url: str
    jwks: str
    kind: Literal["issuer"]
