"""What tables about a study's images share: finding their heading, and each row's image."""

import re
from collections.abc import Iterable, Sequence

from lesionlab.core.io.pairing import pair
from lesionlab.core.study.study import Study

# Without spaces or punctuation, the best first.
IMAGE_HEADINGS = (
    *("image", "imagename", "imageid", "imagefile", "imagefilename", "imagepath", "isicid"),
    *("file", "filename", "filepath", "path", "photo", "picture", "frame"),
)
NO_VALUE = frozenset(["", "-", "?", "na", "n/a", "#n/a", "nan", "null", "none", "unknown"])
MAX_LISTED = 20
ROW = ".row"  # pairing drops a mask's last suffix, so each name is given one to lose


def plain(heading: str) -> str:
    return re.sub(r"[\W_]", "", heading.casefold())


def first_column(row: Sequence[str], headings: Sequence[str]) -> list[int]:
    """The place of the best of these headings, if the row has any."""
    cells = list(map(plain, row))
    return [cells.index(heading) for heading in headings if heading in cells][:1]


def images_named(
    study: Study, listed: Iterable[str], names: Sequence[str]
) -> tuple[dict[str, str], list[str]]:
    """What the table calls each image, and why other rows are not used. Use forward slashes."""
    pairing = pair(names, [each + ROW for each in listed], study.folder)
    unused = [
        f"{row.removesuffix(ROW)}: {why.replace('mask', 'row')}"
        for row, why in pairing.problems.items()
    ]
    return {image: row.removesuffix(ROW) for image, row in pairing.mask_of.items()}, unused


def not_used(causes: Sequence[str]) -> list[str]:
    lines = [f"Not used: {each}" for each in causes[:MAX_LISTED]]
    more = len(causes) - MAX_LISTED
    return [*lines, f"{more} more rows are not used."] if more > 0 else lines
