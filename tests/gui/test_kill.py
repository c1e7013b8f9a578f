"""Set LESIONLAB_KILLS=200 for the long version."""

import multiprocessing
import os
import random
import shutil
import time
from contextlib import suppress

from lesionlab.core.inference.predictor import Predictor
from lesionlab.core.models.library import Model
from lesionlab.core.models.manifest import weights_digest
from lesionlab.core.study.backups import list_backups, read_backup
from lesionlab.core.study.study import Study
from tests import victims
from tests.forms import FIXTURES
from tests.helpers import (
    awkward_mask,
    make_images,
    picture,
    records,
    review,
    save,
    saved_versions,
    synced,
)

# Each with the seconds within which it is killed.
WORK = {victims.editing: 0.5, victims.drafting: 0.3, victims.importing: 0.08, victims.training: 3}


def kill_during(work, moment, *arguments):
    """Returns what it had shown as saved."""
    context = multiprocessing.get_context("spawn" if os.name == "nt" else "forkserver")
    context.set_forkserver_preload(["tests.victims"])
    ours, theirs = context.Pipe(duplex=False)
    process, saved = context.Process(target=work, args=(theirs, *arguments)), []
    process.start()
    theirs.close()
    ours.recv()
    deadline = time.monotonic() + moment
    with suppress(EOFError, OSError):
        while ours.poll(max(0, deadline - time.monotonic())) and time.monotonic() < deadline:
            saved.append(ours.recv())
    process.kill()
    process.join()
    with suppress(EOFError, OSError):
        while True:
            saved.append(ours.recv())
    assert process.exitcode <= 0
    return saved, process.exitcode < 0


def test_a_kill_at_any_moment_loses_nothing_that_was_shown_as_saved(tmp_path, tiny_model):
    folder, tuned = make_images(tmp_path / "study", range(24)), tmp_path / "tuned"
    models, study = [tiny_model, FIXTURES / "model-v1"], synced(folder)
    for model in models:
        Predictor.start(Model.at(model), "cpu")
    study.settings.set("model", str(tiny_model))
    for seed in range(6):
        review(study, f"{seed}.png", picture(seed)[1])
        save(tmp_path / f"offered/{seed}.png", awkward_mask(seed) * 255)
    moments, saved, kills = random.Random(0), [], 0
    while kills < int(os.environ.get("LESIONLAB_KILLS", 8)):
        work = list(WORK)[kills % len(WORK)]
        shown, was_killed = kill_during(work, moments.uniform(0, WORK[work]), folder, models, kills)
        saved, kills, study = saved + shown, kills + was_killed, Study(folder)
        assert study.sync() == []  # nothing is damaged, and nothing had to be mended
        for backup in list_backups(folder)[:1]:
            read_backup(study.store, backup)  # which checks those before it too
        if tuned.exists():
            assert Model.at(tuned).manifest.id == weights_digest(tuned)
            shutil.rmtree(tuned)
        assert not any(record.conflicts for record in study.records())
        study.settings.set("model", str(tiny_model))
        for seed in range(6):  # edits make them unreviewed, and training needs some
            review(study, f"{seed}.png", picture(seed)[1])
    stored = {
        (name, mask.tobytes()) for name in records(study) for mask in saved_versions(study, name)
    }
    assert saved and all((name, mask.tobytes()) in stored for name, mask in saved)
    print(f"{kills} kills, {len(saved)} saved edits")
