"""The errors and warnings that users can act on."""

import warnings

from loadflock.language import Language, Phrase, Verbatim
from loadflock.language.causes import cause_of


class InputError(ValueError):
    """Input or options that the user must mend. The message names the cause and the remedy.

    Attributes
    ----------
    code : str
        Names the kind of error, and stays the same when its wording changes.

    Examples
    --------
    >>> import loadflock
    >>> try:
    ...     loadflock.load_tariff("no-such-tariff")
    ... except loadflock.InputError as error:
    ...     print(error.code)
    tariff.not_found
    """

    def __init__(self, message: Phrase) -> None:
        super().__init__(message)
        self.message = message
        self.code = message.key

    def render(self, lang: Language = "en") -> str:
        """Return the message in English ("en") or Chinese ("zh")."""
        return self.message.render(lang)


class TooLittleData(InputError):
    """The input is sound, but too short, too small or too uniform for the job."""


def refusal_of(error: OSError) -> InputError:
    """Return a failure of the system, such as a file that may not be read, as the user sees it."""
    name = "settings.refused_in" if error.filename else "settings.refused"
    return InputError(Phrase(name, source=error.filename, problems=cause_of(error)))


def warn(message: Phrase) -> None:
    """Issue a `UserWarning` whose text is a string that also renders in Chinese."""
    warnings.warn(Verbatim.of(message), stacklevel=4)
