"""Finds where a rod with an outline passes through itself.

The centreline is cut into short arcs. Each arc walks along the rod, in strides as long as its distance
from the rod allows, which takes a few strides unless the rod comes near. Only pairs that do are looked at closely.
"""

import numpy as np

from rodfem.algebra import Array, cross, dot, rotate
from rodfem.fem.profile import Profile
from rodfem.polynomials import lobatto_rule

OVERLAP = 0.1  # of the thickness; parts that overlap by less only touch
RETURNING = 1.001 * np.pi  # a rod cannot come back to itself before it has turned by half a turn
STEEPEST = 0.4  # the cosine to its span above which a rod only ever moves on; the turns of a spring do not
ARC_TURN = 0.3  # radians; the rod is cut into arcs that turn by no more than about this
FEWEST_ARCS = 16
ARC_OVER_CHORD = 1.05  # an allowance for chords being a little shorter than their arcs
CLOSEST_ROUNDS = 4  # of Newton's method for the closest places
PARALLEL = 1e-12  # added to the squared sine between two arcs, which keeps parallel ones where they are
LEAST_AXIS = 1e-4  # a shorter axis has no direction; a gap is measured against the size of the section
TINY = 1e-300  # keeps a divisor from being zero


def find_crossing(profile: Profile) -> tuple[float, float] | None:
    """The two arclengths of the deepest overlap, if there is one. Collective, and the same on every rank."""
    if profile.rod.section.outline is None:
        return None

    comm = profile.mesh.comm
    order = np.argsort(lobatto_rule(profile.mesh.degree)[0])
    chords = np.diff(profile.fields["r"][:, :, order], axis=2).reshape(3, -1)
    span = comm.allreduce(chords.sum(axis=1))
    onwards = span @ chords > STEEPEST * np.sqrt((span @ span) * dot(chords, chords))
    if not profile.rod.closed and comm.allreduce(bool(onwards.all()), min):
        return None

    arcs = _Arcs(profile, np.hstack(comm.allgather(chords)))
    first, second = arcs.near_pairs()
    if not len(first):
        return None

    s = _closest_places(profile, arcs.ends[[first, second]], arcs.ends[[first + 1, second + 1]])
    overlaps = _overlaps(profile, s) * arcs.are_apart(s)  # neighbours always overlap, so they are masked out
    deepest = overlaps.argmax()
    return tuple(s[:, deepest].tolist()) if overlaps[deepest] > OVERLAP else None


class _Arcs:
    """The rod in pieces that hardly turn, however many cells it has.

    Args:
        chords: From each node to the next, along the whole rod.

    Attributes:
        ends: The arclengths at which the arcs meet.
    """

    def __init__(self, profile: Profile, chords: Array) -> None:
        mesh = profile.mesh
        self._length = mesh.vertices[-1]
        fractions = np.sort(lobatto_rule(mesh.degree)[0])[:-1]
        nodes = np.append(mesh.vertices[:-1, None] + np.diff(mesh.vertices)[:, None] * fractions, self._length)
        lengths = np.sqrt(dot(chords, chords))
        directions = chords / lengths

        # The angle at the end of each chord. The last is that between the two ends of the rod.
        angles = np.arccos(dot(directions, np.roll(directions, -1, axis=1)).clip(-1, 1))
        self._nodes = nodes[1:]
        self._turned = np.append(0, np.cumsum(angles))

        # A new arc starts wherever this count of turn and length passes a whole number.
        budget = np.floor(self._turned[:-1] / ARC_TURN + nodes[:-1] / self._length * FEWEST_ARCS)
        kept = np.append(np.flatnonzero(np.diff(budget, prepend=-1)), len(lengths))
        self.ends = nodes[kept]
        self._turned_at_ends = self._turned[kept]
        self._turned_at_starts = self._turned[kept[:-1]]

        points = np.cumsum(np.hstack([np.zeros((3, 1)), chords]), axis=1)[:, kept]
        self._run = ARC_OVER_CHORD * np.append(0, np.cumsum(lengths))[kept]
        self._centres = (points[:, 1:] + points[:, :-1]) / 2
        self._halves = np.diff(self._run) / 2

        first, second = (mesh.comm.allreduce(profile.fields[f"size {i}"].max(initial=0), max) for i in (0, 1))
        is_round = profile.rod.section.outline.round
        self._diameter = 2 * first if is_round else np.hypot(first, second)
        self._thickness = 2 * first if is_round else min(first, second)
        self._ends_meet = np.linalg.norm(points[:, -1]) < self._thickness / 2

    def near_pairs(self) -> tuple[Array, Array]:
        """Those whose balls are no farther apart than the rod is wide, and between which the rod has turned back."""
        count = len(self._halves)
        pairs = [np.zeros((2, 0), int)]
        first = np.arange(count)
        second = np.maximum(first + 1, np.searchsorted(self._turned_at_ends[1:], self._turned_at_starts + RETURNING))
        while (walking := second < count).any():
            first, second = first[walking], second[walking]
            between = self._centres[:, first] - self._centres[:, second]
            room = np.sqrt(dot(between, between)) - self._halves[first] - self._halves[second] - self._diameter
            pairs.append(np.array([first, second])[:, room < 0])
            second = np.maximum(second + 1, np.searchsorted(self._run, self._run[second + 1] + room) - 1)
        first, second = np.hstack(pairs)
        return first, second

    def are_apart(self, s: Array) -> Array:
        """Whether pairs of places are no neighbours along the rod, nor across a corner, nor where its ends meet."""
        turned = self._turned[np.searchsorted(self._nodes[:-1], s)]
        way = s[1] - s[0]
        turn = turned[1] - turned[0]
        if self._ends_meet:
            way = np.minimum(way, self._length - way)
            turn = np.minimum(turn, self._turned[-1] - turn)
        return (turn > RETURNING) & (way > self._thickness)


