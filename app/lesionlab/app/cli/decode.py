"""`lesionlab decode`, which the program runs for itself."""


def decode() -> None:
    """Decode compressed DICOM frames for the parent process."""
    from lesionlab.core.io.decoder_process import serve

    serve()
