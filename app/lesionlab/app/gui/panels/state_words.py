"""What the panel beside the image says of it: a title, and a few lines."""

from lesionlab.app.gui.session.assistant import Assistant
from lesionlab.app.gui.session.session import Session
from lesionlab.app.gui.style.doubt import is_doubtful
from lesionlab.core.editing.document import Document
from lesionlab.core.states import Draft, Origin, State
from lesionlab.core.study.records import ImageRecord

Words = tuple[str, list[str]]


def record_on_screen(session: Session) -> ImageRecord | None:
    """The study keeps no drafts of a video's frames, so its record lacks them."""
    image, record = session.image, session.record
    if image and record and record.state == State.UNSEEN and (draft := image.document.draft):
        return record._replace(status=image.document.status, confidence=draft.prediction.confidence)
    return record if image else None


def describe_state(session: Session, assistant: Assistant) -> Words:
    image, record = session.image, record_on_screen(session)
    if session.is_held:
        return "Playing", ["Press Space to pause."]
    if image is None or record is None:
        return "Cannot be opened" if session.problem else "", []
    status = image.document.status
    title, lines = _of_conflict(session, record) or _of_outline(
        session, assistant, image.document, record
    )
    if record.is_waiting and session.review.is_blinded:
        lines.append("It needs no reading from you.")
    if status.aside == State.EXCLUDED and not record.note:
        lines.append("Its note (T) is the reason in the tables.")
    if record.reviewer and status.state not in (State.DRAFT, State.UNSEEN):
        spent = f", {record.seconds_spent:.0f} s" if record.seconds_spent >= 1 else ""
        lines.append(f"Reviewer {record.reviewer}{spent}.")
    here = (each for each in session.review.colleagues if each.image == session.item_name)
    kind = "video" if session.clip else "image"
    return title, lines + [f"{each.name} is on this {kind} too." for each in here]


def _of_conflict(session: Session, record: ImageRecord) -> Words | None:
    if record.conflicts:
        return "In conflict", ["People changed this image without seeing each other's work."]
    if session.clip and record.is_undecided:
        advice = "People decided these frames differently. Play them, and decide the range again."
        return "In conflict", [advice]
    return None


def _of_outline(
    session: Session, assistant: Assistant, document: Document, record: ImageRecord
) -> Words:
    status, draft = document.status, document.draft
    title = status.state.capitalize()
    if record.is_replaced and status.is_open_to_drafts:
        advice = "It is another picture now. The earlier one's mask is under History."
        return "The file has changed", [advice]
    if status.origin is None and not assistant.drafts.is_allowed(record.name):
        unread, advice = _of_undrafted(session, record)
        return unread if status.state == State.UNSEEN else title, [advice]
    if status.origin is None:
        return ("No draft", [assistant.problem]) if assistant.problem else ("Drafting…", [])
    if status.origin == Origin.IMPORTED:
        return title, ["The mask was imported."]
    if status.origin == Origin.TRACKED and status.state == State.DRAFT:
        return "Tracked" if document.mask.any() else "Tracked: nothing outlined", [
            "If it is wrong, correct it and press Enter. Shift+Enter accepts what you have played."
        ]
    if status.origin == Origin.TRACKED:
        return title, ["Tracked from other frames."]
    if draft and status.state == State.DRAFT:
        return _of_draft(draft, record, is_in_clip=bool(session.clip))
    if draft and record.model_name:
        changed = ", then corrected" if record.changed else ""
        return title, [f"Drafted by the model {draft.model_name}{changed}."]
    return title, []


def _of_draft(draft: Draft, record: ImageRecord, *, is_in_clip: bool) -> Words:
    if draft.prediction.is_unlikely:
        advice = "Press N if you see no lesion. Y takes the dashed guess."
        return "Draft: nothing outlined", [advice]
    if not (draft.prediction.logits > 0).any():
        advice = "Drag a box around a missed lesion. Press N if you see none."
        return "Draft: nothing outlined", [advice]
    learned = ", with recent decisions" if draft.learned_from else ""
    title, lines = "Draft", [f"Drawn by the model {draft.model_name}{learned}."]
    if is_doubtful(record):
        title = "Draft: look closely"
        lines.append("It is unsure of this outline.")
    return title, lines + (["Enter accepts it, and tracks from here."] if is_in_clip else [])


def _of_undrafted(session: Session, record: ImageRecord) -> tuple[str, str]:
    if session.review.is_blinded or not (record.readings or record.is_waiting):
        return "Not read yet", "Outline each lesion, or press N if there is none."
    if record.is_waiting:
        return "Awaiting readers", "It does not have all its readings yet."
    return "To adjudicate", "Take a reading or the consensus by its key. You can then edit it."
