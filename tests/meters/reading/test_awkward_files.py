"""Files that invite a wrong total. Each gives the right one, or names the option that will."""

import json
from pathlib import Path

import pytest

FOLDER = Path(__file__).parents[2] / "fixtures" / "awkward"
CASES = json.loads((FOLDER / "expected.json").read_text(encoding="utf-8"))
FACTS = ("meters", "import_kwh", "export_kwh", "interval_minutes", "first_start")


@pytest.mark.parametrize("name", CASES)
def test_case(name, run_cli):
    case = CASES[name]
    arguments = ["inspect", FOLDER / name, "--json", *case.get("options", [])]
    result = run_cli(*arguments)
    if said := case.get("error") or case.get("mended_by", [""])[0]:
        assert (result.exit_code, said in result.stderr) == (2, True)
    if "mended_by" in case:
        result = run_cli(*arguments, *case["mended_by"])
    if "error" not in case:
        found, expected = json.loads(result.stdout), {f: case[f] for f in FACTS if f in case}
        assert {fact: found[fact] for fact in expected} == pytest.approx(expected, abs=1e-3)
