"""Says that a second opinion is on its way. A model's first use takes seconds."""

from PySide6.QtCore import QTimer

from lesionlab.app.gui.session.assistant import Assistant
from lesionlab.app.gui.session.session import Session

REPEAT_MS = 4000  # a message leaves the status line by itself


class SecondOpinionSign(QTimer):
    def __init__(self, session: Session, assistant: Assistant) -> None:
        super().__init__(session, interval=REPEAT_MS, singleShot=True)
        self._session, self._assistant = session, assistant
        self.timeout.connect(self.show)
        session.message.connect(self.stop)  # such as why the model has failed
        assistant.answered.connect(lambda: self.show() if self.isActive() else None)

    def show(self) -> None:
        model, image = self._assistant.second_model, self._session.image
        if model is None or image is None:
            return
        if not (
            self._session.record and self._session.review.may_draft(self._session.record, model)
        ):
            self._session.message.emit("The protocol allows no other model's outline here.")
        elif image.second_opinion is None:
            self._session.message.emit(f"Asking {model.manifest.name} for its outline…")
            self.start()
        else:
            self._session.message.emit(f"The violet outline is by {model.manifest.name}.")