def _closest_places(profile: Profile, starts: Array, ends: Array) -> Array:
    """In each pair of arcs, by Newton's method on their tangents. All arrays are indexed (arc of the pair, pair)."""
    s = (starts + ends) / 2
    for _ in range(CLOSEST_ROUNDS):
        r, slope = profile.at(s, ["r", "r'"])
        gap = r[:, 1] - r[:, 0]
        a, b = slope[:, 0], slope[:, 1]
        low, high = starts - s, ends - s
        normal = cross(a, b)
        first = (dot(cross(gap, b), normal) / (dot(normal, normal) + PARALLEL)).clip(low[0], high[0])
        second = (dot(first * a - gap, b) / dot(b, b)).clip(low[1], high[1])
        first = (dot(second * b + gap, a) / dot(a, a)).clip(low[0], high[0])
        s = s + np.array([first, second])
    return s


def _overlaps(profile: Profile, s: Array) -> Array:
    """For pairs of closest places, how far the sections must move to part, over their thickness."""
    r, q, first, second = profile.at(s, ["r", "q", "size 0", "size 1"])
    d1, d2, d3 = (rotate(q, axis) for axis in np.eye(3))
    gap = r[:, 1] - r[:, 0]
    is_round = profile.rod.section.outline.round
    smallest_size = (first if is_round else np.minimum(first, second))[0, 0]

    # The sections part most easily along one of these.
    axes = [gap, cross(d3[:, 0], d3[:, 1]), d1[:, 0], d1[:, 1], d2[:, 0], d2[:, 1]]
    least = np.full(s.shape[1], np.inf)
    for axis in axes:
        size = np.sqrt(dot(axis, axis))
        unit = (axis / np.maximum(size, TINY))[:, None]
        along_d1, along_d2 = np.abs(dot(unit, d1)), np.abs(dot(unit, d2))
        if is_round:
            reach = first[0] * np.hypot(along_d1, along_d2)
        else:
            reach = (first[0] * along_d1 + second[0] * along_d2) / 2
        overlap = reach.sum(axis=0) - np.abs(dot(gap, unit[:, 0]))

        # Centrelines that meet have no gap to give a direction, and parallel ones no common normal.
        defined = size > LEAST_AXIS * (smallest_size if axis is gap else 1)
        least = np.where(defined, np.minimum(least, overlap), least)

    thickness = 2 * first[0] if is_round else np.minimum(first[0], second[0])
    return least / np.maximum(thickness.mean(axis=0), TINY)
