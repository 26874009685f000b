"""The status page, as one HTML document that asks for nothing else.

The daemon and the report send the same one. Its modules are joined in the order in which they import each
other, so their top-level names must differ. The policy admits that script and that style sheet by their
digests, and nothing more: should a name ever be taken for markup, it could neither run nor fetch.
"""

import base64
import hashlib
import re
from importlib.resources import files
from typing import NamedTuple

_IMPORT = re.compile(r'^import \{[^}]*\} from "\./([\w-]+\.js)";\n', re.MULTILINE)
_EXPORT = re.compile(r"^export ", re.MULTILINE)


class Document(NamedTuple):
    html: str
    policy: str


def live_page() -> Document:
    return _document("", "; connect-src 'self'")


def report_page(data: bytes) -> Document:
    """`data` is JSON, which the page shows in place of a daemon's answers."""
    # With no < in it, no name can end the element.
    text = data.decode().replace("<", "\\u003c")
    return _document(f'<script type="application/json" id="report">{text}</script>', "")


def _asset(name: str) -> str:
    return (files(__name__) / "assets" / name).read_text(encoding="utf-8")


def _joined(name: str, seen: set[str]) -> str:
    if name in seen:
        return ""
    seen.add(name)
    source = _asset(name)
    imported = "".join(_joined(other, seen) for other in _IMPORT.findall(source))
    return imported + _EXPORT.sub("", _IMPORT.sub("", source))


def _digest(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


def _document(data: str, more_policy: str) -> Document:
    script, style = _joined("main.js", set()), _asset("page.css") + _asset("charts.css")
    policy = (
        f"default-src 'none'; script-src {_digest(script)}; style-src {_digest(style)}; img-src data:; "
        f"base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'{more_policy}"
    )
    return Document(_asset("page.html").format(policy=policy, style=style, data=data, script=script), policy)
