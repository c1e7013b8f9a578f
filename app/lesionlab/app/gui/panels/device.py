"""What runs the model, why, and the choice of it."""

from PySide6.QtWidgets import QWidget

from lesionlab.app.gui.session.assistant import Assistant
from lesionlab.app.gui.style.widgets import choice, column, muted_label, row, text_label
from lesionlab.core.inference.fallback import RuntimeState
from lesionlab.core.system.graphics_card import how_to_use_the_card, usable_gpu


def device_name(device: str) -> str:
    return {"auto": "Automatic", "cpu": "Processor"}.get(device, "Graphics card")


class DevicePanel(QWidget):
    def __init__(self, assistant: Assistant) -> None:
        super().__init__()
        devices = [each for each in ("auto", usable_gpu(), "cpu") if each]
        self.choice = choice("Run on", [device_name(each) for each in devices])
        self.choice.setCurrentIndex(devices.index(assistant.inference.device))
        self.in_use, self.remark = muted_label(), text_label()
        line = row(text_label("Run on", wrap=False), self.choice)
        line.setStretch(1, 1)
        layout = column(line, self.in_use, self.remark)
        layout.setContentsMargins(0, 0, 0, 0)
        self.setLayout(layout)
        self.choice.activated.connect(lambda place: assistant.use_device(devices[place]))
        assistant.inference.runtime_changed.connect(self._show_runtime)

    def _show_runtime(self, state: RuntimeState) -> None:
        self.in_use.setText(f"In use: {device_name(state.device)} ({state.description})")
        self.remark.setText(state.setback or how_to_use_the_card() or "")
