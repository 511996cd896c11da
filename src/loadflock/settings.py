"""Validated settings, from keywords or TOML, and the kinds of value that several jobs take."""

import re
import tomllib
from collections.abc import Callable, Collection, Iterable, Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from loadflock.errors import InputError
from loadflock.language import Phrase, Text, Verbatim, phrases_of, setting_text, with_semicolons
from loadflock.language.causes import cause_of
from loadflock.tables.text import read_small_text

phrase = phrases_of("settings")
# Pydantic's kinds of error that have a phrase, by how their names begin.
_KINDS = re.compile(
    r"(greater|less)_than(_equal)?|literal|too_(long|short)"
    r"|(int|float|finite|bool|date|tuple|dict|model)(?=_)|string_(type|too_long|too_short)"
)
# Pydantic ends a key with the type that it tried, where several would do.
_TYPE_TRIED = re.compile(r"\.(str|int|float|bool|\w+\[.*\])(?=\.\d|$)")


def spelt(others: Mapping[str, Any]) -> BeforeValidator:
    """Return a validator that takes a word in any letter case, or as one of the `others`."""

    def respell(value: Any) -> Any:
        if not isinstance(value, str):
            return value
        word = value.strip().lower()
        return others.get(word, word)

    return BeforeValidator(respell)


def _present(device: str) -> str:
    """Refuse an absent GPU with the settings, not after the readings."""
    if device == "cuda":
        from loadflock.cluster.backends.gpu import load_cupy

        load_cupy()
    return device


AnyCase = spelt({})
OrAuto = spelt({"auto": None})
Seed = Annotated[int, Field(ge=0, lt=2**32)]
Fuzziness = Annotated[Annotated[float, Field(gt=1)] | None, OrAuto]
Device = Annotated[Literal["cpu", "cuda"], AnyCase, AfterValidator(_present)]
Scaling = Annotated[
    Literal["zscore", "minmax", "robust", "none"], spelt({"z-score": "zscore", "min-max": "minmax"})
]


class Settings(BaseModel):
    """Base of every settings table and stored document: frozen, and unknown keys are refused."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @classmethod
    def parse(cls, values: Any, source: Text | Path | None = None) -> Self:
        """Validate `values`. An error starts with any `source`, and names each bad key."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            # A list whose items were refused would also be called too short.
            problems = [each for each in error.errors() if each["type"] != "too_short"]
            by_key = {_key_of(each): each for each in problems or error.errors()}
            said = [_describe(each, cls.model_fields) for each in list(by_key.values())[:5]]
            name = "refused_in" if source else "refused"
            raise InputError(phrase(name, source=source, problems=with_semicolons(said))) from None

    @classmethod
    def check(cls, given: Mapping[str, Any], job: Callable[..., Any]) -> None:
        """Validate a command's keywords for `job` before the long work of reading its data."""
        refuse_unknown(given, [*cls.model_fields, "model"])
        cls.picked_from({**(job.__kwdefaults__ or {}), **given})

    @classmethod
    def among(cls, values: Mapping[str, Any] | Iterable[tuple[str, Any]]) -> dict[str, Any]:
        """Pick this class's keys from a job's `locals()` or other settings. None is not given."""
        pairs = dict(values).items()
        return {key: value for key, value in pairs if key in cls.model_fields and value is not None}

    @classmethod
    def picked_from(cls, values: Mapping[str, Any] | Iterable[tuple[str, Any]]) -> Self:
        """Validate this class's keys among a job's `locals()` or other settings."""
        return cls.parse(cls.among(values))


def refuse_unknown(keys: Iterable[str], known: Collection[str]) -> None:
    """Refuse the first key that is not known, and name any that is like it."""
    for key in (key for key in keys if key not in known):
        raise InputError(phrase("refused", problems=_unknown(key, known)))


def _unknown(key: str, known: Iterable[str]) -> Phrase:
    close = get_close_matches(key.lower()[:100], known, n=1, cutoff=0.75)
    return phrase("misspelt_key" if close else "unknown_key", key=key, close=close)


def _key_of(problem: Any) -> str:
    return _TYPE_TRIED.sub("", ".".join(map(str, problem["loc"])))


def _describe(problem: Any, known: Iterable[str]) -> Phrase:
    key = _key_of(problem)
    if problem["type"] == "extra_forbidden":
        return _unknown(key, known)
    if problem["type"] == "missing":
        return phrase("missing", key=key)
    if key and not isinstance(problem["input"], dict | list):
        return phrase("because", what=setting_text(key, problem["input"]), why=_reason(problem))
    return phrase("because", what=f'"{key}"', why=_reason(problem)) if key else _reason(problem)


class _Clause(Phrase):
    """A validator's message without its full stop, to stand within a sentence."""

    def render(self, lang: Any = "en") -> str:
        return super().render(lang).rstrip(".。")


def _reason(problem: Any) -> Phrase:
    facts = problem.get("ctx", {})
    if choices := facts.get("expected"):
        facts = {"expected": Verbatim(choices, re.sub(", | or ", "、", choices).replace("'", ""))}
    if kind := _KINDS.match(problem["type"]):
        return phrase(f"must_{kind[0]}", **facts)
    if isinstance(cause := facts.get("error"), InputError):
        return _Clause("settings.other", why=cause.message)
    return Verbatim(str(cause or problem["msg"]), phrase("not_valid").render("zh"))


def read_toml(path: str | Path) -> dict[str, Any]:
    """Read a settings or tariff file. An error says what people often get wrong on such a line."""
    text = read_small_text(Path(path))
    try:
        return tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        at = re.search(r"at line (\d+)", str(error))
        line = text.split("\n")[int(at[1]) - 1][:200] if at else ""
        advice: Text = phrase("plain_values") if "=" in line else ""
        if wrong := re.search("[“”‘’，＝【】［］　]", line):
            advice = phrase("plain_marks", mark=wrong[0])
        raise InputError(
            phrase("not_toml", path=path, error=cause_of(error), advice=advice)
        ) from None
