import numpy as np
import pytest
from PySide6.QtCore import Qt
from PySide6.QtGui import QColor
from PySide6.QtTest import QTest
from PySide6.QtWidgets import (
    QAbstractButton,
    QAbstractItemView,
    QColorDialog,
    QComboBox,
    QLabel,
    QLineEdit,
    QWidget,
)

from lesionlab.app.gui.dialogs.export import ExportDialog
from lesionlab.app.gui.dialogs.fields import FieldsDialog, FieldTableDialog
from lesionlab.app.gui.dialogs.labels import MergeLabelDialog
from lesionlab.app.gui.dialogs.page import PageDialog
from lesionlab.app.gui.dialogs.readers import InstructionsDialog, ProtocolDialog, SettleDialog
from lesionlab.app.gui.panels.readers import READER_COLOURS
from lesionlab.core.fields import by_name
from lesionlab.core.masks.overlay import colour_of
from lesionlab.core.review.reader import remember_name
from lesionlab.core.review.review import Review
from tests.helpers import bytes_under, loose, make_images, read_csv, synced
from tests.readers import block, read


def lasso(user, left=40, width=60):
    right = left + width
    user.press("L")
    user.drag((left, 50), (right, 50), (right, 110), (left, 110))


def type_keys(user, text):
    for key in text:
        user.press({"\n": "Return", " ": "Space"}.get(key, key))


def shows(user, colour):
    return (user.screen() == colour).all(axis=2).any()


def begin_reading(user, experience):
    dialog = user.dialog(InstructionsDialog)
    QTest.keyClicks(dialog.experience, experience)
    QTest.keyClick(dialog.experience, Qt.Key_Return)
    user.wait_for_image()
    user.workspace.canvas.setFocus()


def become(user, name):
    user.choose("Your name")
    user.answer(name)


def add_colonoscopy_fields(user, required=False):
    dialog = user.menu("Fields", FieldsDialog)
    user.push(dialog.set_buttons["colonoscopy"])
    dialog.required.setChecked(required)
    dialog.accept()
    user.until(lambda: user.workspace.lesions.fields.boxes)
    user.workspace.canvas.setFocus()


def lesion_values(user):
    fields = user.session.review.setup.fields
    return [by_name(fields, each.fields) for each in user.session.image.document.lesions]


def test_two_blinded_readers_and_an_adjudicator_reach_the_report(launch, tmp_path, monkeypatch):
    remember_name("Ana")
    user = launch(make_images(tmp_path / "study", range(5)))
    add_colonoscopy_fields(user, required=True)
    dialog = user.menu("Protocol", ProtocolDialog)
    dialog.readers.setValue(2)
    dialog.drafts.setChecked(False)
    dialog.instructions.setPlainText("Include the <b>stalk</b>.")
    dialog.accept()
    readings = {  # each image's width, and the key of its Paris class
        "Ana": [(60, "3"), (60, "1"), (60, "4"), (0, ""), (60, "3")],
        "Ben": [(58, "3"), (30, "1"), (60, "3"), (0, ""), (0, "")],
    }
    for reader, own in readings.items():
        if reader == "Ben":
            become(user, "Ben")
        begin_reading(user, f"{reader}'s years")
        user.session.go_to(user.session.listing.at(0))
        assert not user.window.bars.actions["smart_click"].isEnabled()
        for place, (width, paris) in enumerate(own):
            user.until(lambda place=place: user.name == f"{place}.png")
            user.wait_for_draft()
            assert not user.mask.any()
            if width:
                lasso(user, width=width)
                user.press("Return")
                assert "Paris is required" in user.message
                user.press(paris, "Escape")
            user.press("Return" if width else "N")
        assert user.session.listing.tally["reviewed"] == 5
    become(user, "Lead")
    begin_reading(user, "professor")
    monkeypatch.setattr("lesionlab.app.gui.menus.study_commands.confirm", lambda *_: True)
    user.choose("Adjudicate")
    panel, listing = user.workspace.readers, user.session.listing
    user.until(lambda: listing.listed_names()[:3] == ["4.png", "1.png", "2.png"])
    for name, keys in ("4.png", "2N"), ("1.png", "0"), ("2.png", "0\n"):
        user.until(lambda name=name: user.name == name and panel.readings)
        user.wait_for_image()
        assert shows(user, READER_COLOURS[0]) and (
            name == "4.png" or shows(user, READER_COLOURS[1])
        )
        type_keys(user, keys)
        if name == "1.png":
            assert user.mask[80].sum() == 45 and lesion_values(user) == [{"Paris": "0-Ip"}]
            lasso(user, 60, 60)
            user.press("Return")
    assert "Paris is required" in user.message  # the readers were split on it
    user.press("Escape", "1", "Return")
    user.menu("Settle close readings together", SettleDialog).accept()
    assert "Settled 2 images" in user.read_message()
    user.until(lambda: listing.tally["reviewed"] == 5)
    page = user.menu("Agreement", PageDialog)
    assert "Ana and Ben: 5 images" in page.page.toPlainText()
    page.reject()
    for title in "Report (web page)", "Tables for Excel (CSV)":
        dialog = user.menu("Export", ExportDialog)
        dialog.format.setCurrentText(title)
        dialog.output.setText(str(tmp_path / title[0]))
        dialog.accept()
        assert "Exported 5 of 5" in user.read_message()
    report = (tmp_path / "R/report.html").read_text("utf-8").replace("&#x27;", "'")
    for fact in (
        "Two readers (Ana's years; Ben's years) reviewed five images",
        "who were blinded to each other's work",
        "allowed no help",
        f"mean Dice between readers was {(116 / 118 + 2 / 3 + 1) / 3:.2f}",
        "Cohen's kappa 0.55",
        "One adjudicator who had not read them settled five",
        "a reader's outline in 2",
        "in bulk in 2",
        "own outline in 1",
        "Include the &lt;b&gt;stalk",
        "professor",
    ):
        assert fact in report
    assert report.count("<svg") == 3
    lesions = read_csv(tmp_path / "T/lesions.csv", "utf-8-sig")
    assert [row["paris"] for row in lesions] == ["0-Is", "0-Ip", "0-IIa"]
    assert len(read_csv(tmp_path / "T/readings.csv", "utf-8-sig")) == 10


