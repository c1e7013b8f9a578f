"""The Study menu. Each dialog is imported when it is first wanted."""

from lesionlab.app.gui.style.widgets import confirm, tell
from lesionlab.app.gui.workspace import Workspace

UNBLINDING = (
    "You will see every reader's work. The study records that, and the report will not count as "
    "blinded any reading that you make or change afterwards. Finish your own readings first."
)


def fields(workspace: Workspace) -> None:
    from lesionlab.app.gui.dialogs.fields import FieldsDialog

    FieldsDialog(workspace.session, workspace).open()


def fill_from_table(workspace: Workspace) -> None:
    from lesionlab.app.gui.dialogs.fields import FieldTableDialog

    FieldTableDialog(workspace.session, workspace).open()


def protocol(workspace: Workspace) -> None:
    from lesionlab.app.gui.dialogs.readers import ProtocolDialog

    ProtocolDialog(workspace.session, workspace).open()


def adjudicate(workspace: Workspace) -> None:
    if _sees_all_readings(workspace):
        workspace.readers.sort()


def read_blinded(workspace: Workspace) -> None:
    workspace.session.set_unblinded(False)


def agreement(workspace: Workspace) -> None:
    from lesionlab.app.gui.dialogs.readers import show_agreement

    if _sees_all_readings(workspace):
        show_agreement(workspace.session, workspace)


def settle_together(workspace: Workspace) -> None:
    from lesionlab.app.gui.dialogs import readers

    readers.settle_together(workspace.session, workspace)


def take_back_settling(workspace: Workspace) -> None:
    from lesionlab.app.gui.dialogs import readers

    readers.take_back_settling(workspace.session, workspace)


def _sees_all_readings(workspace: Workspace) -> bool:
    session = workspace.session
    if session.review.is_blinded:
        return confirm(workspace, UNBLINDING, "Show everyone's work") and session.set_unblinded(
            True
        )
    if not session.is_adjudicating:
        tell(workspace, "No image has two readings. Study > Protocol asks for more readers.")
    return session.is_adjudicating
