"""Which drafts the model is unsure of, and how the list, the grid and the panel mark them."""

from PySide6.QtGui import QIcon

from lesionlab.app.gui.style.appearance import GREY, ORANGE, quick_icon, state_icon
from lesionlab.core.states import Origin, State
from lesionlab.core.study.records import ImageRecord

UNSURE_BELOW = 0.9


def is_doubtful(record: ImageRecord) -> bool:
    is_draft = (record.state, record.origin) == (State.DRAFT, Origin.MODEL)
    return is_draft and record.confidence is not None and record.confidence < UNSURE_BELOW


def record_icon(record: ImageRecord) -> QIcon:
    if record.is_waiting:
        return quick_icon("timer-sand", GREY)
    if record.conflicts:
        return state_icon(State.CONFLICT)
    if record.is_clip and record.state == State.UNSEEN:
        return quick_icon("filmstrip", GREY)
    if record.readings and record.state == State.UNSEEN:
        return quick_icon("account-multiple", GREY)
    if is_doubtful(record):
        return quick_icon("help-circle-outline", ORANGE)
    return state_icon(record.state)
