"""The terms of the bundled models, and the licences of third-party code."""

import re
from collections.abc import Callable
from functools import partial
from importlib import metadata

from lesionlab.core.models.library import Model, list_models
from lesionlab.core.system.locations import resource

LICENCE_FILE = re.compile(r"licen[cs]e|copying|notice|third.?party", re.IGNORECASE)


def notices() -> dict[str, Callable[[], str]]:
    """By title. A text is read only when it is wanted."""
    found: dict[str, Callable[[], str]] = {
        f"Model {model.manifest.name}": partial(_terms, model)
        for model in list_models()
        if model.is_bundled
    }
    # A frozen build brings its own, which cover native libraries too.
    if files := sorted(resource("licences").glob("*.txt")):
        return found | {file.stem: partial(file.read_text, "utf-8") for file in files}
    return found | {name: partial(licence_of, name) for name in sorted(_required("lesionlab"))}


def licence_of(package: str) -> str:
    distribution = metadata.distribution(package)
    facts = distribution.metadata
    named = facts.get_all("License-Expression") or facts.get_all("License") or []
    parts = [
        f"{distribution.name} {distribution.version}",
        *named,
        *facts.get_all("Project-URL", []),
    ]
    for file in distribution.files or ():
        is_text = file.suffix not in (".py", ".pyc") and file.locate().is_file()  # type: ignore[attr-defined]
        if LICENCE_FILE.search(file.name) and is_text:
            parts.append(f"\n{file}\n\n{file.read_binary().decode(errors='replace')}")
    return "\n".join(parts)


def _terms(model: Model) -> str:
    card = model.manifest.card
    return "\n\n".join(f"{heading}: {card[heading]}" for heading in ("Terms", "Data"))


def _required(package: str) -> set[str]:
    """Installed, that is: a requirement may hold only on another system."""
    found: set[str] = set()
    waiting = [package]
    while waiting:
        for requirement in metadata.requires(waiting.pop()) or ():
            name = re.split(r"[^\w.-]", requirement)[0]
            installed = next(iter(metadata.distributions(name=name)), None)
            if installed and "extra" not in requirement and installed.name not in found:
                found.add(installed.name)
                waiting.append(name)
    return found
