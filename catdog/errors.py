"""The errors a user can act on. Each message is one line: the cause, then the way out."""


class CatdogError(Exception):
    """Base of every error that the command line prints without a traceback."""


class InputError(CatdogError, ValueError):
    """A table, folder or label set that cannot be used."""


class SettingError(InputError):
    """A setting that is unknown, out of range, or unused by the other settings."""


class PictureError(InputError):
    """A file or array that cannot be read as a picture."""


class ModelError(CatdogError, ValueError):
    """A model file that is missing, damaged or of another kind."""


class DownloadError(CatdogError):
    """CIFAR-10 could not be fetched, or is not the published data."""


class ConvergenceError(CatdogError, RuntimeError):
    """The solver could not certify a solution."""


class NotSeparableError(ConvergenceError, ValueError):
    """A hard margin was asked for, and the classes overlap."""

    def __init__(
        self,
        message: str = "the classes are not separable with this kernel (or only by a margin too "
        "thin to compute), so there is no hard margin; use a finite C",
    ) -> None:
        super().__init__(message)
