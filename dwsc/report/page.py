"""One HTML file that needs nothing else: pictures are embedded, all text is escaped, and no script runs."""

import base64
import zlib
from collections.abc import Iterable
from html import escape
from pathlib import Path

from dwsc import __version__
from dwsc.engine.destinations import check_destination, claim, write_bytes

_STYLE = """
body { font: 15px/1.45 system-ui, sans-serif; color: #1d2329; max-width: 1100px; margin: 2em auto; padding: 0 1em }
h1, h2, h3 { font-weight: 600; overflow-wrap: anywhere } h2 { margin-top: 1.8em } h3 { margin: 0; font-size: 1em }
table { border-collapse: collapse; margin: 1em 0; font-variant-numeric: tabular-nums }
th, td { padding: .25em .8em; border-bottom: 1px solid #dde2e6; text-align: left; vertical-align: top }
img { max-width: 100% } footer { margin-top: 3em; color: #66707a; font-size: .85em }
.cards { display: grid; grid-template-columns: repeat(auto-fill, minmax(240px, 1fr)); gap: 1em }
.card { border: 1px solid #dde2e6; border-radius: 6px; padding: .7em; overflow-wrap: anywhere }
.card table { margin: .3em 0; width: 100% } .card p { margin: .4em 0 }
.failed { border-color: #c0392b; background: #fdf3f2 } .doubtful { border-color: #d68910; background: #fefaf0 }
"""
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"


def heading(text: str, level: int = 2) -> str:
    return f"<h{level}>{escape(text)}</h{level}>"


def paragraph(text: str) -> str:
    return f"<p>{escape(text)}</p>"


def picture(content: bytes, description: str) -> str:
    return f'<img alt="{escape(description)}" src="data:image/png;base64,{base64.b64encode(content).decode()}">'


def check_report(path: Path, inputs: Iterable[Path], overwrite: bool) -> None:
    """An earlier report that nobody has edited may be replaced."""
    check_destination(path, inputs)
    if path.exists():
        content = path.read_bytes() if path.is_file() else b""
        if content != _sealed(content.rpartition(b"<!--")[0]):
            claim(path, "is not a report as dwsc wrote it", overwrite)


def write_report(path: Path, title: str, parts: Iterable[str]) -> None:
    """`parts` are HTML, and `path` has passed `check_report`."""
    head = f'<meta charset="utf-8"><meta http-equiv="Content-Security-Policy" content="{_POLICY}">'
    head += f'<meta name="viewport" content="width=device-width"><title>{escape(title)}</title><style>{_STYLE}</style>'
    body = "\n".join(
        [
            heading(title, 1),
            *parts,
            f"<footer>dwsc {__version__}, which is not a medical device.</footer>",
        ]
    )
    page = f'<!doctype html>\n<html lang="en"><head>{head}</head>\n<body>{body}</body></html>\n'
    write_bytes(path, _sealed(page.encode(errors="replace")), overwrite=True)


def _sealed(content: bytes) -> bytes:
    return content + f"<!-- dwsc {zlib.crc32(content):08x} -->\n".encode()
