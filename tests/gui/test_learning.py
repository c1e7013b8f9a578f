import cv2
import numpy as np
import pytest

from lesionlab.api import load_model
from lesionlab.core.masks.metrics import dice
from tests.helpers import loose, make_images, picture

SKIN = range(0, 16, 2)


@pytest.fixture
def folder(tmp_path):
    return make_images(tmp_path / "study", SKIN)


def seed_of(user):
    return int(user.name.removesuffix(".png"))


def draw_loosely_and_accept(user):
    ring = cv2.findContours(loose(seed_of(user)), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0][0]
    user.press("W")
    user.drag(*ring[:, 0].tolist())
    drafts, step = user.workspace.assistant.drafts, user.session.image.document.history.done[-1]
    user.until(lambda: drafts._foreseen and drafts._foreseen.last_step is step)
    user.press("Return")


def learned(user, count):
    user.until(lambda: len(user.workspace.assistant.drafts.learner.memories) == count)


def test_the_very_next_draft_follows_a_decision_and_never_changes_on_screen(user):
    for count in range(1, 5):
        draw_loosely_and_accept(user)
        shown = user.mask.copy()  # before any event has been handled
        learned(user, count)
        user.wait_for_draft()
        assert np.array_equal(user.mask, shown)
    assert user.session.image.document.draft.learned_from == 4
    plain = load_model().segment(picture(8)[0]).mask
    assert dice(shown, loose(8)) > dice(plain, loose(8)) + 0.05
    assert "recent decisions" in user.workspace.decisions.details.text()
    assert "last 4 decisions" in user.workspace.model.learning.status.text()

    user.press("Ctrl+Z")
    learned(user, 3)
    following = user.session.cache.get("10.png")
    user.until(lambda: following.document.draft.learned_from)
    plain = load_model().segment(picture(10)[0]).mask
    user.show_tab("Model")
    user.workspace.model.learning.switch.click()
    user.until(lambda: not following.document.draft.learned_from)
    assert np.array_equal(following.document.mask, plain)


def test_an_edit_that_is_left_undecided_teaches_nothing(user):
    for count in (1, 2):
        draw_loosely_and_accept(user)
        learned(user, count)
        user.wait_for_draft()
    user.press("=", "=")
    drafts, step = user.workspace.assistant.drafts, user.session.image.document.history.done[-1]
    user.until(lambda: drafts._foreseen and drafts._foreseen.last_step is step)
    user.press("D")
    assert user.session.image.document.draft.learned_from <= 2
    user.wait_until_saved()
    assert len(drafts.learner.memories) == 2
