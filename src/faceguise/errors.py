"""The errors that users see."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager

DISK_FULL = errno.ENOSPC, errno.EDQUOT, errno.EFBIG


class FaceguiseError(Exception):
    """A problem that the user can fix. The message says how."""


class UnusablePhoto(FaceguiseError):
    """One photo can't be used. Batches record the message as the reason, and go on."""


class Unavailable(FaceguiseError):
    """A pretrained file is neither on disk nor to be had."""


class TrainingFailed(FaceguiseError):
    """Training produced numbers that are not finite."""


@contextmanager
def one_file() -> Iterator[None]:
    """Whatever a file makes the block raise becomes `UnusablePhoto`, but for what would stop the next file too."""
    try:
        yield
    except FaceguiseError:
        raise
    except MemoryError:
        raise UnusablePhoto("too large for the memory that is free") from None
    except FileNotFoundError:
        raise UnusablePhoto("file not found") from None
    except Exception as error:  # decoders raise nearly every kind
        if isinstance(error, OSError) and error.errno in DISK_FULL:
            raise
        detail = " ".join(str(error).split()) or type(error).__name__
        cause = "too large for the memory that is free" if "to allocate" in detail else "damaged or unreadable"
        raise UnusablePhoto(f"{cause}: {detail}") from None
