"""Rewrites the stream and queue samples from what the functions really send each other."""

import json
from unittest.mock import patch

from eksid.sandbox import Sandbox
from eksid.sandbox.stack.functions import Function
from tests.external.deployed import story
from tests.external.deployed.support import ROOT

if __name__ == "__main__":
    with Sandbox(background=False, create_seconds=0) as sandbox:
        iam = sandbox.client("iam")
        story.apply_file(sandbox)
        story.create_cluster(iam, sandbox.client("eks"))
        story.create_role(iam)
        sandbox.settle()
        story.tag_role(iam)
        with patch.object(Function, "invoke", autospec=True, side_effect=Function.invoke) as spy:
            sandbox.run_ready()
    batches = {call.args[0].logical_id: call.args[1] for call in reversed(spy.call_args_list)}
    for name, function in [
        ("on_mapping_change/stream", "OnMappingChange"),
        ("reconcile/queue", "Reconcile"),
    ]:
        path = ROOT / "events" / f"{name}.json"
        path.parent.mkdir(exist_ok=True)
        path.write_text(json.dumps(batches[function], indent=2) + "\n")