def all_text(window):
    texts = []
    for widget in window.findChildren(QWidget):
        texts += [widget.toolTip()]
        if isinstance(widget, QLabel | QLineEdit | QAbstractButton):
            texts.append(widget.text())
        elif isinstance(widget, QComboBox):
            texts.append(widget.currentText())
        elif isinstance(widget, QAbstractItemView) and (model := widget.model()):
            if isinstance(widget.parent().parent(), QComboBox):
                continue
            columns = 4 if model.index(0, 1).isValid() else 1
            cells = (model.index(r, c) for r in range(20) for c in range(columns))
            texts += [
                str(each.data(role)) for each in cells for role in (Qt.DisplayRole, Qt.ToolTipRole)
            ]
    return "\n".join(texts)


def views_of(user):
    """Every text and picture that the window has for its first images."""
    pictures, texts = [], []
    for place in range(3):
        user.session.go_to(user.session.listing.at(place))
        user.wait_for_draft()
        for tab in "History", "Model", "Lesions":
            user.show_tab(tab)
        user.until(
            lambda: len(user.workspace.canvas.badges) == len(user.session.image.document.lesions)
        )
        for keys in "", "CC", "UU":
            user.press(*keys[:1])
            pictures.append(user.screen().copy())
            user.press(*keys[1:])
        texts.append(all_text(user.window))
    user.press("G")
    grid, listing = user.workspace.grid, user.session.listing
    user.until(lambda: not user.workspace.assistant.segment_all.is_running)
    user.until(lambda: all(e.draft_id and grid.thumbnails.current(e) for e in listing.records()))
    pictures += [grid.thumbnails.current(each).tile.toImage() for each in listing.records()]
    texts.append(all_text(user.window))
    user.press("G")
    return "\n".join(texts), pictures


