"""The particles: their state, the velocity update of Kennedy and Eberhart (1995), and jumps."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from loadflock.arrays import Floats
from loadflock.cluster.params import MembershipParams
from loadflock.cluster.sampling import Sample
from loadflock.cluster.survey import Box
from loadflock.cluster.swarm.settings import Swarm


@dataclass
class Particles:
    """Positions are (particles, k, features); costs are (particles,)."""

    position: Floats
    cost: Floats
    velocity: Floats
    best: Floats
    best_cost: Floats

    @classmethod
    def at_rest(cls, position: Floats, cost: Floats) -> "Particles":
        return cls(position, cost, np.zeros_like(position), position.copy(), cost.copy())

    def learn(self, position: Floats, cost: Floats, accepted: NDArray[np.bool_]) -> None:
        """Move the accepted particles, halt the others, and note new personal bests."""
        self.position[accepted], self.cost[accepted] = position[accepted], cost[accepted]
        self.velocity[~accepted] = 0
        improved = cost < self.best_cost
        self.best[improved], self.best_cost[improved] = position[improved], cost[improved]

    def exchange(self) -> None:
        """The worst particle of each half takes over the other half's best."""
        one, other = halves(len(self.cost))
        givers = [half[self.best_cost[half].argmin()] for half in (one, other)]
        takers = [half[self.best_cost[half].argmax()] for half in (other, one)]
        self.position[takers] = self.best[takers] = self.best[givers]
        self.cost[takers] = self.best_cost[takers] = self.best_cost[givers]
        self.velocity[takers] = 0

    def spread(self) -> float:
        """The particles' mean distance from the best of all, whatever their centres' order."""
        leader = self.best[self.best_cost.argmin()]
        gaps = self.position - matched(np.broadcast_to(leader, self.best.shape), self.position)
        return float(np.sqrt((gaps**2).sum(axis=(1, 2))).mean())


def halves(n_particles: int) -> list[NDArray[np.int64]]:
    """With two swarms: the explorers, then the refiners."""
    return np.array_split(np.arange(n_particles), 2)


def matched(attractors: Floats, positions: Floats) -> Floats:
    """Each attractor's centres, reordered to lie nearest the particle's."""
    return np.array(
        [
            attractor[linear_sum_assignment(cdist(position, attractor, "sqeuclidean"))[1]]
            for attractor, position in zip(attractors, positions, strict=True)
        ]
    )


def accepts(old: Floats, new: Floats, swarm: Swarm, turn: int, rng: Generator) -> NDArray[np.bool_]:
    """Which moves stand."""
    if swarm.acceptance == "always":
        return np.ones(len(new), bool)
    temperature = swarm.temperature * swarm.cooling**turn if swarm.acceptance == "annealing" else 0
    return new - old <= temperature * np.abs(old) * rng.exponential(size=len(new))


# The furthest that c1 and c2 lean from their settings: 1.5 runs between 2.5 and 0.5.
_MOST_LEAN = 2 / 3


def pulls(swarm: Swarm, n_particles: int, elapsed: float, diversity: float) -> Floats:
    """Each particle's inertia, c1 and c2, as (3, particles). `elapsed` runs from 0 to 1."""
    inertia = np.full(n_particles, swarm.inertia + (swarm.final_inertia - swarm.inertia) * elapsed)
    exploring = {"constant": 0.5, "time-varying": 1 - elapsed, "adaptive": 1 - min(diversity, 1)}
    lean = np.full(n_particles, _MOST_LEAN * (2 * exploring[swarm.coefficients] - 1))
    if swarm.exchange_every:
        explorers, refiners = halves(n_particles)
        inertia[explorers], lean[explorers] = swarm.inertia, _MOST_LEAN
        inertia[refiners], lean[refiners] = swarm.final_inertia, -_MOST_LEAN
    return np.array([inertia, swarm.c1 * (1 + lean), swarm.c2 * (1 - lean)])


def leaders(best_cost: Floats, swarm: Swarm) -> NDArray[np.int64]:
    """For each particle, the one whose best it is drawn to."""
    chosen = np.arange(len(best_cost))
    for members in halves(len(chosen)) if swarm.exchange_every else [chosen.copy()]:
        if swarm.topology == "ring":
            places = np.arange(len(members))
            around = members[(places[:, None] + np.array([0, -1, 1])) % len(members)]
            chosen[members] = around[places, best_cost[around].argmin(axis=1)]
        else:
            chosen[members] = members[best_cost[members].argmin()]
    return chosen


def fly(particles: Particles, swarm: Swarm, strengths: Floats, box: Box, rng: Generator) -> Floats:
    """Update the velocities, and return where they lead."""
    inertia, *attractions = strengths[:, :, None, None]
    particles.velocity *= inertia
    attractors = particles.best, particles.best[leaders(particles.best_cost, swarm)]
    for strength, attractor in zip(attractions, attractors, strict=True):
        if strength.any() and (attractor != particles.position).any():
            target = matched(attractor, particles.position) if swarm.match_centres else attractor
            particles.velocity += (
                strength * rng.random(target.shape) * (target - particles.position)
            )
    limit = swarm.speed_limit * (box.high - box.low)
    particles.velocity.clip(-limit, limit, out=particles.velocity)
    return particles.position + particles.velocity


def confine(position: Floats, velocity: Floats, swarm: Swarm, box: Box) -> Floats:
    """Keep positions in the data's box. A wall stops a particle, or turns it round."""
    if swarm.bounds == "none":
        return position
    inside = position.clip(box.low, box.high)
    if swarm.bounds == "reflect":
        velocity[inside != position] *= -1
        return (2 * inside - position).clip(box.low, box.high)
    velocity[inside != position] = 0
    return inside


def vary(
    position: Floats,
    particles: Particles,
    swarm: Swarm,
    sample: Sample,
    params: MembershipParams,
    rng: Generator,
) -> None:
    """Apply each operator, in place, to the particles that its chance picks."""
    chances = np.array([[swarm.crossover], [swarm.mutation], [swarm.relocation]])
    crossed, mutated, relocated = rng.random((3, len(position))) < chances
    if crossed.any():
        rivals = rng.integers(len(position), size=(2, crossed.sum()))
        mates = np.where(np.less(*particles.best_cost[rivals]), *rivals)  # the better of two
        position[crossed] = cross(position[crossed], particles.best[mates], rng)
    if mutated.any():
        box = sample.sweep.box
        position[mutated] += rng.normal(
            scale=swarm.mutation_scale * (box.high - box.low), size=position[mutated].shape
        )
    if relocated.any() and position.shape[1] > 1:
        position[relocated] = sample.relocate(position[relocated], params, rng)


def cross(positions: Floats, mates: Floats, rng: Generator) -> Floats:
    """Beyond a random plane, take the mate's centres. Neighbours that work together stay so."""
    heights = np.einsum("pkf,pf->pk", positions, rng.normal(size=positions[:, 0].shape))
    cut = heights[np.arange(len(heights)), rng.integers(heights.shape[1], size=len(heights))]
    beyond = heights >= cut[:, None]
    return np.where(beyond[:, :, None], matched(mates, positions), positions)
