"""Recognises a file to import by its content, and hands it to the right reader."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from eksid.api.mappings.documents import decode, read_bytes
from eksid.api.mappings.problems import FileErrors
from eksid.api.mappings.syntax.sections import FieldPath
from eksid.api.migrate import aws_auth, eksctl, service_accounts, terraform
from eksid.api.migrate.other_tools import advice_for
from eksid.api.migrate.rows import Found, SourceCluster
from eksid.api.migrate.values import Fields, Input
from eksid.api.terraform import kind_of
from eksid_core.model.names import some
from eksid_core.model.reasons import Reason
from eksid_core.model.text import Invalid

_UNKNOWN = (
    "This is nothing that eksid imports. Give the aws-auth ConfigMap, an eksctl ClusterConfig, "
    "or the output of `terraform show -json` or `kubectl get sa -A -o json`. "
    "For what any other tool has made, run `eksid import --live`."
)


@dataclass(frozen=True)
class _Object:
    """A document, or an item of a Kubernetes list."""

    given: Input
    path: FieldPath
    fields: Fields
    kind: str

    @property
    def place(self) -> str:
        return self.given.place((*self.path, "metadata"))

    @property
    def name(self) -> tuple[str, str]:
        metadata = self.fields.fields("metadata")
        return metadata.text("namespace"), metadata.text("name")


def read_file(path: Path, cluster: str | None) -> Found:
    """Returns the rows and notes from a file of any supported kind."""
    with _loading(path) as documents:
        return _read(documents, cluster)


def read_aws_auth(path: Path) -> aws_auth.ConfigMap:
    """Returns the one aws-auth ConfigMap in a file."""
    with _loading(path) as documents:
        objects = [each for document in documents for each in _objects(document)]
        maps = list(filter(_is_aws_auth, objects))
        if len(maps) != 1:
            held = some([repr(f"{e.kind} {'/'.join(e.name)}") for e in objects if e.kind], "object")
            raise Invalid(
                "--check needs exactly one 'ConfigMap kube-system/aws-auth', "
                f"and this has {held or 'nothing'}. "
                "Give the output of `kubectl get cm aws-auth -n kube-system -o yaml`."
            )
        return aws_auth.parse(maps[0].given.checked(), maps[0].path, maps[0].fields)


@contextmanager
def _loading(path: Path) -> Iterator[list[Input]]:
    """Yields the file's documents, and adds the file's name to any error about them."""
    data, where = read_bytes(path)
    try:
        yield _load(decode(data, where), where)
    except FileErrors:
        raise
    except Invalid as error:
        raise Invalid(f"{where}: {error}") from None


def _load(text: str, where: str) -> list[Input]:
    try:
        documents = Input.load(text, where)
        if len(documents) == 1:
            documents[0].checked()
    except FileErrors:
        if advice := advice_for(text):  # correcting its syntax would not help
            raise Invalid(advice) from None
        raise
    return documents


def _read(documents: list[Input], cluster: str | None) -> Found:
    if len(documents) == 1 and (kind := kind_of(documents[0].data)):
        if kind != "state":
            raise Invalid(
                "This is a plan or a raw state. Run `terraform show -json`, with no plan."
            )
        return terraform.read(documents[0], cluster)
    named = SourceCluster.parse(cluster) if cluster is not None else None
    objects = [each for document in documents for each in _objects(document)]
    configs = [each for each in objects if each.kind == "ClusterConfig"]
    maps = [each for each in objects if _is_aws_auth(each)]
    accounts = [each for each in objects if each.kind == "ServiceAccount"]
    if configs:
        config = _choose(configs, named)
        found = eksctl.read(config.given.checked(), named)
        for each in (*configs, *maps, *accounts):
            if each is not config:
                message = f"This {each.kind} was not read. Import it apart."
                found.say("warning", each.place, Reason("import-separately", message))
    elif maps or accounts or (documents and not objects):
        if named is None:
            raise Invalid("This does not say which cluster it is from. Add --cluster REGION/NAME.")
        found = _read_objects(documents[0].where, maps, accounts, named)
    elif documents and (advice := advice_for(documents[0].text)):
        raise Invalid(advice)
    elif any(each.kind == "ConfigMap" for each in objects):
        raise Invalid("EKS reads only the ConfigMap named aws-auth in kube-system. Give that one.")
    else:
        raise Invalid(_UNKNOWN)
    for each in objects:
        version = each.fields.get("apiVersion")
        if str(version).startswith("eks.") and (advice := advice_for(str(version))):
            found.say("warning", each.place, Reason("import-separately", advice))
    used = set(map(id, (*configs, *maps, *accounts)))
    if others := sorted({each.kind or "no kind" for each in objects if id(each) not in used}):
        message = f"Other objects were passed over: {', '.join(others)}."
        found.say("note", found.where, Reason("not-carried-over", message))
    return found


def _objects(given: Input) -> Iterator[_Object]:
    top = Fields(given.data if isinstance(given.data, dict) else None)
    kind = top.text("kind")
    if not kind.endswith("List"):
        yield _Object(given, (), top, kind)
        return
    for index, item in enumerate(top.items("items")):
        fields = Fields(item, "Each item")
        # The API server's own lists leave out their items' kind.
        item_kind = fields.text("kind") or kind.removesuffix("List")
        yield _Object(given, ("items", index), fields, item_kind)


def _is_aws_auth(each: _Object) -> bool:
    return each.kind == "ConfigMap" and each.name in (("", "aws-auth"), ("kube-system", "aws-auth"))


def _choose(configs: list[_Object], named: SourceCluster | None) -> _Object:
    if any(each.path for each in configs):
        raise Invalid("eksctl reads no ClusterConfig inside a list. Give it as a document.")
    fitting = [each for each in configs if named and each.name[1] == named.name] or configs
    if len(fitting) > 1:
        raise Invalid("This has several ClusterConfigs. Pick one with --cluster, or split it.")
    return fitting[0]


def _read_objects(
    where: str, maps: list[_Object], accounts: list[_Object], cluster: SourceCluster
) -> Found:
    found = Found("aws-auth" if maps else "service-accounts", where)
    # Applying a file leaves the last object of each name in force.
    in_force = {each.name: each for each in accounts}
    for each in (*maps, *accounts):
        last = maps[-1] if each.kind == "ConfigMap" else in_force[each.name]
        given = each.given.checked()
        if each is not last:
            message = f"Left out, since {last.place} replaces it."
            found.say("warning", each.place, Reason("not-in-force", message))
            continue
        if each.kind == "ConfigMap":
            part = aws_auth.read(given, each.path, each.fields, cluster)
        else:
            part = service_accounts.read(given, [(each.path, each.fields)], cluster)
        found.rows += part.rows
        found.notes += part.notes
    found.notes = list(dict.fromkeys(found.notes))
    return found
