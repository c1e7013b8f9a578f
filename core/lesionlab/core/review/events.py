"""What a review tells whoever shows it. Any thread may send these."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ImagesChanged:
    """Their records may differ, or they have come or gone."""

    names: frozenset[str]


@dataclass(frozen=True)
class ConflictFound:
    """A save met a colleague's, and replaced nothing."""

    name: str


@dataclass(frozen=True)
class Notice:
    message: str
    is_important: bool = False


@dataclass(frozen=True)
class LabelsChanged:
    has_lost_one: bool = False  # so the masks in memory are outdated


@dataclass(frozen=True)
class FieldsChanged:
    pass


@dataclass(frozen=True)
class ViewpointChanged:
    """The protocol has changed, so what is shown may no longer be this reader's to see."""


@dataclass(frozen=True)
class SavingChanged:
    pass


@dataclass(frozen=True)
class ColleaguesChanged:
    pass


@dataclass(frozen=True)
class PassedOverChanged:
    """Files that are no images have come or gone."""


Event = (
    ImagesChanged
    | ConflictFound
    | Notice
    | LabelsChanged
    | FieldsChanged
    | ViewpointChanged
    | SavingChanged
    | ColleaguesChanged
    | PassedOverChanged
)
