"""Where both frozen programs start."""

from lesionlab.app.main import main

main()
