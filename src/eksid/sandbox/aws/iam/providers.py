"""OpenID Connect providers."""

import re

from moto.iam.models import OpenIDConnectProvider

from eksid.sandbox.aws.call import AwsError, Json
from eksid.sandbox.aws.iam import tags
from eksid.sandbox.aws.iam.context import Context, over_quota, violation

# What IAM would have fetched from the issuer.
_THUMBPRINT = "9e99a48a9960b14926bb7f3b02e22da2b0ab7280"
_THUMBPRINT_LIMIT = 5
_CLIENT_ID_LIMIT = 100


def create(ctx: Context) -> Json:
    """Answers CreateOpenIDConnectProvider."""
    url, providers = ctx.params["Url"], ctx.backend.open_id_providers
    if not (parts := re.fullmatch(r"(https://[^\s/:?#]+)(?::443)?(/[^\s?#]*)?([?#]\S*)?", url)):
        raise AwsError("ValidationError", "Invalid Open ID Connect Provider URL.")
    if parts[3]:
        raise AwsError("InvalidInput", "Unknown")
    url = parts[1] + (parts[2] or "")
    thumbprints = [each.lower() for each in ctx.params.get("ThumbprintList") or [_THUMBPRINT]]
    if len(thumbprints) > _THUMBPRINT_LIMIT:
        message = f"Thumbprint list must contain fewer than {_THUMBPRINT_LIMIT} entries."
        raise AwsError("InvalidInput", message)
    if any(len(thumbprint) != 40 for thumbprint in thumbprints):
        raise violation("thumbprintList", "have length equal to 40")
    client_ids = list(dict.fromkeys(ctx.params.get("ClientIDList", [])))
    provider = OpenIDConnectProvider(
        ctx.call.account, ctx.call.region, url, thumbprints, client_ids, {}
    )
    _set_tags(provider, tags.merged([], ctx.params.get("Tags", []), str))
    if provider.arn in providers:
        raise AwsError("EntityAlreadyExists", f"Provider with url {url} already exists.", 409)
    if len(providers) >= ctx.quotas.oidc_providers:
        raise over_quota("OpenIdConnectProvidersPerAccount", ctx.quotas.oidc_providers)
    providers[provider.arn] = provider
    return {"OpenIDConnectProviderArn": provider.arn, "Tags": _tags(provider) or None}


def get(ctx: Context) -> Json:
    """Answers GetOpenIDConnectProvider."""
    provider = _provider(ctx)
    return {
        "Url": provider.url,
        "ClientIDList": provider.client_id_list,
        "ThumbprintList": provider.thumbprint_list,
        "CreateDate": provider.create_date,
        "Tags": sorted(_tags(provider), key=lambda tag: tag["Key"]),
    }


def delete(ctx: Context) -> Json:
    """Answers DeleteOpenIDConnectProvider."""
    arn = ctx.params["OpenIDConnectProviderArn"]
    if not ctx.backend.open_id_providers.pop(arn, None):
        raise AwsError("NoSuchEntity", f"OpenId connect Provider {arn} cannot be found.", 404)
    return {}


def add_client_id(ctx: Context) -> Json:
    """Answers AddClientIDToOpenIDConnectProvider."""
    client_ids = _provider(ctx).client_id_list
    if ctx.params["ClientID"] not in client_ids:
        if len(client_ids) >= _CLIENT_ID_LIMIT:
            raise over_quota("ClientIdsPerOpenIdConnectProvider", _CLIENT_ID_LIMIT)
        client_ids.append(ctx.params["ClientID"])
    return {}


def remove_client_id(ctx: Context) -> Json:
    """Answers RemoveClientIDFromOpenIDConnectProvider."""
    provider = _provider(ctx)
    provider.client_id_list = [c for c in provider.client_id_list if c != ctx.params["ClientID"]]
    return {}


def tag(ctx: Context) -> Json:
    """Answers TagOpenIDConnectProvider."""
    provider = _provider(ctx)
    _set_tags(provider, tags.merged(_tags(provider), ctx.params["Tags"], str))
    return {}


def untag(ctx: Context) -> Json:
    """Answers UntagOpenIDConnectProvider."""
    provider = _provider(ctx)
    _set_tags(provider, tags.without(_tags(provider), ctx.params["TagKeys"], str))
    return {}


def _provider(ctx: Context) -> OpenIDConnectProvider:
    arn = ctx.params["OpenIDConnectProviderArn"]
    if provider := ctx.backend.open_id_providers.get(arn):
        return provider
    raise AwsError("NoSuchEntity", f"OpenIDConnect Provider not found for arn {arn}", 404)


def _tags(provider: OpenIDConnectProvider) -> tags.Tags:
    return list(provider.tags.values())


def _set_tags(provider: OpenIDConnectProvider, new: tags.Tags) -> None:
    provider.tags = {tag["Key"]: tag for tag in new}
