"""Renders the neighbouring images before they are wanted, so that showing one is a plain copy."""

from dataclasses import replace
from functools import partial

from PySide6.QtCore import QObject, QPointF, QSize, QTimer
from PySide6.QtGui import QImage, QPainter

from lesionlab.app.gui.canvas.canvas import Canvas
from lesionlab.app.gui.canvas.rendering import Look, render
from lesionlab.app.gui.canvas.viewport import Viewport
from lesionlab.app.gui.session.open_image import OpenImage
from lesionlab.app.gui.session.session import Session
from lesionlab.app.gui.style.appearance import as_image
from lesionlab.app.gui.style.theme import BACKDROP
from lesionlab.core.masks.geometry import Box

SETTLE_MS = 25


class RenderAhead(QObject):
    def __init__(self, session: Session, canvas: Canvas) -> None:
        super().__init__(session)
        self._session, self._canvas = session, canvas
        self._settle = QTimer(self, singleShot=True, interval=SETTLE_MS)
        self._settle.timeout.connect(self._ask)
        for changed in (session.shown, session.cache.loaded, session.saving_changed):
            changed.connect(lambda *_: self._settle.start())
        canvas.resized.connect(self._settle.start)

    def _ask(self) -> None:
        session, canvas = self._session, self._canvas
        nearby = list(filter(None, map(session.cache.get, session.nearby())))
        canvas.frames = {each: canvas.frames[each] for each in nearby if each in canvas.frames}
        look = replace(canvas.look, instead=None, readings=(), hides_mask=False)
        for image in nearby:
            key = canvas.frame_key(image, look)
            if key and image is not session.image and canvas.frames.get(image, [None])[0] != key:
                session.worker.submit(
                    partial(_frame, image, look, canvas.size(), canvas.devicePixelRatioF()),
                    partial(self._keep, image, key),
                    key=("frame", image.name),
                    priority=1,
                )

    def _keep(self, image: OpenImage, key: object, frame: QImage) -> None:
        """Not if it has come on screen meanwhile, where a stroke may have been under way."""
        if image is self._session.cache.get(image.name) and image is not self._session.image:
            self._canvas.frames[image] = key, frame


def _frame(image: OpenImage, look: Look, size: QSize, ratio: float) -> QImage:
    viewport, frame = Viewport(), QImage(size * ratio, QImage.Format.Format_RGB32)
    viewport.fit(image.size, size)
    frame.fill(BACKDROP)
    if rendered := render(image, look, viewport, Box(0, 0, frame.width(), frame.height()), ratio):
        area, pixels = rendered
        with QPainter(frame) as painter:
            painter.drawImage(QPointF(area.left, area.top), as_image(pixels))
    frame.setDevicePixelRatio(ratio)
    return frame
