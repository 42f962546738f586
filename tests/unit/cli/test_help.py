"""`--help`, and completion as bash does it."""

import re
import shlex

import pytest
from typer.main import get_command
from typer.testing import CliRunner

from eksid.cli.main import app
from eksid_core.model.policies import parse_policy
from tests.support.paths import ROOT

COMMANDS = get_command(app).commands


def help_of(*command):
    return (
        CliRunner().invoke(app, [*command, "--help"], prog_name="eksid", terminal_width=78).output
    )


def test_help_groups_the_commands_as_the_reference_does():
    documented = {}
    for section in ROOT.joinpath("docs/cli.md").read_text().split("\n## ")[1:]:
        if names := re.findall(r"^\| `eksid (\w+)", section, re.M):
            documented[section.partition("\n")[0]] = list(dict.fromkeys(names))
    _options, *groups = re.findall(r"^([\w ]+):\n((?:  .*\n)+)", help_of(), re.M)

    shown = [(heading, re.findall(r"^  (\w+)", rows, re.M)) for heading, rows in groups]
    assert shown == list(documented.items())


def test_each_summary_is_whole_and_on_one_line():
    shown = help_of()
    for name, command in COMMANDS.items():
        summary = command.help.partition("\n\n")[0]
        assert summary.endswith(".")
        assert re.search(rf"^  {name} +{re.escape(summary)}$", shown, re.M), name


def test_the_examples_parse_and_fit_on_a_line():
    examples = [
        (name, line)
        for name in COMMANDS
        for line in re.findall(r"^    eksid .*", help_of(name), re.M)
    ]
    assert {"validate", "plan", "apply", "status", "explain", "who", "grant"} <= dict(
        examples
    ).keys()
    for name, line in examples:
        _, command, *arguments = shlex.split(line)
        assert (command, len(line) <= 80) == (name, True), line
        COMMANDS[name].make_context(name, arguments)


def offered(monkeypatch, capsys, *words):
    """Returns what a Tab offers for the last of these words."""
    monkeypatch.setenv("_EKSID_COMPLETE", "complete_bash")
    monkeypatch.setenv("COMP_WORDS", "\n".join(("eksid", *words)))
    monkeypatch.setenv("COMP_CWORD", str(len(words)))
    with pytest.raises(SystemExit):
        app([], prog_name="eksid")
    return capsys.readouterr().out.split()


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("rev", "review revoke"),
        ("--stack other rev", "review revoke"),
        ("plan --de", "--deep"),
        ("plan --deep --de", ""),
        ("plan --fail-on new", "new-attention"),
        ("files sh", "show"),
        ("role ex", "external-dns external-secrets"),
        ("role velero ex", ""),
        ("grant --access ad", "admin admin-view"),
        ("grant --access view ed", "edit"),
        ("grant --pod-identity karp", "karpenter"),
        ("grant --irsa velero karp", "karpenter"),
        ("explain --service-account karp", "karpenter"),
        ("issuer lab --service-account karp", "karpenter"),
        ("plan --tag eksid/irsa=karp", "eksid/irsa=karpenter"),
        ("validate --tag eksid/access/dev=vi", "eksid/access/dev=view"),
        # Bash makes a word of each `=`.
        ("validate --tag eksid/access = vi", "view"),
        ("plan --tag eksid/access = view --tag eksid/irsa = v", "velero vpc-cni vpc-cni-ipv6"),
        ("plan --tag eksid/access = view vi", ""),
        ("validate --tag eksid/access=view vi", ""),
        ("validate --tag eksid/groups = vi", ""),
    ],
)
def test_a_tab_offers_what_may_come_next(monkeypatch, capsys, line, expected):
    assert offered(monkeypatch, capsys, *line.split()) == expected.split()


def test_every_offered_policy_is_one_of_aws_s(monkeypatch, capsys):
    names = offered(monkeypatch, capsys, "grant", "--access", "")
    assert {parse_policy(name).name for name in names} == {n for n in names if n.endswith("Policy")}
