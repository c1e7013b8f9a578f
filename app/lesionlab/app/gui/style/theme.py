"""The dark and the light theme: their colours, and putting one in force."""

from dataclasses import asdict, dataclass
from string import Template

from PySide6.QtCore import QDir, Qt
from PySide6.QtGui import QColor, QGuiApplication, QPalette
from PySide6.QtWidgets import QApplication

from lesionlab.app.gui.preferences import settings
from lesionlab.core.system.locations import resource

BACKDROP = QColor(18, 18, 19)  # behind images in both themes, so that colours are judged alike
INK = QColor("black")  # shared by all plain icons, so that changing it repaints them all


@dataclass(frozen=True)
class Theme:
    scheme: Qt.ColorScheme
    window: str
    base: str  # of lists and text boxes
    card: str
    raised: str  # buttons and menus
    hover: str
    chosen: str
    border: str
    text: str
    muted: str
    disabled: str
    link: str
    accent: str = "#1d6fe0"  # under white text
    accent_hover: str = "#175fc4"


# The greys are nearly neutral, since a tint beside tissue shifts how its colour is seen.
DARK = Theme(
    Qt.ColorScheme.Dark,
    window="#202124",
    base="#18191b",
    card="#27292d",
    raised="#2e3035",
    hover="#393c42",
    chosen="#24426b",
    border="#3c3f45",
    text="#e9ebee",
    muted="#a5abb4",
    disabled="#6a7079",
    link="#6aaeff",
)
LIGHT = Theme(
    Qt.ColorScheme.Light,
    window="#f3f4f6",
    base="#ffffff",
    card="#ffffff",
    raised="#ffffff",
    hover="#e5e8ec",
    chosen="#cfe2fb",
    border="#d0d4da",
    text="#1b1e23",
    muted="#565d67",
    disabled="#99a0aa",
    link="#175fc4",
)
THEMES = {"Dark": DARK, "Light": LIGHT}


def current_theme() -> Theme:
    return THEMES.get(str(settings().value("theme")), DARK)


def apply_theme(name: str | None = None) -> None:
    """With a name, that theme is also remembered."""
    if name:
        settings().setValue("theme", name)
    theme, application = current_theme(), QApplication.instance()
    assert isinstance(application, QApplication)
    QGuiApplication.styleHints().setColorScheme(theme.scheme)  # for the title bar
    INK.setRgba(QColor(theme.text).rgba())
    QApplication.setPalette(_palette(theme))
    QDir.setSearchPaths("style", [str(resource("style"))])
    sheet = Template((resource("style") / "window.qss").read_text("utf-8"))
    application.setStyleSheet(sheet.substitute(asdict(theme), backdrop=BACKDROP.name()))


def _palette(theme: Theme) -> QPalette:
    """Alike with and without the keys: Windows would fade the list's selection."""
    role, palette = QPalette.ColorRole, QPalette(QColor(theme.raised), QColor(theme.window))
    texts = role.WindowText, role.Text, role.ButtonText, role.ToolTipText
    colours = {
        **dict.fromkeys(texts, theme.text),
        role.Base: theme.base,
        role.AlternateBase: theme.card,
        role.ToolTipBase: theme.raised,
        role.Mid: theme.border,
        role.PlaceholderText: theme.muted,
        role.Highlight: theme.accent,
        role.HighlightedText: "white",
        role.Link: theme.link,
    }
    for each, colour in colours.items():
        palette.setColor(each, QColor(colour))
    for each in texts:
        palette.setColor(QPalette.ColorGroup.Disabled, each, QColor(theme.disabled))
    return palette
