"""Packs a page into one HTML file that needs, and is allowed, nothing from anywhere else."""

import base64
import hashlib
import json
from datetime import datetime
from importlib.resources import files
from string import Template
from typing import Any

from eksid.api.access.inventory import Question
from eksid.api.escaping import printable
from eksid_core.model.text import show_time

_SHARED = "eksid.cli.pages"


def document(package: str, title: str, data: dict[str, Any]) -> str:
    """Joins the package's page.html, page.css and page.js to the shared files and the data.

    The result is ASCII throughout, so that no shell's redirection can spoil it.
    """
    style = _asset(_SHARED, "shared.css") + _asset(package, "page.css")
    script = _asset(_SHARED, "shared.js") + _asset(package, "page.js")
    return Template(_asset(_SHARED, "document.html")).substitute(
        title=title,
        body=_asset(package, "page.html"),
        style=style,
        style_hash=_hash(style),
        script=script,
        script_hash=_hash(script),
        # With no < in it, the data cannot close its element. The script shows it only as text.
        data=json.dumps(_printable(data), separators=(",", ":")).replace("<", "\\u003c"),
    )


def byline(command: str, question: Question, taken: datetime) -> str:
    """Says which command made the page, with which filters, and when."""
    asked = {name: getattr(question, name) for name in ("cluster", "principal", "namespace")}
    flags = [f"--{name} {value}" for name, value in asked.items() if value is not None]
    return f"{' '.join(['eksid', command, *flags])}, at {show_time(taken)}"


def _printable(value: object) -> object:
    """Escapes control and direction characters in every string of the data."""
    if isinstance(value, dict):
        return {key: _printable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_printable(item) for item in value]
    return printable(value) if isinstance(value, str) else value


def _asset(package: str, name: str) -> str:
    return files(package).joinpath(name).read_text("ascii")


def _hash(text: str) -> str:
    return "sha256-" + base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()
