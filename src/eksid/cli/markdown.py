"""Writes a plan as a pull-request comment.

Users' text stands only in code spans, and in fences with each line after a mark of ours. So it
cannot end either, make a link or mention anyone.
"""

from collections.abc import Callable, Iterable, Sequence
from textwrap import TextWrapper

from eksid.api.escaping import printable
from eksid.api.plan.effects import PlannedRow, PlannedStep
from eksid.api.plan.plans import Plan
from eksid.api.repeats import items_once, lines_once
from eksid.cli.grants import paragraphs
from eksid.cli.output import say_document
from eksid.cli.plan_lines import Group, admin_lines, edit_groups, gain_groups, headline, step_groups
from eksid_core.model.commands import command
from eksid_core.model.names import count

LIMIT = 65_000  # bytes, and so characters too. GitHub takes 65,536.
_OURS = 3_000  # kept for the headings and the notes on what was left out
_LONGEST_LINE = 1_000
_LEAST_SHARE = 3_000  # kept for each other section, however many gains there are
_GAINS = "Gives or allows more"
_UNCERTAIN = "Possible administrators, depending on RBAC in the cluster"

Sections = dict[str, list[str]]  # lines, by title


def say_markdown(plan: Plan) -> None:
    """Prints the comment."""
    say_document(markdown(plan))


def markdown(plan: Plan) -> str:
    """Returns the comment, of at most `LIMIT` bytes.

    Only what gives nothing new is folded. If anything else is cut, the headline says so.
    """
    troubled = [row for row in plan.grants if row.needs_attention and not row.ended]
    new_rows = [row for row in troubled if row.caused or not plan.compared]
    old_rows = [row for row in troubled if not row.caused and plan.compared]
    later = [row for row in plan.grants if row.deferred and not row.needs_attention]

    def steps(chosen: Callable[[PlannedStep], bool]) -> list[str]:
        return _lines(step_groups(plan, filter(chosen, plan.changes)))

    def others(*, new: bool) -> list[str]:
        return steps(
            lambda step: (
                not (step.removes or step.makes_admin or step.may_make_admin)
                and new == (step.caused or not plan.compared)
            )
        )

    first = _wrapped(
        {
            "Could not be read, so this plan is incomplete": _marked(lines_once(plan.failures)),
            _GAINS: _lines(gain_groups(plan)),
            "Removals": steps(lambda step: step.removes),
            "New administrators": steps(lambda step: step.makes_admin),
            _UNCERTAIN: steps(lambda step: step.may_make_admin),
            "Other changes to access": others(new=True),
            "Given later": _row_lines(later),
            "Warnings": _marked(lines_once([*admin_lines(plan), *plan.warnings])),
            "Needs attention": _row_lines(new_rows),
            "Made by both Terraform and eksid": _marked(plan.collisions),
            "Unknown until apply": _marked(plan.unknown),
        }
    )
    folded = _wrapped(
        {
            "Changes to files": _lines(edit_groups(plan)),
            "Due before this change": others(new=False),
            "Needed attention before this change": _row_lines(old_rows),
        }
    )
    top = headline(plan, _code)
    room = LIMIT - _OURS - _size(top)
    shown = _fitted(first, room)
    folded = _fitted(folded, room - sum(map(_size, shown.values())))
    top += ["This plan is incomplete."] * bool(plan.failures)
    top += [f"This comment is cut short. Read all of `{command('plan')}` first."] * (shown != first)
    parts = ["### eksid", *(f"**{line}**" for line in top)]
    parts += [f"#### {title}\n\n{_fenced(lines)}" for title, lines in shown.items()]
    parts += [
        f"<details><summary>{title}</summary>\n\n{_fenced(lines)}\n\n</details>"
        for title, lines in folded.items()
    ]
    return "\n\n".join(parts) + "\n"


def _code(text: str) -> str:
    return "`" + printable(text).replace("`", "'") + "`"


def _lines(groups: Iterable[Group]) -> list[str]:
    marked = []
    for heading, lines in groups:
        marked += [f"# {heading}", *(f".{line}" if line[0] == " " else line for line in lines)]
    return marked


def _marked(lines: Iterable[str]) -> list[str]:
    return [f"! {line}" for line in lines]


def _row_lines(rows: Sequence[PlannedRow]) -> list[str]:
    found = items_once(paragraphs(rows, every_cluster=True))
    return _marked(
        f"{state} {'. '.join(filter(None, (title, ' '.join(filter(None, more)))))}"
        for state, title, *more in found
    )


def _wrapped(sections: Sections) -> Sections:
    """Drops empty sections, escapes the lines, and continues a long line on the next."""
    wrapper = TextWrapper(_LONGEST_LINE, subsequent_indent=".       ", break_on_hyphens=False)
    return {
        title: [piece for line in lines for piece in wrapper.wrap(printable(line))]
        for title, lines in sections.items()
        if lines
    }


def _fitted(sections: Sections, room: int) -> Sections:
    """Cuts the sections to fit. Short ones stay whole, and long ones share what the gains leave."""
    shown = dict(sections)
    others = sum(min(_size(v), _LEAST_SHARE) for title, v in shown.items() if title != _GAINS)
    order = sorted(shown, key=lambda title: (title != _GAINS, _size(shown[title])))
    for index, title in enumerate(order):
        lines, kept = shown[title], 0
        share = room - others if title == _GAINS else room // (len(shown) - index)
        for line in lines:
            if (size := _size([line])) > share:
                left_out = count(len(lines) - kept, "more line")
                shown[title] = [*lines[:kept], f"! {left_out}. `{command('plan')}` shows them all."]
                break
            kept, share, room = kept + 1, share - size, room - size
    return shown


def _size(lines: list[str]) -> int:
    return sum(len(line.encode()) + 1 for line in lines)


def _fenced(lines: list[str]) -> str:
    return "\n".join(["```diff", *lines, "```"])
