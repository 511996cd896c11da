"""Options that several commands share. An option's name is that of the job's keyword."""

import inspect
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

from typer import Option

import loadflock
from loadflock.cli.options.config import Config
from loadflock.cli.options.sources import MeterSource, WeatherSource
from loadflock.cores import blas_libraries
from loadflock.language import Phrase
from loadflock.language.results import Result

Job = Callable[..., Result]
# `cli.parsing` makes the system's language the default.
Lang = Annotated[Literal["en", "zh"], Option(case_sensitive=False)]


@dataclass
class Output:
    """The folder and language of a command's results. `cli.COMMANDS` gives each its folder."""

    out: Annotated[Path, Option(metavar="DIR")] = Path("out")
    lang: Lang = "en"
    single_file: Annotated[bool, Option("--single-file")] = False

    def prepare(self, job: Job, *inputs: str | Path | None, has_model: bool = False) -> None:
        """Fail early if the result of `job` could not be saved, or would replace an input.

        A job that `has_model` given to it writes none.
        """
        from loadflock.report.page import MODEL
        from loadflock.tables.writing.output import check_outputs

        returned = inspect.signature(job, eval_str=True).return_annotation
        kind, *_ = get_args(returned) or (returned,)  # a job's results all have one report
        names = [name for name in kind.report().output_names if name != MODEL or not has_model]
        check_outputs(self.out, names, [Path(path) for path in inputs if path])

    def save(self, result: Result) -> None:
        """Write the result's files, and print its findings and what was written."""
        from loadflock.report.saving import REPORT_FILE, save

        saved = save(result, self.out, self.lang, single_file=self.single_file)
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


def option(metavar: str | None, default: object = None) -> Any:
    """Declare an option that is None unless given, so that a settings file may give it.

    `default` is only shown. A test holds it to the job's own. The words are in `help.toml`.
    """
    return Option(None, metavar=metavar, show_default=default is not None and str(default))


SEED = option("N", default=0)
FUZZINESS = option("M|auto", default="auto")
DEVICE = option("cpu|cuda", default="cpu")
SCALING = option("zscore|minmax|robust|none")
COUNTRY = option("CODE")
PREVIOUS = option("MODEL")
PREVIOUS_ASSIGNMENTS = option("CSV")


@dataclass
class Fitting:
    """How `segment` and `cluster` fit."""

    k: str | None = option("N|auto", default="auto")
    k_min: int | None = option("N", default=2)
    k_max: int | None = option("N", default=8)
    m: str | None = FUZZINESS
    method: str | None = option("NAME", default="pso-fcm")
    scaling: str | None = SCALING
    seed: int | None = SEED
    device: str | None = DEVICE

    def settings(self, config: Config) -> dict[str, Any]:
        """Return the keys of the table [clustering], with the table [swarm] as `swarm`."""
        return config.table("clustering", self, swarm=config.table("swarm") or None)


@dataclass
class Planning:
    """Where a job on meters gets its segments and its calendar."""

    model: str | None = option("FILE")
    k: str | None = option("N|auto", default="auto")
    m: str | None = FUZZINESS
    seed: int | None = SEED
    device: str | None = DEVICE
    country: str | None = COUNTRY


@dataclass
class MeterJob:
    """The options of every command that reads meters and writes a result."""

    output: Output
    weather: WeatherSource
    config: Config
    source: MeterSource

    def run(self, job: Job, *inputs: Any, **keywords: Any) -> None:
        """Check the outputs, load any model, read the weather and the meters, and do the job.

        `inputs` are further files that it reads.
        """
        files = (*self.source.files, self.source.customers, self.weather.weather, *inputs)
        self.output.prepare(job, *files, has_model="model" in keywords)
        if model := keywords.get("model"):
            keywords["model"] = loadflock.load_model(model)
        weather = self.weather.read(self.source, self.config)
        with ThreadPoolExecutor(1) as aside:
            # Dask imports pandas, and so does the engine: two threads cannot both do that.
            if not model and not self.source.scheduler:
                blas_libraries()  # while no other thread is importing
                aside.submit(_load_engine)
            days = self.read(self.source.files, keywords.get("model") or keywords.get("previous"))
        self.output.save(job(days, weather=weather, **keywords))

    def read(self, files: Sequence[Path], fitted: Any, **overrides: Any) -> Any:
        """Read meter files with the command's options, and as those of a `fitted` model were."""
        arguments = self.source.arguments(self.config) | overrides
        given = arguments.get("layouts")
        if fitted and isinstance(given, dict | None):  # the reader refuses anything else
            arguments["layouts"] = fitted.layouts | (given or {})
        return loadflock.read_meters(files, **arguments)


def _load_engine() -> None:
    """Import scikit-learn and load or compile the kernels, by fitting a few rows."""
    loadflock.PSOFuzzyCMeans(2, random_state=0).fit([[row, row % 3] for row in range(12)])


@dataclass
class TableJob:
    """The options of every command that reads one table and writes a result."""

    output: Output
    config: Config
    id_column: str | None = option("COLUMN")
    decimal: str | None = option("point|comma")
    encoding: str | None = option("NAME")
    sheet: str | None = option("NAME")

    def settings(self, table: str, /, *groups: Any) -> dict[str, Any]:
        """Return the keys of [read] that apply, under those of the command's own `table`."""
        from loadflock.table_options import TableOptions

        shared = TableOptions.among(self.config.table("read"))
        return shared | self.config.table(table, *groups, **TableOptions.among(vars(self)))

    def run(self, job: Job, table: Path, **keywords: Any) -> None:
        """Check the keys and the outputs, and do the job."""
        from loadflock.settings import refuse_unknown

        refuse_unknown(keywords, inspect.signature(job).parameters)
        self.output.prepare(job, table, *map(keywords.get, ("predict", "labels", "model")))
        self.output.save(job(table, **keywords))
