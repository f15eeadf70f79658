"""One HTML file that needs nothing else. Pictures are embedded, and no script runs."""

import base64
import zlib
from collections.abc import Callable, Iterable
from html import escape
from pathlib import Path
from typing import Any

from dwsc import __version__
from dwsc.engine.destinations import claim, write_bytes
from dwsc.plot.drawing import rendered

_STYLE = """
body {
  font: 15px/1.45 system-ui, sans-serif; color: #1d2329;
  max-width: 1100px; margin: 2em auto; padding: 0 1em
}
h1, h2, h3 { font-weight: 600; overflow-wrap: anywhere }
h2 { margin-top: 1.8em }
h3 { margin: 0; font-size: 1em }
table { border-collapse: collapse; margin: 1em 0; font-variant-numeric: tabular-nums }
th, td {
  padding: .25em .8em; border-bottom: 1px solid #dde2e6; text-align: left; vertical-align: top
}
img { max-width: 100% }
footer { margin-top: 3em; color: #66707a; font-size: .85em }
.cards { display: grid; grid-template-columns: repeat(auto-fill, minmax(240px, 1fr)); gap: 1em }
.card { border: 1px solid #dde2e6; border-radius: 6px; padding: .7em; overflow-wrap: anywhere }
.card table { margin: .3em 0; width: 100% }
.card p { margin: .4em 0 }
.failed { border-color: #c0392b; background: #fdf3f2 }
.undone { border-color: #66707a; background: #f4f6f7 }
.doubtful { border-color: #d68910; background: #fefaf0 }
"""
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_PAGE = """<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<meta name="viewport" content="width=device-width">
<title>{title}</title>
<style>{style}</style>
</head>
<body>
<h1>{title}</h1>
{body}
<footer>dwsc {version}, which is not a medical device.</footer>
</body>
</html>
"""


def heading(text: str, level: int = 2) -> str:
    return f"<h{level}>{escape(text)}</h{level}>"


def paragraph(text: str) -> str:
    return f"<p>{escape(text)}</p>"


def picture(
    description: str,
    draw: Callable[[Any], object],
    size: tuple[float, float],
    columns: int = 1,
    rows: int = 1,
) -> str:
    """An embedded image of what `draw` puts on its axes. The parameters are those of `rendered`."""
    encoded = base64.b64encode(rendered(draw, size, columns, rows=rows)).decode()
    return f'<img alt="{escape(description)}" src="data:image/png;base64,{encoded}">'


def check_report(path: Path, overwrite: bool) -> None:
    """Refuse to replace anything but an earlier report that nobody has edited."""
    if path.exists():
        content = path.read_bytes() if path.is_file() else b""
        page, _, _ = content.rpartition(b"<!--")
        if content != _with_checksum(page):
            claim(path, "is not a report as dwsc wrote it", overwrite)


def write_report(path: Path, title: str, parts: Iterable[str]) -> None:
    """Write a page of these `parts`, which are HTML. `path` has passed `check_report`."""
    page = _PAGE.format(
        policy=_POLICY,
        title=escape(title),
        style=_STYLE,
        body="\n".join(parts),
        version=__version__,
    )
    write_bytes(path, _with_checksum(page.encode(errors="replace")), overwrite=True)


def _with_checksum(page: bytes) -> bytes:
    """The page with a last comment by which an edit shows."""
    return page + f"<!-- dwsc {zlib.crc32(page):08x} -->\n".encode()
