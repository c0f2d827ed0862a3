"""The errors that users see."""


class FaceguiseError(Exception):
    """A problem that the user can fix. The message says how."""


class UnusablePhoto(FaceguiseError):
    """One photo can't be used. Batches record the message as the reason, and go on."""


class TrainingFailed(FaceguiseError):
    """Training produced numbers that are not finite."""
