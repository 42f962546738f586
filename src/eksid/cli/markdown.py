"""Writes a plan as a pull-request comment.

Users' text stands only inside code fences, each line after a mark of ours, so it cannot end a
fence, make a link or mention anyone.
"""

from collections.abc import Iterable, Sequence

from eksid.api.escaping import printable
from eksid.api.plan.effects import PlannedRow
from eksid.api.plan.plans import Plan
from eksid.cli.grants import paragraphs
from eksid.cli.output import say_document
from eksid.cli.plan_lines import Group, admin_lines, edit_groups, step_groups, summary
from eksid_core.model.commands import command
from eksid_core.model.names import count

LIMIT = 65_000  # bytes, and so characters too. GitHub takes 65,536.
_OURS = 3_000  # kept for the summary, the headings and the notes on what was left out
_LONGEST_LINE = 1_000

Sections = dict[str, list[str]]  # lines, by title


def say_markdown(plan: Plan) -> None:
    """Prints the comment."""
    say_document(markdown(plan))


def markdown(plan: Plan) -> str:
    """Returns the comment, of at most `LIMIT` bytes."""
    troubled = [row for row in plan.grants if row.needs_attention and not row.ended]
    new_rows = [row for row in troubled if row.caused or not plan.compared]
    old_rows = [row for row in troubled if not row.caused and plan.compared]
    others = [step for step in plan.changes if not (step.removes or step.makes_admin)]
    first = {
        "Could not be read, so this plan is incomplete": _marked(plan.failures),
        "Removals": _lines(step_groups(plan, (s for s in plan.changes if s.removes))),
        "New administrators": _lines(step_groups(plan, (s for s in plan.changes if s.makes_admin))),
        "Warnings": _marked([*admin_lines(plan), *plan.warnings]),
        "Needs attention": _row_lines(new_rows),
        "Made by both Terraform and eksid": _marked(plan.collisions),
        "Unknown until apply": _marked(plan.unknown),
    }
    folded = {
        "Changes to files": _lines(edit_groups(plan)),
        "Other changes to access": _lines(step_groups(plan, others)),
        "Needed attention before this change": _row_lines(old_rows),
    }
    first = _fitted(first, LIMIT - _OURS)
    folded = _fitted(folded, LIMIT - _OURS - sum(map(_size, first.values())))
    parts = [f"### eksid\n\n**{summary(plan)}**"]
    parts += [f"#### {title}\n\n{_fenced(lines)}" for title, lines in first.items()]
    parts += [
        f"<details><summary>{title}</summary>\n\n{_fenced(lines)}\n\n</details>"
        for title, lines in folded.items()
    ]
    return "\n\n".join(parts) + "\n"


def _lines(groups: Iterable[Group]) -> list[str]:
    marked = []
    for heading, lines in groups:
        marked += [f"# {heading}", *(f".{line}" if line[0] == " " else line for line in lines)]
    return marked


def _marked(lines: Iterable[str]) -> list[str]:
    return [f"! {line}" for line in lines]


def _row_lines(rows: Sequence[PlannedRow]) -> list[str]:
    return _marked(f"{state} {'. '.join(filter(None, text))}" for state, *text in paragraphs(rows))


def _fitted(sections: Sections, room: int) -> Sections:
    """Cuts the sections to fit. Short ones stay whole, and long ones share the rest."""
    shown = {title: list(map(_safe, lines)) for title, lines in sections.items() if lines}
    for index, title in enumerate(sorted(shown, key=lambda title: _size(shown[title]))):
        lines, kept, share = shown[title], 0, room // (len(shown) - index)
        for line in lines:
            if (size := _size([line])) > share:
                left_out = count(len(lines) - kept, "more line")
                shown[title] = [*lines[:kept], f"! {left_out}. `{command('plan')}` shows them all."]
                break
            kept, share, room = kept + 1, share - size, room - size
    return shown


def _safe(line: str) -> str:
    text = printable(line)
    return text if len(text) <= _LONGEST_LINE else f"{text[:_LONGEST_LINE]} ... (cut short)"


def _size(lines: list[str]) -> int:
    return sum(len(line.encode()) + 1 for line in lines)


def _fenced(lines: list[str]) -> str:
    return "\n".join(["```diff", *lines, "```"])
