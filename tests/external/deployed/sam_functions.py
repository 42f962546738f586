"""Prints each built function as `sam local invoke` sees it. Runs in SAM's own environment."""

import json
import sys

from samcli.lib.providers.sam_function_provider import SamFunctionProvider
from samcli.lib.providers.sam_stack_provider import SamLocalStackProvider

if __name__ == "__main__":
    stacks, _ = SamLocalStackProvider.get_stacks(sys.argv[1])
    functions = {
        function.name: {
            "code": function.codeuri,
            "handler": function.handler,
            "timeout": function.timeout,
            "variables": {k: str(v) for k, v in function.environment["Variables"].items()},
        }
        for function in SamFunctionProvider(stacks).get_all()
    }
    print(json.dumps(functions))