@pytest.mark.parametrize("how", ["opens it", "opens its parent", "takes over the window"])
def test_no_view_of_a_blinded_reader_differs_for_anothers_work(launch, run, tmp_path, how):
    def study(name):
        folder = make_images(tmp_path / name / "study", range(6))
        run("fields", folder, "--add", "colonoscopy")
        run("protocol", folder, "--readers", 2)
        return folder.parent if how == "opens its parent" else folder

    def open_as(reader, folder):
        remember_name(reader)
        user = launch(folder, wait=False)
        begin_reading(user, "")
        return user

    user = open_as("Ben", study("alone"))
    expected = views_of(user)[1]
    user.window.close()
    folder, own = study("shared"), tmp_path / "shared/study"
    said = {"Histology": "carcinoma", "Size": 987, "Light": "NBI"}
    masks = {f"{n}.png": loose(n) for n in range(6)}
    read(own, "Zita", masks, {"0.png": said})
    zita = Review(own, "Zita")
    zita.sync()
    zita.set_note("1.png", "Zita's note", "")
    zita.edit(zita.open_image("2.png"), lambda document: document.toggle_aside("flagged"))
    if how == "takes over the window":
        user = open_as("Zita", folder)
        user.until(lambda: user.workspace.assistant.drafts.learner.is_ahead)
        assert "987" in all_text(user.window)
        user.press("Shift+Del", "Ctrl+Z", "G")
        user.until(lambda: user.workspace.grid.thumbnails.current(user.session.listing.at(0)))
        user.press("G")
        become(user, "Ben")
        begin_reading(user, "")
    else:
        user = open_as("Ben", folder)
    text, pictures = views_of(user)
    for trace in "Zita", "987", "carcinoma", "NBI", "corrected", "flagged", "follow the last":
        assert trace.casefold() not in text.casefold()
    for picture, plain in zip(pictures, expected, strict=True):
        assert np.array_equal(picture, plain) if isinstance(plain, np.ndarray) else picture == plain
    images = user.workspace.images
    for search in "zita", "carcinoma", "nbi":
        images.search.setText(search)
        assert not user.session.listing.listed_names()
    images.search.clear()
    for title in "Reviewed", "Flagged", "Conflicts", "Histology: carcinoma", "Light: NBI":
        images.filter.setCurrentText(title)
        assert images.filter.currentText() == title and not user.session.listing.listed_names()
    user.wait_for_draft()
    user.workspace.canvas.setFocus()
    user.press("Return")
    dialog = user.menu("Export", ExportDialog)
    dialog.format.setCurrentText("Tables for Excel (CSV)")
    dialog.output.setText(str(tmp_path / "out"))
    dialog.accept()
    assert "Exported 1 of 6" in user.read_message() and b"Zita" not in bytes_under(tmp_path / "out")


def test_a_protocol_that_a_colleague_sets_hides_their_work_at_once(launch, run, folder):
    read(folder, "Zita", {"0.png": block()})
    user = launch(folder)
    user.session.go_to(user.session.listing.at(0))
    user.until(lambda: user.session.image and np.array_equal(user.mask, block()))
    run("protocol", folder, "--readers", 2, "--no-drafts")
    begin_reading(user, "")
    assert not user.mask.any() and "Zita" not in all_text(user.window)


def test_lesions_are_split_chosen_described_and_found_by_keys(user, tmp_path):
    add_colonoscopy_fields(user)
    user.press("Shift+Del")
    lasso(user, width=150)
    user.press("Shift+J")
    user.drag((140, 30), (140, 130))
    user.until(lambda: [each.number for each in user.workspace.canvas.badges] == [1, 2])
    user.point_at((5, 5))
    user.press("Q")
    type_keys(user, "32x\n7,5\nsig\n\n1")
    user.press("Escape")
    first = {"Paris": "0-Is", "NICE": "Type 2", "Size": 7.5, "Site": "sigmoid colon"}
    assert lesion_values(user) == [first, {"Paris": "0-Ip"}] and user.name == "0.png"
    user.press("Ctrl+Z")
    assert lesion_values(user) == [first, {}]
    user.drag((60, 80), modifiers=Qt.ControlModifier)
    panel = user.workspace.lesions
    assert panel.table.selectedItems() == [panel.table.topLevelItem(0)]
    assert [box.currentText() for box in list(panel.fields.boxes.values())[:2]] == [
        "0-Is",
        "Type 2",
    ]
    user.press("J")
    assert lesion_values(user) == [first]
    user.press("Ctrl+Z", "Return")
    user.wait_until_saved()
    (tmp_path / "table.csv").write_text("image,lesion,histology\n0.png,2,carcinoma\n")
    dialog = user.menu("Fill fields from a table", FieldTableDialog)
    dialog.table.setText(str(tmp_path / "table.csv"))
    dialog.accept()
    assert "Filled 1 values" in user.read_message()
    listing, images = user.session.listing, user.workspace.images
    user.until(lambda: len(listing.at(0).lesion_fields[1]) == 1)
    images.search.setText("carcinoma")
    assert listing.listed_names() == ["0.png"]
    images.search.clear()
    images.filter.setCurrentText("Paris: 0-Is")
    assert listing.listed_names() == ["0.png"]


def test_a_label_is_recoloured_and_merged_away(user):
    panel = user.workspace.lesions
    user.push(panel.add_button)
    user.answer("adenoma")
    user.until(lambda: user.workspace.labels.active == 2)
    user.press("Shift+Del")
    lasso(user)
    _, recolour, merge = panel.change_button.menu().actions()
    recolour.trigger()
    dialog = user.dialog(QColorDialog)
    dialog.setCurrentColor(QColor(9, 200, 7))
    dialog.accept()
    user.until(lambda: shows(user, (9, 200, 7)))
    merge.trigger()
    user.dialog(MergeLabelDialog).accept()
    user.until(lambda: user.session.image and user.mask.max() == 1 and shows(user, colour_of(1)))
    assert panel.label.count() == 1 and synced(user.study.folder).settings.labels.names == {
        1: "lesion"
    }
