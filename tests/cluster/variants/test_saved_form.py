"""Each geometry as model.json holds it. Models in this form must keep scoring the same."""

import numpy as np
import pytest
from pydantic import TypeAdapter
from scipy.stats import norm

from loadflock.segments.geometry import Geometry
from loadflock.segments.scoring import place

# One feature. The segments' centres are 1 and 2, the customer is at 0, and m is 2.
ONE_TWO = {"shape": [2, 1], "values": "AAAAAAAA8D8AAAAAAAAAQA=="}
LIKENESS = np.exp(-1) + 2 * np.exp(-4)
PLACE = (1 + 2 / 16) / (1 + 1 / 16)
MAPPED = {"landmarks": ONE_TWO, "centres": ONE_TWO}


@pytest.mark.parametrize(
    ("saved", "odds"),
    [
        ({"method": "entropy", "temperature": 3}, np.e),
        ({"method": "noise", "noise_distance": 0.5}, 4),
        ({"method": "gk", "factors": ONE_TWO | {"shape": [2, 1, 1]}}, 16),
        ({"method": "possibilistic", "gammas": [1, 9]}, 4),
        ({"method": "medoids"}, 2),
        (
            {
                "method": "gath-geva",
                "factors": ONE_TWO | {"shape": [2, 1, 1]},
                "priors": [0.2, 0.8],
            },
            0.2 * norm.pdf(0, 1, 1) / (0.8 * norm.pdf(0, 2, 1 / 2)),
        ),
        (
            {"method": "kernel", "gamma": 1, "axes": ONE_TWO | {"shape": [1, 2]}} | MAPPED,
            ((LIKENESS - 2) / (LIKENESS - 1)) ** 2,
        ),
        (
            {"method": "graph", "n_neighbors": 1, "places": ONE_TWO} | MAPPED,
            ((PLACE - 2) / (PLACE - 1)) ** 2,
        ),
    ],
)
def test_a_saved_geometry_gives_known_memberships(saved, odds):
    geometry = TypeAdapter(Geometry).validate_python(saved)
    scores = place(np.zeros((1, 1)), np.array([[1.0], [2.0]]), 2.0, geometry=geometry)
    assert scores.memberships[0] == pytest.approx(np.array([odds, 1]) / (odds + 1))
    assert scores.far[0] == (saved["method"] == "noise")


def test_the_cosine_ignores_length_and_marks_a_zero_row_as_far():
    geometry = TypeAdapter(Geometry).validate_python({"method": "cosine"})
    rows, centres = np.array([[3.0, 4], [300, 400], [0, 0]]), np.array([[2.0, 0], [0, 7]])
    scores = place(rows, centres, 2.0, geometry=geometry)
    assert scores.memberships[:, 0] == pytest.approx([1 / 3, 1 / 3, 1 / 2])
    assert scores.far.tolist() == [False, False, True]
