from PySide6.QtCore import Qt
from PySide6.QtGui import QPalette
from PySide6.QtTest import QTest

from lesionlab.app.gui.style.theme import DARK
from lesionlab.core.system import graphics_card
from tests.faulty_card import NO_KERNELS, refuse


def test_the_window_shows_the_device_and_keeps_the_users_choice(card, launch, folder):
    user = launch(folder)
    user.until(lambda: "Graphics card" in user.workspace.status.device.text())
    user.show_tab("Model")
    QTest.keyClick(user.workspace.model.device.choice, Qt.Key_End)
    user.until(lambda: "Processor (OpenVINO" in user.workspace.model.device.in_use.text())
    assert user.window.close_folder()
    user.drop(folder)
    user.until(lambda: "Processor" in user.workspace.status.device.text())
    assert user.workspace.model.device.choice.currentText() == "Processor"


def test_drafts_come_from_the_processor_when_the_card_fails(card, launch, folder):
    card.spoil(refuse, in_float32_too=True)
    user = launch(folder)
    assert user.mask.any() and "Processor" in user.workspace.status.device.text()
    assert NO_KERNELS in user.workspace.model.device.remark.text()


def test_the_owner_of_an_unused_card_is_told_how_to_use_it(launch, folder, monkeypatch):
    monkeypatch.setattr(graphics_card, "has_nvidia_driver", lambda: True)
    monkeypatch.setattr(graphics_card, "is_cuda_build", lambda: False)
    assert "NVIDIA graphics card. To use it" in launch(folder).workspace.model.device.remark.text()


def test_the_current_image_stays_marked_where_the_system_fades_selections(user):
    palette = user.workspace.images.view.palette()
    for role in (QPalette.Highlight, QPalette.HighlightedText):
        assert palette.color(QPalette.Inactive, role) == palette.color(QPalette.Active, role)
    assert not user.workspace.images.view.hasFocus()
    assert user.workspace.images.view.viewport().grab().toImage().pixelColor(150, 8) == DARK.chosen
