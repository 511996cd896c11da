"""What was noticed about the data, as records."""

from dataclasses import dataclass

from loadflock.language import Phrase


@dataclass(frozen=True)
class Finding:
    """One kind of fault or assumption.

    Attributes
    ----------
    code : str
        Names the kind, and stays the same when the wording changes. The first finding of every
        reading is `read_as`, which states the unit, interval, stamped end and clock, and which of
        them were assumed.
    sentence : Phrase
        Holds no customer id and no cell's text, so a report may show it.
    evidence : tuple of str
        A few examples with file, line and column, for the analyst alone.
    material : bool
        Whether it could change a result, so that every command should show it.
    """

    code: str
    sentence: Phrase
    evidence: tuple[str, ...] = ()
    material: bool = False
