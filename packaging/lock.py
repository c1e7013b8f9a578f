"""Writes the lock file: python3 packaging/lock.py [--upgrade].

One file serves Linux, Windows and macOS, and every Python that the project allows.
"""

import sys

from environments import LEFT_OUT, LOCK, ROOT, uv

if __name__ == "__main__":
    uv(
        *("pip", "compile", "pyproject.toml", "--all-extras", "--universal", "--no-annotate"),
        *("--python-version", "3.11", "--excludes", LEFT_OUT.relative_to(ROOT)),
        *("--custom-compile-command", "python3 packaging/lock.py", "--output-file", LOCK),
        *sys.argv[1:],
    )
