"""The error that users can act on."""

from loadflock.language import Language, Phrase


class InputError(ValueError):
    """Input or options that the user must mend. The message names the cause and the remedy.

    Attributes
    ----------
    code : str or None
        Names the kind of error, and stays the same when its wording changes.
    """

    def __init__(self, message: Phrase | str) -> None:
        super().__init__(message)
        self.message = message
        self.code = message.key if isinstance(message, Phrase) else None

    def render(self, lang: Language = "en") -> str:
        """Return the message in English ("en") or Chinese ("zh")."""
        return self.message.render(lang) if isinstance(self.message, Phrase) else self.message
