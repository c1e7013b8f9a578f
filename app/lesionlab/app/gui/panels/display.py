"""How the image and mask are shown. Nothing here changes either."""

from PySide6.QtWidgets import QFormLayout, QWidget

from lesionlab.app.gui.canvas.canvas import Canvas
from lesionlab.app.gui.canvas.rendering import Layer
from lesionlab.app.gui.preferences import settings
from lesionlab.app.gui.session.assistant import Assistant
from lesionlab.app.gui.style.widgets import button, choice, column, slider, text_label
from lesionlab.core.models.library import list_models


class DisplayPanel(QWidget):
    def __init__(self, canvas: Canvas, assistant: Assistant) -> None:
        super().__init__()
        self._canvas, self._assistant = canvas, assistant
        fill = int(str(settings().value("fill", round(100 * canvas.look.opacity))))
        self.fill = slider("Fill", 0, 100, fill)
        self.brightness, self.contrast = (
            slider(name, -100, 100, 0) for name in ("Brightness", "Contrast")
        )
        self.layer, self.advice = choice("Show", list(Layer)), text_label()
        form = QFormLayout()
        for each in (self.fill, self.brightness, self.contrast):
            form.addRow(each.accessibleName(), each)
            each.valueChanged.connect(self._apply)
        self.setLayout(
            column(form, button("Reset the picture", self._reset), self.layer, self.advice, None)
        )
        self.layer.currentIndexChanged.connect(self._show_layer)
        assistant.model_changed.connect(self._show_layer)
        self._apply()
        self._show_layer()

    def toggle_layer(self, layer: Layer) -> None:
        self.layer.setCurrentText(Layer.NONE if self.layer.currentText() == layer else layer)

    def _reset(self) -> None:
        self.brightness.setValue(0)
        self.contrast.setValue(0)

    def _apply(self) -> None:
        look = self._canvas.look
        look.opacity, look.brightness, look.contrast = (
            each.value() / 100 for each in (self.fill, self.brightness, self.contrast)
        )
        settings().setValue("fill", self.fill.value())
        self._canvas.update()

    def _show_layer(self) -> None:
        layer = self._canvas.look.layer = Layer(self.layer.currentText())
        advice, other = "Hold H to see the image without its mask.", None
        if layer == Layer.SECOND_OPINION:
            assistant = self._assistant
            others = [
                each for each in list_models() if each.manifest.id != assistant.model.manifest.id
            ]
            earlier = [each for each in others if each.manifest.id == assistant.earlier_model_id]
            other = next(reversed(earlier or others), None)
            advice = (
                f"The white outline is by {other.manifest.name}."
                if other
                else "There is no other model yet. Fine-tune or import one."
            )
        self.advice.setText(advice)
        self._assistant.show_second_opinion(other)
        self._canvas.update()
