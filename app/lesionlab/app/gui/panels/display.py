"""How the image and mask are shown. Nothing here changes either."""

from PySide6.QtWidgets import QCheckBox, QWidget

from lesionlab.app.gui.canvas.canvas import Canvas
from lesionlab.app.gui.canvas.rendering import Layer
from lesionlab.app.gui.preferences import is_ticked, remembered_number, settings
from lesionlab.app.gui.session.assistant import Assistant
from lesionlab.app.gui.style.widgets import (
    button,
    choice,
    column,
    form,
    muted_label,
    slider,
    tab_focused,
)
from lesionlab.core.models.library import list_models


class DisplayPanel(QWidget):
    def __init__(self, canvas: Canvas, assistant: Assistant) -> None:
        super().__init__()
        self._canvas, self._assistant = canvas, assistant
        fill = remembered_number("fill percent", at_first=round(100 * canvas.look.opacity))
        self.fill = slider("Fill", 0, 100, fill)
        self.brightness, self.contrast = (
            slider(name, -100, 100, 0) for name in ("Brightness", "Contrast")
        )
        self.layer, self.advice = choice("Show", list(Layer)), muted_label()
        self.scale_bar = tab_focused(QCheckBox("Scale bar, where the image has a scale"))
        self.scale_bar.setChecked(is_ticked("scale bar", at_first=True))
        self.scale_bar.toggled.connect(self._apply)
        sliders = self.fill, self.brightness, self.contrast
        reset = button("Reset brightness and contrast", self._reset)
        for each in sliders:
            each.valueChanged.connect(self._apply)
        self.setLayout(column(self.layer, self.advice, form(*sliders), reset, self.scale_bar, None))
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
        look.shows_scale_bar = self.scale_bar.isChecked()
        settings().setValue("fill percent", self.fill.value())
        settings().setValue("scale bar", look.shows_scale_bar)
        self._canvas.update()

    def _show_layer(self) -> None:
        layer = self._canvas.look.layer = Layer(self.layer.currentText())
        advice, other = "Hold H to see the image without its outline.", None
        if layer == Layer.UNCERTAINTY:
            advice = "The stronger the blue, the less sure the model is of its outline there."
        elif layer == Layer.SECOND_OPINION:
            assistant = self._assistant
            others = [
                each for each in list_models() if each.manifest.id != assistant.model.manifest.id
            ]
            earlier = [each for each in others if each.manifest.id == assistant.earlier_model_id]
            other = next(reversed(earlier or others), None)
            advice = (
                f"The violet outline is by {other.manifest.name}."
                if other
                else "There is no other model yet. Fine-tune or import one."
            )
        self.advice.setText(advice)
        self._assistant.show_second_opinion(other)
        self._canvas.update()
