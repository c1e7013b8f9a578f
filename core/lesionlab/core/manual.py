"""The manual's Markdown pages as HTML, for Help. They are the files of docs/."""

import re
from functools import cache
from pathlib import Path
from typing import NamedTuple

from markdown_it import MarkdownIt

from lesionlab.core.system.locations import resource

CONTENTS = "index.md"
MAX_FOUND = 40


class Section(NamedTuple):
    page: str
    anchor: str
    title: str
    text: str

    @property
    def address(self) -> str:
        return f"{self.page}#{self.anchor}"


class Page(NamedTuple):
    html: str
    sections: list[Section]
    links: list[str]  # also to its pictures


def manual_folder() -> Path:
    """A wheel and a frozen build carry it among the resources. In a clone it is docs/."""
    packed = resource("manual")
    return packed if packed.is_dir() else packed.parents[3] / "docs"


def anchor_of(heading: str) -> str:
    """As GitHub makes it, so that one link serves both."""
    return re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-")


@cache
def read_page(name: str) -> Page:
    parser = MarkdownIt("commonmark", {"html": False}).enable("table")
    tokens = parser.parse((manual_folder() / name).read_text("utf-8"))
    sections: list[Section] = []
    links: list[str] = []
    for before, token in zip([None, *tokens], tokens, strict=False):
        parts = token.children or [token]
        text = "".join(each.content or " " * (each.type == "softbreak") for each in parts)
        links += [str(at) for each in parts if (at := each.attrGet("href") or each.attrGet("src"))]
        if before and before.type == "heading_open":
            before.attrSet("id", anchor_of(text))
            sections.append(Section(name, anchor_of(text), text, ""))
        elif text and sections:
            sections[-1] = sections[-1]._replace(text=f"{sections[-1].text} {text}")
    return Page(parser.renderer.render(tokens, parser.options, {}), sections, links)


def contents() -> dict[str, dict[str, str]]:
    """The parts of the manual, each with its pages' titles by their files' names."""
    parts = re.split(r"^## ", (manual_folder() / CONTENTS).read_text("utf-8"), flags=re.MULTILINE)
    return {
        part.partition("\n")[0]: {
            page: title for title, page in re.findall(r"^\| \[(.+?)\]\((.+?)\)", part, re.MULTILINE)
        }
        for part in parts[1:]
    }


def search(words: str) -> list[Section]:
    """The sections that hold every word. Those with the words in their heading come first."""
    wanted = words.casefold().split()
    pages = [page for part in contents().values() for page in part]
    found = [
        section
        for page in pages
        for section in read_page(page).sections
        if all(word in f"{section.title} {section.text}".casefold() for word in wanted)
    ]
    found.sort(key=lambda section: -sum(word in section.title.casefold() for word in wanted))
    return found[:MAX_FOUND]
