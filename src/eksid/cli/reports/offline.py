"""Prints the results of `validate`."""

from eksid.api import offline
from eksid.api.mappings import FileErrors
from eksid.api.plan.denied import Denial
from eksid.api.repeats import items_once
from eksid.cli.output import say, say_labelled, say_warnings
from eksid_core.model.names import count


def _say_denials(denials: list[Denial], assumptions: list[str]) -> None:
    items = []
    for denial in denials:
        what = " ".join(filter(None, (denial.kind, denial.subject, f"({denial.source})")))
        items.append((denial.state, what, f"For example on {denial.cluster}.", denial.reason))
    for item in items_once(items):
        say_labelled(*item)
    say_warnings(assumptions)
    if not (denials or assumptions):
        say("The guardrails allow them on every cluster that they could select.")


def say_validation(result: offline.Validation, *, with_tags: bool, with_role: bool) -> None:
    """Prints what is valid, and each problem on standard error."""
    for path, file in result.files.items():
        if isinstance(file, FileErrors):
            for line in str(file).split("\n"):
                say(line, err=True)
        else:
            sizes = count(len(file.mappings), "mapping"), count(len(file.guardrails), "guardrail")
            say(f"{path} is valid: {', '.join(sizes)}.")
    messages = [problem.message for problem in result.problems if problem.file is None]
    for message in messages:
        say(message, err=True)
    if with_tags and not messages:
        say("The tags are valid.")
    if with_role and result.valid:
        _say_denials(result.denied, result.assumptions)
