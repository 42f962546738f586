"""A self-managed cluster's OIDC documents."""

import json

from eksid_core.kinds.documents.spec import Documents
from eksid_core.model.text import canonical

# Below the issuer's URL. The template makes only objects with these names public.
DISCOVERY_PATH = ".well-known/openid-configuration"
JWKS_PATH = "keys.json"


def documents(issuer: str, jwks: str) -> Documents:
    """Returns the discovery document and the keys of the issuer at this URL."""
    discovery = {
        "issuer": issuer,
        "jwks_uri": f"{issuer}/{JWKS_PATH}",
        # OIDC requires the field, though nobody signs in.
        "authorization_endpoint": "urn:kubernetes:programmatic_authorization",
        "response_types_supported": ["id_token"],
        "subject_types_supported": ["public"],
        "id_token_signing_alg_values_supported": sorted(
            {key["alg"] for key in json.loads(jwks)["keys"]}
        ),
        "claims_supported": ["sub", "iss"],
    }
    return Documents(canonical(discovery), jwks)
