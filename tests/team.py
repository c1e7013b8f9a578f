"""Readers who work on copies of one folder, with a record of what each of them saw and saved."""

import shutil
import zlib
from typing import NamedTuple

import numpy as np

from lesionlab.core.editing.document import Document, Patch
from lesionlab.core.exchange.importing import ImportOptions
from lesionlab.core.review.review import Review
from lesionlab.core.states import State
from lesionlab.core.study.backups import list_backups
from lesionlab.core.study.upkeep import restore
from tests.gui.user import wait_for_upkeep
from tests.helpers import SIZE, saved_versions, synced

NAMES = ["0.png", "1.png", "2.png"]


class Saved(NamedTuple):
    """A mask or note that a reader was told is saved, and the one they saw in its place."""

    name: str
    value: object
    replaced: tuple


def mark_of(study_labels, mask):
    """The same in every copy, whatever value each label has there."""
    names = sorted({study_labels[value] for value in np.unique(mask) if value})
    return zlib.crc32((mask > 0).tobytes()), *names


class Reader:
    """Works as the window does: on images that were opened a while ago, with queued writes."""

    def __init__(self, name, folder, random):
        self.name, self.random, self.saved = name, random, []
        self.review = None
        self.open(folder)

    def open(self, folder):
        self.close()
        self.folder, self.images, self.notes = folder, {}, {}
        self.review = Review(folder, self.name)
        self.review.sync()
        self.review.run_in_background(lambda _: None)

    def close(self):
        if self.review:
            self.review.close()

    def act(self):
        steps = [self.look, self.edit, self.edit, self.decide, self.flag, self.note, self.settle]
        self.random.choice(steps)(self.random.choice(NAMES))

    def look(self, name):
        self.review.refresh()
        self.images[name] = self.review.open_image(name)

    def edit(self, name):
        label = self.random.choice(["lesion", "polyp", f"by {self.name}"])
        self.review.setup.add_label(label)
        self.wait()
        mask = np.zeros(SIZE[::-1], np.uint8)
        value = next(key for key, each in self.review.labels.items() if each == label)
        mask.flat[self.random.sample(range(mask.size), 4)] = value
        self.change(name, lambda document: document.apply(Patch.whole(mask)))

    def decide(self, name):
        decision = self.random.choice([Document.accept, Document.mark_no_lesion, Document.undo])
        self.change(name, lambda d: (decision != Document.accept or d.mask.any()) and decision(d))

    def flag(self, name):
        state = self.random.choice([State.FLAGGED, State.EXCLUDED])
        self.change(name, lambda document: document.toggle_aside(state))

    def change(self, name, edit):
        if name not in self.images:
            self.look(name)
        document = self.images[name].document
        before = mark_of(self.review.labels, document.mask)
        if self.review.edit(self.images[name], edit):
            self.wait()
            if (after := mark_of(self.review.labels, document.mask)) != before:
                has_mask = document.status.origin is not None  # not if undone to the very start
                self.saved.append(Saved(name, after if has_mask else None, (before,)))

    def note(self, name):
        seen, text = self.review.record(name).note, f"note {self.random.getrandbits(40)}"
        own = self.notes.setdefault(name, [])
        self.review.set_note(name, text, seen)
        self.wait()
        self.saved.append(Saved(name, text, (*seen.split(" / "), *own)))
        own.append(text)

    def settle(self, name):
        for kind, choices in self.review.choices(name).items():
            values = [self.value_of(kind, each) for each in choices]
            chosen = self.random.randrange(len(choices))
            self.review.settle(name, choices[chosen], choices)
            self.wait()
            others = tuple(each for each in values if each != values[chosen])
            self.saved.append(Saved(name, None, others))
            self.images.pop(name, None)

    def value_of(self, kind, choice):
        if kind == "mask" and choice.has_mask:
            return mark_of(self.review.labels, self.review.read_version(choice.id))
        return choice.value

    def restore(self):
        """Whoever restores is told that it takes back all that the study holds."""
        self.review.transfers.back_up()
        if backups := list_backups(self.folder):
            restore(self.folder, self.random.choice(backups), self.name)
            study = synced(self.folder)
            now = standing(study)
            for name, values in ever_held(study).items():
                self.saved.append(Saved(name, None, tuple(values - now[name])))

    def copy_to(self, folder):
        self.close()
        shutil.copytree(self.folder, folder, ignore=ignore_passing, copy_function=shutil.copy)
        self.open(folder)

    def merge(self, other):
        if other != self.folder:
            self.review.transfers.import_from(ImportOptions(other), lambda *_: None)

    def wait(self):
        writes = self.review.writes
        writes.wait()
        assert writes.is_saved, writes.problem


def ignore_passing(_, names):
    return [name for name in names if name.endswith(".partial") or name == "present"]


def ever_held(study):
    labels, notes = study.settings.labels.names, {}
    for name in NAMES:
        revisions = study.store.ledger.of(study.index.subjects.get(name, ()), "note")
        notes[name] = {bytes(each.value).decode().strip('"') for each in revisions}
    return {
        name: notes[name] | {mark_of(labels, mask) for mask in every_mask(study, name)}
        for name in NAMES
    }


def every_mask(study, name):
    revisions = study.store.ledger.of(study.index.subjects.get(name, ()), "mask")
    return [study.version_mask(each.id) for each in revisions if each.blob]


def standing(study):
    """What a user is shown for each image: its answer, and every side of its conflicts."""
    shown = {}
    for record in study.records():
        sides = [each.id for each in study.choices(record.name).get("mask", ()) if each.has_mask]
        masks = map(study.version_mask, filter(None, [record.mask_id, *sides]))
        marks = {mark_of(study.settings.labels.names, mask) for mask in masks}
        shown[record.name] = marks | set(record.note.split(" / "))
    return shown


def check_all_agree_and_nothing_is_lost(folders, saved):
    wait_for_upkeep()
    for folder in folders:
        for other in folders:
            if other != folder:
                Review(folder, "lead").transfers.import_from(ImportOptions(other), lambda *_: None)
    studies = [synced(folder) for folder in folders]
    views = [
        (
            study.records(),
            standing(study),
            [study.history(name) for name in NAMES],
            study.settings.labels.names,
            [len(saved_versions(study, name)) for name in NAMES],
        )
        for study in studies
    ]
    assert all(view == views[0] for view in views)
    held, shown = ever_held(studies[0]), standing(studies[0])
    knowingly_replaced = {(each.name, value) for each in saved for value in each.replaced}
    for name, value, _ in saved:
        if value is not None:
            assert value in held[name]
            assert value in shown[name] or (name, value) in knowingly_replaced
    return sum(bool(record.conflicts) for record in studies[0].records())
