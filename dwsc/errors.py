"""The error that dwsc raises when the fault is in what it was given."""


class InputError(ValueError):
    """Bad input or usage. The message names the file or setting, the cause and the remedy."""
