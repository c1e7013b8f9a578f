"""The names that images and people have in anonymous exports. Each stays the same for good."""

import hmac
from pathlib import Path

from lesionlab.core.io.tables import write_table
from lesionlab.core.study.places import KEY_FILE
from lesionlab.core.study.records import ImageRecord
from lesionlab.core.study.revisions import STUDY, Change, Kind, new_revision, value_of
from lesionlab.core.study.study import Study
from lesionlab.core.study.upkeep import as_digits, neutral_ids, neutral_names

PSEUDONYM_DIGITS = 12
SECRET = "pseudonym salt"
KEY_COLUMNS = ("neutral_name", "image", "neutral_patient", "patient")


class NeutralIds:
    def __init__(self, study: Study) -> None:
        self._study, self.names, self._secret = study, neutral_names(study), _secret_of(study)

    def pseudonym(self, kind: str, name: str | None) -> str | None:
        """Without the study's secret, nobody can try hospital numbers until one fits."""
        if not name:
            return None
        signed = hmac.digest(self._secret, f"{kind} {name}".encode(), "sha256")
        return f"{kind}_{as_digits(signed.hex(), PSEUDONYM_DIGITS)}"

    def patient_of(self, record: ImageRecord) -> str | None:
        """A clip stands in for its patient, by an id that renaming it does not change."""
        index, clip = self._study.index, record.name if record.is_clip else record.clip
        seen = index.current.get(record.name)
        clip = (seen and seen.clip) or (index.subjects[clip][0] if clip else None)
        return self.pseudonym("patient", record.patient or clip)

    def write_key(self) -> Path:
        study, rows = self._study, []
        for each in neutral_ids(study):
            if each.is_lost or study.index.is_listed(each.image):  # a frame has its clip's row
                record = study.lost_record(each.image) if each.is_lost else study.record(each.image)
                patient = self.pseudonym("patient", record.patient)
                if not each.is_lost:
                    patient = self.patient_of(record)
                row = each.name, each.image, patient, record.patient or record.clip
                rows.append(dict(zip(KEY_COLUMNS, row, strict=True)))
        file = study.store.writable_folder(".") / KEY_FILE
        write_table(file, KEY_COLUMNS, rows, "utf-8-sig")
        return file


def _secret_of(study: Study) -> bytes:
    """At first the random id of the oldest sighting, so that copies of a study agree on it."""
    store = study.store
    with store.write_lock:
        with store.lock:
            kept = store.ledger.heads([STUDY], Kind.SETTING, SECRET)
            sightings = (each for each in store.ledger.revisions.values() if each.kind == Kind.FILE)
            oldest = min(kept or sightings, key=lambda each: (each.time, each.id))
        if not kept:
            keeping = new_revision(STUDY, Kind.SETTING, oldest.id, study.author, key=SECRET)
            store.write_if_allowed([Change(keeping)])
    return str(value_of(oldest) if kept else oldest.id).encode()
