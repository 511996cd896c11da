"""Whatever surrounds known readings, the total is right, or a refusal names a cure."""

import re
import shlex
from datetime import datetime

import pytest

from loadflock import InputError, inspect_meters
from tests.meters.reading.dressing import dressed

SEEDS = range(50)


def is_right(found, case):
    totals = pytest.approx((case.import_kwh, case.export_kwh), abs=0.01)
    starts_right = found.first_start == datetime(2024, 7, 13)
    return starts_right and (found.import_kwh, found.export_kwh) == totals


def can_be_mended(path, case, error, given):
    """Whether an option that the error names gives the right totals, perhaps after one more."""
    for flag, value in re.findall(r"""--([\w-]+) ("[^"]*"|'[^']*'|\S*[^\s,.])""", str(error)):
        options = given | {flag.replace("-", "_"): shlex.split(value)[0]}
        try:
            if is_right(inspect_meters(path, **options), case):
                return True
        except InputError as again:
            if not given and can_be_mended(path, case, again, options):
                return True
    return False


def test_no_total_is_wrong_and_nine_in_ten_need_no_option(save):
    refused = 0
    for seed in SEEDS:
        case = dressed(seed)
        path = save(case.text)
        try:
            assert is_right(inspect_meters(path), case), seed
        except InputError as error:
            assert can_be_mended(path, case, error, {}), seed
            refused += 1
    assert refused <= len(SEEDS) / 10
