import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QPushButton

from lesionlab.app.gui.dialogs.export import ExportDialog
from lesionlab.app.gui.dialogs.importing import ImportDialog
from lesionlab.app.gui.dialogs.redaction import RedactionDialog
from tests.helpers import awkward_mask, load, picture, save


def test_import_then_export_with_neutral_names_and_a_black_rectangle(user, folder, tmp_path):
    dialog = user.menu("Import masks", ImportDialog)
    QTest.keyClicks(dialog.source, str(save(tmp_path / "in/0.png", awkward_mask(0) * 255).parent))
    QTest.keyClick(dialog.source, Qt.Key_Return)
    user.until(lambda: dialog.go.text() == "Import 1 mask")
    user.push(dialog.go)
    assert "Imported 1 mask," in user.read_message()
    user.wait_for_draft()
    assert np.array_equal(user.mask, awkward_mask(0))
    user.press("Return")
    user.wait_for_image()

    dialog = user.menu("Export", ExportDialog)
    dialog.format.setCurrentText("DICOM SEG")
    assert "patient's name" in dialog.risks.text()
    dialog.format.setCurrentIndex(0)
    dialog.with_images.click()
    dialog.anonymous.click()
    assert "File and folder names" not in dialog.risks.text()
    user.push(next(each for each in dialog.findChildren(QPushButton) if "Black out" in each.text()))
    redaction = user.dialog(RedactionDialog)
    view = redaction.view
    view.grab()
    start, end = (view.viewport.to_widget(point).toPoint() for point in ((5, 5), (60, 30)))
    QTest.mousePress(view, Qt.LeftButton, pos=start)
    QTest.mouseMove(view, end)
    QTest.mouseRelease(view, Qt.LeftButton, pos=end)
    redaction.accept()
    output = dialog.output.path
    dialog.accept()
    assert "Left out 7" in user.read_message()
    (mask,) = output.glob("masks/image_*.png")
    assert np.array_equal(load(mask), awkward_mask(0) * 255)
    exported = load(output / "images" / mask.name)
    assert not exported[6:29, 6:59].any() and np.array_equal(exported[32:], picture(0)[0][32:])
