"""All that can be said of a model: its own card, its lineage and its verdict."""

from lesionlab.core.finetuning.verdict import read_verdict
from lesionlab.core.models.library import RETIRED_MODELS, Model, list_models


def card_of(model: Model) -> dict[str, str]:
    manifest = model.manifest
    card = {"Name": manifest.name, "Id": manifest.id, "Made": manifest.created[:10]}
    if manifest.lineage and not model.is_bundled:
        names = {each: f"an earlier {name}" for each, name in RETIRED_MODELS.items()}
        names |= {each.manifest.id: each.manifest.name for each in list_models()}
        known = [names[each] for each in manifest.lineage if each in names]
        card["Lineage"] = " → ".join(
            [*(known or ["a model that is not on this computer"]), manifest.name]
        )
    if verdict := read_verdict(model.folder):
        card["Verdict"] = " ".join(verdict.lines)
    return card | manifest.card
