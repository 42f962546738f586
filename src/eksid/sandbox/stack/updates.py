"""CloudFormation's updates of eksid's own stack, which here can change only its parameters."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

import yaml
from botocore.exceptions import BotoCoreError, ClientError

from eksid.sandbox.aws import AwsError, Call
from eksid.sandbox.aws.call import Json
from eksid.sandbox.aws.moto_services import not_implemented
from eksid.sandbox.stack.template import (
    StackError,
    Template,
    parse,
    resolve,
    resolve_source,
    stack_id,
)

_CODE = ("CodeUri", "ContentUri")  # building and packaging move these
_MALFORMED = (AttributeError, KeyError, TypeError, ValueError, yaml.YAMLError)
_NO_CHANGE = "No updates are to be performed."  # the AWS CLI looks for these words


class Updates:
    """Answers `aws cloudformation deploy` and `update-stack` for the stack in `path`."""

    def __init__(
        self, path: Path, s3: Callable[[], Any], install: Callable[[Template], None]
    ) -> None:
        self._path = path
        self._s3 = s3
        self._install = install
        self.proposed: dict[str, Template] = {}  # by the change set's name

    def handle(self, call: Call, deployed: Template) -> Json:
        """Answers a call that names the deployed stack."""
        name = call.params.get("ChangeSetName", "")
        try:
            match call.operation:
                case "GetTemplateSummary":
                    return {"Parameters": [{"ParameterKey": key} for key in deployed.parameters]}
                case "CreateStack":
                    message = f"Stack [{deployed.place.name}] already exists"
                    raise AwsError("AlreadyExistsException", message)
                case "UpdateStack":
                    self._update(deployed, self._asked_for(call, deployed))
                case "CreateChangeSet":
                    self.proposed[name] = self._asked_for(call, deployed)
                case "DescribeChangeSet" | "ExecuteChangeSet" if name not in self.proposed:
                    raise AwsError("ChangeSetNotFound", f"ChangeSet [{name}] does not exist", 404)
                case "DescribeChangeSet" if self.proposed[name].parameters == deployed.parameters:
                    return {"Status": "FAILED", "StatusReason": _NO_CHANGE}
                case "DescribeChangeSet":
                    return {"Status": "CREATE_COMPLETE", "ExecutionStatus": "AVAILABLE"}
                case "ExecuteChangeSet":
                    self._update(deployed, self.proposed[name])
                case _:
                    raise not_implemented(call)
        except StackError as error:
            raise AwsError("ValidationError", str(error)) from error
        return {"Id": name, "StackId": stack_id(deployed.place)}

    def _update(self, deployed: Template, new: Template) -> None:
        if new.parameters == deployed.parameters:
            raise StackError(_NO_CHANGE)
        self._install(new)
        self.proposed.clear()  # they were made for the stack as it was

    def _asked_for(self, call: Call, deployed: Template) -> Template:
        """Returns the stack that a call asks for. A parameter that it omits takes its default."""
        parameters = {
            given["ParameterKey"]: deployed.parameters.get(given["ParameterKey"], "")
            if given.get("UsePreviousValue")
            else given.get("ParameterValue", "")
            for given in call.params.get("Parameters", ())
        }
        own = resolve(self._path, deployed.place, parameters)
        if call.params.get("UsePreviousTemplate"):
            return own
        try:
            sent = resolve_source(parse(self._text(call.params)), Path(), own.place, parameters)
        except (BotoCoreError, ClientError, *_MALFORMED) as error:
            raise StackError(f"The template is not this version of eksid's: {error}") from error
        ours, theirs = _without_code(own), _without_code(sent)
        if changed := sorted(id for id in {*ours, *theirs} if ours.get(id) != theirs.get(id)):
            raise StackError(
                f"The sandbox changes only the parameters of its stack, and this template changes "
                f"{', '.join(changed)}. Deploy {self._path}."
            )
        return own

    def _text(self, params: Json) -> str:
        """Returns the call's template. One at a URL is read from the sandbox's own S3."""
        if "TemplateURL" not in params:
            return str(params["TemplateBody"])
        bucket, _, key = unquote(urlsplit(params["TemplateURL"]).path)[1:].partition("/")
        return str(self._s3().get_object(Bucket=bucket, Key=key)["Body"].read().decode())


def _without_code(template: Template) -> Mapping[str, object]:
    return {
        id: (each.type, {k: v for k, v in each.properties.items() if k not in _CODE})
        for id, each in template.resources.items()
    }
