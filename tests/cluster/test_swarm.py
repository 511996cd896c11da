"""Each part of the swarm, by its behaviour."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV

from loadflock import FuzzyCMeans, InputError, PSOFuzzyCMeans, Swarm
from loadflock.cluster.params import MembershipParams
from loadflock.cluster.sampling import Sample
from loadflock.cluster.survey import Box
from loadflock.cluster.swarm.particles import (
    Particles,
    accepts,
    confine,
    cross,
    fly,
    leaders,
    matched,
    pulls,
    vary,
)
from loadflock.cluster.threads import Threads
from tests.cluster import oracle

X = oracle.blobs(600, 2, 6, spread=12)
LARGE = oracle.blobs(12_000, 2, 4)
BOX = Box(np.zeros(2), np.array([10.0, 100.0]), np.array([5.0, 50.0]))


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def fit(swarm, rows=X, k=6):
    return PSOFuzzyCMeans(k, m=2, swarm=swarm, random_state=0).fit(rows)


def rounds_of(rows=X, k=6, **settings):
    rounds = []
    fit(Swarm(callback=rounds.append, **settings), rows, k)
    return rounds


def sample_of(rows):
    return Sample(rows, np.ones(len(rows)), Threads(), is_whole=True)


def flock_in_box(rng, n_particles=6):
    return Particles.at_rest(rng.uniform(BOX.low, BOX.high, (n_particles, 3, 2)), np.arange(6.0))


def test_the_textbook_preset_flies_every_round_and_improves():
    model = fit(Swarm.textbook())
    history = model.swarm_history_
    assert (len(history), model.stop_reason_) == (151, "max_rounds")
    assert (np.diff(history) <= 0).all() and history[-1] < 0.7 * history[0]
    assert model.objective_ <= history[-1]


def test_size_by_number_or_in_proportion_to_k():
    assert [Swarm(particles=5, particles_per_cluster=1.5).size(k) for k in (2, 9)] == [5, 14]


def test_better_starts_begin_lower():
    first = [
        fit(Swarm(start=start, refine_passes=0, max_rounds=1)).swarm_history_[0]
        for start in ("k-means++", "rows", "box")
    ]
    assert first[0] < min(first[1:])


def test_random_rows_are_distinct_rows(rng):
    (drawn,) = sample_of(X[:6]).random_rows(1, 6, rng)
    assert_array_equal(np.unique(drawn, axis=0), np.unique(X[:6], axis=0))


def test_inertia_falls_on_schedule():
    assert [pulls(Swarm.textbook(), 1, at, 1)[0, 0] for at in (0, 0.5, 1)] == [0.9, 0.65, 0.4]


@pytest.mark.parametrize(
    ("coefficients", "early", "late"),
    [
        ("constant", (1.5, 1.5), (1.5, 1.5)),
        ("time-varying", (2.5, 0.5), (0.5, 2.5)),
        ("adaptive", (0.5, 2.5), (2.5, 0.5)),
    ],
)
def test_pulls_follow_time_or_diversity(coefficients, early, late):
    swarm = Swarm.textbook(coefficients=coefficients)
    assert_allclose(pulls(swarm, 1, elapsed=0, diversity=1)[1:, 0], early)
    assert_allclose(pulls(swarm, 1, elapsed=1, diversity=0)[1:, 0], late)


def test_particles_fly_toward_the_leader_within_the_speed_limit(rng):
    particles, swarm = flock_in_box(rng), Swarm(speed_limit=0.05, match_centres=False)
    step = fly(particles, swarm, pulls(swarm, 6, 0, 1), BOX, rng) - particles.position
    assert_allclose(np.abs(step).max(axis=(0, 1)), [0.5, 5])
    assert_array_equal(np.sign(step), np.sign(particles.best[0] - particles.position))


def test_matching_sees_through_the_order_of_centres(rng):
    position = rng.normal(size=(1, 7, 2))
    assert_array_equal(matched(position[:, rng.permutation(7)], position), position)


@pytest.mark.parametrize(
    ("bounds", "place", "speed"), [("clip", 10, 0), ("reflect", 7, -4), ("none", 13, 4)]
)
def test_walls(bounds, place, speed):
    velocity = np.array([[[4.0, 1.0]]])
    position = confine(np.array([[[13.0, 50.0]]]), velocity, Swarm(bounds=bounds), BOX)
    assert (position.tolist(), velocity.tolist()) == ([[[place, 50]]], [[[speed, 1]]])


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, [0, 0, 0, 0, 0, 0]),
        ({"topology": "ring"}, [0, 0, 3, 3, 3, 0]),
        ({"exchange_every": 2}, [0, 0, 0, 3, 3, 3]),
    ],
)
def test_who_leads_whom(settings, expected):
    assert leaders(np.array([0.0, 5, 4, 1, 6, 7]), Swarm(**settings)).tolist() == expected


def test_two_swarms_explore_and_refine_and_exchange_their_best(rng):
    explorer, refiner = pulls(Swarm(exchange_every=1), 2, 0.5, 1).T
    assert explorer[0] > refiner[0] and explorer[1] > explorer[2] and refiner[1] < refiner[2]
    particles = flock_in_box(rng)
    before = particles.best.copy()
    particles.exchange()
    assert_array_equal(particles.position, before[[0, 1, 3, 3, 4, 0]])
    assert particles.best_cost.tolist() == [0, 1, 3, 3, 4, 0]


def test_mutation_has_its_chance_and_its_scale(rng):
    particles = Particles.at_rest(np.zeros((2000, 1, 2)), np.zeros(2000))
    position, swarm = (
        particles.position.copy(),
        Swarm(mutation=0.25, mutation_scale=0.1, relocation=0),
    )
    vary(
        position,
        particles,
        swarm,
        sample_of(np.array([BOX.low, BOX.high])),
        MembershipParams(),
        rng,
    )
    moved = position[position.any(axis=(1, 2)), 0]
    assert len(moved) == pytest.approx(500, rel=0.15)
    assert_allclose(moved.std(axis=0), [1, 10], rtol=0.15)


def test_crossover_takes_the_mates_centres_on_one_side(rng):
    own = np.tile(np.arange(6.0)[:, None], (30, 1, 1))
    taken = (cross(own, own[:, ::-1] + 0.1, rng) - own)[:, :, 0]
    assert set(taken.round(6).flat) == {0, 0.1}
    assert ((np.diff(taken > 0.05, axis=1)).sum(axis=1) <= 1).all()


def test_relocation_moves_a_spare_centre_to_an_unserved_group(rng):
    rows = np.repeat([[0.0], [50.0], [100.0]], 100, axis=0) + rng.normal(size=(300, 1))
    sets = np.tile([[-0.5], [0.5], [50.0]], (20, 1, 1))
    moved = np.sort(sample_of(rows).relocate(sets, MembershipParams(), rng)[:, :, 0])
    assert (np.abs(moved - [0, 50, 100]) < 4).all(axis=1).mean() >= 0.9


def test_acceptance(rng):
    old, worse = np.full(5000, 100.0), np.full(5000, 102.0)
    assert accepts(old, worse, Swarm(acceptance="always"), 0, rng).all()
    assert not accepts(old, worse, Swarm(), 0, rng).any()
    annealing = Swarm(acceptance="annealing", temperature=0.02, cooling=0.5)
    shares = [accepts(old, worse, annealing, turn, rng).mean() for turn in (0, 1)]
    assert_allclose(shares, np.exp([-1, -2]), atol=0.02)


def test_a_refused_move_halts_the_particle(rng):
    particles = flock_in_box(rng)
    start, particles.velocity[:] = particles.position.copy(), 1
    particles.learn(start + 1, np.full(6, 2.5), np.arange(6) > 2)
    assert_array_equal(particles.position, np.r_[start[:3], start[3:] + 1])
    assert particles.velocity[:, 0, 0].tolist() == [0, 0, 0, 1, 1, 1]
    assert particles.best_cost.tolist() == [0, 1, 2, 2.5, 2.5, 2.5]


@pytest.mark.parametrize(
    ("swarm", "reason", "most_rounds"),
    [
        (Swarm(stall_rounds=3), "stall", 6),
        (Swarm(stall_rounds=0, max_rounds=9), "max_rounds", 9),
        (Swarm.textbook(min_diversity=0.5, match_centres=True), "diversity", 149),
        (Swarm(restarts=5, callback=lambda state: state.number == 2), "callback", 2),
    ],
)
def test_the_reason_for_stopping_is_recorded(swarm, reason, most_rounds):
    model = fit(swarm)
    assert model.stop_reason_ == reason
    assert 2 <= len(model.swarm_history_) - 1 <= most_rounds


def test_restarts_search_again_and_keep_the_best():
    rounds = rounds_of(restarts=2, stall_rounds=0, max_rounds=4)
    assert [state.number for state in rounds] == list(range(1, 13))
    assert (np.diff([state.best_objective for state in rounds]) <= 0).all()


def test_a_sample_early_and_all_rows_late():
    rounds = rounds_of(LARGE, 4, sample_rounds=2, stall_rounds=0, max_rounds=5)
    assert [state.on_sample for state in rounds] == [True, True, False, False, False]
    assert rounds[-1].best_objective == pytest.approx(fit(None, LARGE, 4).objective_, rel=1e-4)


def test_every_part_composes():
    swarm = Swarm(
        start="box",
        coefficients="adaptive",
        bounds="reflect",
        topology="ring",
        exchange_every=2,
        mutation=0.3,
        crossover=0.5,
        acceptance="annealing",
        restarts=1,
    )
    assert fit(swarm).objective_ == pytest.approx(fit(None).objective_, rel=1e-6)


def test_settings_from_a_table():
    assert Swarm.from_settings({"preset": "textbook", "c1": 2}) == Swarm.textbook(c1=2)
    assert repr(Swarm.from_settings({"topology": "ring"})) == "Swarm(topology='ring')"


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"particle": 3}, '"particle" is not a swarm setting'),
        ({"particles": 0}, "particles must be a whole number from 1"),
        ({"mutation": 2}, "mutation must be a number from 0 to 1"),
        ({"topology": "star"}, "'global' or 'ring', not 'star'"),
        ({"preset": "fast"}, "not 'fast'"),
    ],
)
def test_bad_settings_are_named(table, message):
    with pytest.raises(InputError, match=message):
        Swarm.from_settings(table)


def test_the_swarm_is_set_and_searched_like_a_nested_estimator():
    given = Swarm(restarts=1)
    model = PSOFuzzyCMeans(3, swarm=given, random_state=0).set_params(swarm__particles=4, tol=1e-3)
    assert (model.swarm, given.particles) == (Swarm(restarts=1, particles=4), 8)
    assert clone(model).get_params()["swarm__particles"] == 4
    grid = {"swarm__particles": [2, 5], "swarm__topology": ["ring"]}
    search = GridSearchCV(PSOFuzzyCMeans(3, m=2, random_state=0), grid, cv=2).fit(X)
    assert search.best_estimator_.swarm.topology == "ring"
    with pytest.raises(InputError, match='"size" is not a swarm setting'):
        model.set_params(swarm__size=3)


def test_a_clear_optimum_ends_the_search_sooner_than_near_ties():
    even = np.random.default_rng(0).random((2000, 2))
    assert len(rounds_of()) <= 3 and len(rounds_of(even, 30)) >= 12


def test_hundreds_of_centres_are_mended_many_at_a_time():
    grid = 9.0 * np.mgrid[:20, :20].reshape(2, -1).T
    rows = grid.repeat(12, axis=0) + np.random.default_rng(0).normal(size=(4800, 2))
    model = PSOFuzzyCMeans(400, m=1.5, random_state=0).fit(rows)
    assert model.objective_ < 1.001 * FuzzyCMeans(400, m=1.5, init=grid).fit(rows).objective_
    assert len(model.swarm_history_) < 12


def test_tight_groups_far_apart_are_not_lost_to_float32():
    near = oracle.blobs(3000, 2, 4, spread=20)
    rows = np.r_[near, near + 1e9]
    assert fit(None, rows, 8).objective_ == pytest.approx(
        2 * fit(None, near, 4).objective_, rel=1e-3
    )
