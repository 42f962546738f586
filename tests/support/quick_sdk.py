"""Takes boto3's and Typer's repeated work out of the tests.

Each test starts five functions and runs the CLI, and each of those makes a session and clients.
They still do, with their own hooks and retry quotas. Only what never changes is shared.
"""

import contextvars
import io
from copy import copy
from functools import cache
from importlib.machinery import SourceFileLoader

import typer.main
from botocore import auth, client, errorfactory, hooks, regions, session, useragent
from botocore.awsrequest import AWSResponse
from botocore.exceptions import ConnectionClosedError, NoCredentialsError
from botocore.httpsession import URLLib3Session

from eksid.sandbox.aws.moto_services import shared_loader

_MOST_REMEMBERED = 10_000


def share_what_never_changes(monkeypatch):
    def once(owner, name, key):
        monkeypatch.setattr(owner, name, _remembered(getattr(owner, name), key))

    def by_service(_, name, *more, **options):
        return name

    monkeypatch.setattr(session, "create_loader", shared_loader)
    monkeypatch.setattr(
        session, "ClientExceptionsFactory", cache(errorfactory.ClientExceptionsFactory)
    )
    once(client.ClientCreator, "_load_service_model", by_service)
    once(client.ClientCreator, "_create_client_class", by_service)
    once(regions, "EndpointProvider", lambda ruleset_data, **_: id(ruleset_data))
    once(hooks.EventAliaser, "_alias_event_name", lambda _, name: name)
    monkeypatch.setattr(hooks, "accepts_kwargs", lambda _: True)
    tree = hooks._PrefixTrie
    monkeypatch.setattr(tree, "_recursive_copy", lambda _, attributes: dict(attributes))
    monkeypatch.setattr(tree, "append_item", _on_its_own_branch(tree.append_item))
    monkeypatch.setattr(tree, "remove_item", _on_its_own_branch(tree.remove_item))
    built_in = session.Session()._original_handler
    monkeypatch.setattr(session, "HierarchicalEmitter", lambda: copy(built_in))
    monkeypatch.setattr(session.Session, "_register_builtin_handlers", lambda *_: None)
    monkeypatch.setattr(client.BaseClient, "get_paginator", _one_paginator_for_each_client)
    once(useragent, "sanitize_user_agent_string_component", lambda *a, **k: (*a, *k.values()))
    # Each function imports the handlers afresh, and Python may be told to keep no bytecode.
    once(SourceFileLoader, "source_to_code", lambda _, source, path, **__: (source, path))
    monkeypatch.setattr(typer.main, "get_command", cache(typer.main.get_command))


def _remembered(function, key):
    """Caches a function whose arguments cannot be hashed. `key` takes the same arguments."""
    results = {}

    def recall(*arguments, **named):
        known = key(*arguments, **named)
        try:
            return results[known]
        except KeyError:
            pass
        if len(results) >= _MOST_REMEMBERED:
            results.clear()
        result = results[known] = function(*arguments, **named)
        return result

    return recall


def _one_paginator_for_each_client(owner, operation_name, make=client.BaseClient.get_paginator):
    if (key := f"paginator {operation_name}") not in owner._cache:
        owner._cache[key] = make(owner, operation_name)
    return owner._cache[key]


def _on_its_own_branch(change):
    """A client shares its session's tree of hooks, so a change first copies what it touches."""

    def copied(node):
        values = node["values"] and hooks.NodeList(*map(list, node["values"]))
        return {**node, "values": values, "children": dict(node["children"])}

    def changing(tree, key, *args, **kwargs):
        node = tree._root = copied(tree._root)
        for part in key.split("."):
            children = node["children"]
            if part not in children:
                break
            node = children[part] = copied(children[part])
        return change(tree, key, *args, **kwargs)

    return changing


def skip_the_socket(monkeypatch, server):
    """Hands this process's requests to the server. Uploads still go over HTTP."""
    over_http = URLLib3Session.send

    def send(self, request):
        body = request.body or b""
        if not request.url.startswith(f"{server.url}/") or not isinstance(body, str | bytes):
            return over_http(self, request)
        headers = {k: v if isinstance(v, str) else v.decode() for k, v in request.headers.items()}
        try:
            status, headers, body = contextvars.Context().run(
                server.answer,
                request.method,
                request.url.removeprefix(server.url),
                {"Host": server.url.removeprefix("http://"), **headers},
                body.encode() if isinstance(body, str) else body,
            )
        except ConnectionError as error:
            raise ConnectionClosedError(endpoint_url=request.url, request=request) from error
        return AWSResponse(request.url, int(status[:3]), headers, _Body(body))

    monkeypatch.setattr(URLLib3Session, "send", send)
    monkeypatch.setattr("botocore.endpoint.get_environ_proxies", lambda _: {})
    monkeypatch.setattr("botocore.utils.get_environ_proxies", lambda _: {})
    monkeypatch.setattr(URLLib3Session, "_get_ssl_context", lambda _: None)
    monkeypatch.setitem(auth.AUTH_TYPE_MAPS, "v4", _ScopeOnly)


class _ScopeOnly(auth.SigV4Auth):
    """Of a signature in a header, the sandbox reads only the key, region and service.

    Presigned requests, which it checks, have a signer of their own and are really signed.
    """

    def add_auth(self, request):
        if self.credentials is None:
            raise NoCredentialsError
        request.context["timestamp"] = "20300101T000000Z"
        request.headers["Authorization"] = f"AWS4-HMAC-SHA256 Credential={self.scope(request)}"


class _Body(io.BytesIO):
    def stream(self):
        yield self.read()
