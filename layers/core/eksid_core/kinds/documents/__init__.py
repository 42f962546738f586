"""The two documents that make a self-managed cluster an OIDC issuer."""

from eksid_core.kinds.documents.driver import DocumentsDriver
from eksid_core.kinds.documents.rules import IssuerDocuments
from eksid_core.kinds.kind import Kind

KIND = Kind(IssuerDocuments(), DocumentsDriver)
