"""The manual: its links, its words for the window, and Help."""

import re
import tomllib
from pathlib import Path

import pytest
from PySide6.QtCore import QUrl
from PySide6.QtGui import QTextDocument

from lesionlab.app.gui.dialogs.manual import ManualDialog
from lesionlab.core import manual

DOCS = manual.manual_folder()
PAGES = sorted(each.name for each in DOCS.glob("*.md"))


@pytest.mark.parametrize("page", [*PAGES, "../README.md", "../CHANGELOG.md"])
def test_every_link_leads_somewhere(page):
    for link in manual.read_page(page).links:
        name, _, anchor = link.partition("#")
        target = ((DOCS / page).parent / name if name else DOCS / page).resolve()
        assert target.is_file(), link
        assert page.startswith("..") or target.is_relative_to(DOCS), f"Help lacks {link}"
        assert not anchor or anchor in [e.anchor for e in manual.read_page(str(target)).sections], (
            link
        )


def test_every_page_is_in_the_contents_and_every_picture_is_small_and_used():
    listed = [page for part in manual.contents().values() for page in part]
    assert sorted([*listed, manual.CONTENTS]) == PAGES
    used = {link for page in PAGES for link in manual.read_page(page).links}
    for picture in (DOCS / "pictures").iterdir():
        assert f"pictures/{picture.name}" in used and picture.stat().st_size < 150_000


def test_a_wheel_carries_the_manual_where_help_looks_for_it(pytestconfig):
    project = tomllib.loads((pytestconfig.rootpath / "pyproject.toml").read_text("utf-8"))
    wheel = project["tool"]["hatch"]["build"]["targets"]["wheel"]
    assert "docs" in wheel["only-include"]
    assert Path(wheel["sources"]["docs"]).parts == manual.resource("manual").parts[-3:]


def test_every_menu_item_that_the_manual_names_exists(launch):
    menus = launch().window.bars.menus
    text = " ".join(" ".join((DOCS / page).read_text("utf-8").split()) for page in PAGES)
    named = re.findall(rf"({'|'.join(menus)}) > \*\*(.+?)\*\*", text)
    assert len(named) > 15
    for menu, item in named:
        assert item in [each.text().removesuffix("…") for each in menus[menu].actions()]


def test_help_shows_pictures_follows_links_and_searches(launch):
    user = launch()
    user.press("F1")
    dialog = user.window.findChild(ManualDialog)
    assert dialog.text.toPlainText().startswith("Reviewing") and not dialog.isModal()
    picture = dialog.text.document().resource(
        QTextDocument.ImageResource, QUrl("pictures/window.jpg")
    )
    assert picture.width() > 300
    dialog.text.anchorClicked.emit(QUrl("teams.md#backups"))
    top = dialog.text.cursorForPosition(dialog.text.rect().topLeft())
    assert dialog.text.toPlainText().startswith("Working as a team") and top.position() > 1000
    user.push(dialog.back_button)
    assert dialog.pages.currentItem().text().strip() == "Reviewing"
    dialog.search.setText("dice")
    assert dialog.text.toPlainText().startswith("Dice")
    for page in PAGES:
        dialog.go_to(page)
        assert len(dialog.text.toPlainText()) > 200
    dialog.close()
