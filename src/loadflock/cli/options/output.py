"""Where results go, and in which language."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from loadflock.language import Phrase
from loadflock.language.results import Result


@dataclass
class Output:
    """The folder and language of a command's results. `cli.COMMANDS` gives each its folder."""

    out: Annotated[Path, Option(metavar="DIR", help="Folder for the results.")] = Path("out")
    lang: Annotated[
        Literal["en", "zh"], Option(case_sensitive=False, help="Language of all that is said.")
    ] = "en"

    def prepare(self, kind: type[Result], *inputs: str | Path | None, without: str = "") -> None:
        """Fail before the long work if such a result could not be saved, or would hit an input."""
        from loadflock.tables.writing.output import check_outputs

        names = [name for name in kind.report().output_names if name != without]
        check_outputs(self.out, names, [Path(path) for path in inputs if path])

    def save(self, result: Result) -> None:
        """Write the result's files, and print its findings and what was written."""
        from loadflock.report.saving import REPORT_FILE, save

        saved = save(result, self.out, self.lang)
        names = [path.name for path in saved.paths]
        self.list_findings(saved.findings)
        self.say(Phrase("page.written", folder=self.out, names=names))
        if REPORT_FILE in names:
            self.say(Phrase("page.open", path=self.out / REPORT_FILE))

    def list_findings(self, findings: Sequence[str]) -> None:
        """Print findings as a list."""
        print("".join(f"- {finding}\n" for finding in findings))

    def say(self, phrase: Phrase) -> None:
        """Print a line in the chosen language."""
        print(phrase.render(self.lang))
