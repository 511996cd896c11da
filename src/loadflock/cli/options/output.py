"""Where results go, and in which language."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer import Option

from loadflock.language import Phrase

Folder = Annotated[Path, Option(metavar="DIR", help="Folder for the results.")]


@dataclass
class Output:
    """A job that follows `segment` has a subclass with its own folder, to spare that report."""

    out: Folder = Path("out")
    lang: Annotated[
        Literal["en", "zh"], Option(case_sensitive=False, help="Language of the report.")
    ] = "en"

    def prepare(self, kind: str, *inputs: str | Path | None) -> None:
        """Fail before the long work if report module `kind` cannot write, or would hit an input."""
        from loadflock.report.saving import output_names
        from loadflock.tables.writing.output import check_outputs

        check_outputs(self.out, output_names(kind), [Path(path) for path in inputs if path])

    def save(self, result: Any) -> None:
        """Write the result's files, and print its findings and what was written."""
        from loadflock.report.saving import REPORT, save

        saved = save(result, self.out, self.lang)
        names = [path.name for path in saved.paths]
        self.list_findings(saved.findings)
        self.say(Phrase("page.written", folder=self.out, names=names))
        if REPORT in names:
            self.say(Phrase("page.open", path=self.out / REPORT))

    def list_findings(self, findings: Sequence[str]) -> None:
        typer.echo("".join(f"- {finding}\n" for finding in findings))

    def say(self, phrase: Phrase) -> None:
        typer.echo(phrase.render(self.lang))
