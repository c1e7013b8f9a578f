"""The switch for learning while reviewing, and how that is going."""

from PySide6.QtWidgets import QCheckBox, QWidget

from lesionlab.app.gui.session.drafts import Drafts
from lesionlab.app.gui.session.session import Session
from lesionlab.app.gui.style.widgets import column, muted_label, tab_focused


class LearningPanel(QWidget):
    def __init__(self, session: Session, drafts: Drafts) -> None:
        super().__init__()
        self._review, self._drafts = session.review, drafts
        self.switch = tab_focused(QCheckBox("Learn while I review"))
        self.switch.setToolTip("The next drafts follow the latest decisions in this study")
        self.switch.setChecked(self._review.is_learning)
        self.status = muted_label()
        layout = column(self.switch, self.status)
        layout.setContentsMargins(0, 0, 0, 0)
        self.setLayout(layout)
        self.switch.clicked.connect(self._review.set_learning)
        session.saving_changed.connect(self._refresh)
        drafts.learned.connect(self._refresh)
        self._refresh()

    def _refresh(self) -> None:
        learner = self._drafts.learner
        if self._review.writes.is_saved:  # a colleague may have switched it too
            self.switch.setChecked(self._review.is_learning)
        if not (self._review.is_learning and learner.memories):
            self.status.clear()
        elif learner.is_ahead:
            self.status.setText(f"Drafts follow the last {len(learner.memories)} decisions.")
        else:
            self.status.setText(
                "Following your decisions has not helped so far, so drafts are the model's own."
            )
        self.status.setVisible(bool(self.status.text()))
