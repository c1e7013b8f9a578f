"""Self-contained HTML pages. All text is escaped here, and nothing is fetched from anywhere."""

import base64
from collections.abc import Iterable, Mapping, Sequence
from html import escape
from pathlib import Path

from lesionlab.core.io.atomic import write_atomically
from lesionlab.core.io.stills import encode
from lesionlab.core.masks.arrays import Mask, Pixels
from lesionlab.core.masks.overlay import overlaid

DISCLAIMER = "LesionLab is a research tool, not a medical device. It does not diagnose."
STYLE = (
    "body{font-family:sans-serif;max-width:70em;margin:2em auto;padding:0 1em}"
    "td{padding:1px 8px;vertical-align:top}figure{display:inline-block;margin:.4em;"
    "max-width:320px;vertical-align:top;overflow-wrap:anywhere}"
    "th{padding:1px 8px;text-align:left}td div{white-space:pre-wrap}"
)


def page_start(title: str) -> str:
    return (
        f'<!DOCTYPE html><html lang="en"><head><meta charset="utf-8"><title>{escape(title)}</title>'
        f"<style>{STYLE}</style></head><body>{element('h2', title)}"
    )


def page_end() -> str:
    return element("p", DISCLAIMER) + "</body></html>"


def write_page(path: Path, title: str, parts: Iterable[str]) -> None:
    write_atomically(
        path, "".join([page_start(title), *parts, page_end()]).encode(errors="replace")
    )


def element(tag: str, text: object) -> str:
    return f"<{tag}>{escape(str(text))}</{tag}>\n"


def table(rows: Iterable[Sequence[object]], *, wrap: bool = True) -> str:
    style = "" if wrap else ' style="white-space:nowrap"'
    return markup_table([f"<div{style}>{escape(str(cell))}</div>" for cell in row] for row in rows)


def headed_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    heading = "".join(f'<th align="left">{escape(each)}</th>' for each in headings)
    return table(rows).replace("<table>", f"<table><tr>{heading}</tr>", 1)


def markup_table(rows: Iterable[Sequence[str]]) -> str:
    """For cells that this module has made."""
    lines = ("<tr>" + "".join(f"<td>{cell}</td>" for cell in row) + "</tr>" for row in rows)
    return f"<table>{''.join(lines)}</table>\n"


def mask_figures(pixels: Pixels, masks: Mapping[str, Mask], side: int) -> list[str]:
    """One image under each of several masks, which are named by their captions."""
    return [figure(overlaid(pixels, mask, side), caption) for caption, mask in masks.items()]


def figure(pixels: Pixels, caption: str) -> str:
    data = base64.b64encode(encode(pixels, ".jpg")).decode()
    return (
        f'<figure><img alt="{escape(caption)}" src="data:image/jpeg;base64,{data}"><br>'
        f"{escape(caption)}</figure>\n"
    )
