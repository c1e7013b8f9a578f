"""What the window says about files on their way in and out."""

from PySide6.QtWidgets import QPushButton

from lesionlab.app.gui.dialogs.export import ExportDialog
from lesionlab.app.gui.dialogs.importing import ImportDialog
from lesionlab.app.gui.dialogs.redaction import RedactionDialog
from lesionlab.core.masks.geometry import Box
from tests.helpers import picture, review, save, synced


def test_the_list_says_what_is_passed_over_and_why(launch, folder):
    save(folder / "masks/0.png", picture(0)[1] * 255)
    user = launch(folder)
    button = user.workspace.images.passed_over
    assert button.text().startswith("1 passed over")
    (folder / "letter.pdf").write_bytes(b"%PDF")
    user.until(lambda: button.text().startswith("2 passed over"))
    user.push(button)
    said = user.read_message()
    assert "masks/0.png" in said and "letter.pdf" in said


def test_an_import_is_shown_before_anything_is_saved(user, tmp_path):
    for seed in (0, 1, 99):
        save(tmp_path / f"in/{seed}.png", picture(seed)[1] * (1 + seed % 2))
    dialog = user.menu("Import masks", ImportDialog)
    dialog.source.setText(str(tmp_path / "in"))
    user.push(dialog.go)
    user.until(lambda: dialog.go.text() == "Import 2 masks")
    counts = dialog.preview.counts.toPlainText()
    assert dialog.preview.samples.count() == 2 and "class 2 (1)" in counts and "99.png" in counts
    assert user.study.record("1.png").origin != "imported"
    assert user.study.settings.labels.names == {1: "lesion"}
    dialog.replace.click()
    assert dialog.go.text() == "Preview" and not dialog.preview.samples.count()


def test_the_export_dialog_counts_the_images_with_no_black_rectangle(launch, folder):
    save(folder / "wide.png", picture(0, (300, 192))[0])
    for name, size in {"0.png": (257, 192), "wide.png": (300, 192)}.items():
        review(synced(folder), name, picture(0, size)[1])
    user = launch(folder)
    dialog = user.menu("Export", ExportDialog)
    dialog.with_images.click()
    user.until(lambda: "the 2 images that no black rectangle" in dialog.risks.text())
    user.push(next(each for each in dialog.findChildren(QPushButton) if "Black out" in each.text()))
    redaction = user.dialog(RedactionDialog)
    redaction.view.boxes.append(Box(0, 0, 9, 9))
    redaction.accept()
    user.until(lambda: "the 1 image that no black rectangle" in dialog.risks.text())


def test_waiting_for_a_model_shows_a_whole_sign(launch, folder, slow_model):
    slow_model.set()
    user = launch(folder)
    slow_model.clear()
    user.press("V")
    assert "for its outline…" in user.message
    user.choose("Segment all")
    bar = user.workspace.status.bar
    user.until(
        lambda: bar.isVisible() and bar.width() > bar.fontMetrics().horizontalAdvance(bar.text())
    )
    slow_model.set()
    user.until(lambda: user.session.image.second_opinion)
    assert "for its outline…" not in user.message
