"""Recovers the force and the slope of a string at the ends of its cells, where they are of the order 2p."""

import numpy as np

from rodfem.algebra import E3, Array, dot
from rodfem.core.system import System
from rodfem.fem.profile import Profile
from rodfem.fem.space import CELLS
from rodfem.forms import string as forms
from rodfem.forms.material import Material
from rodfem.parts.line import Line
from rodfem.parts.samples import Samples
from rodfem.parts.shares import stress_in_rows
from rodfem.parts.string.profile import StringProfile
from rodfem.parts.string.slackness import SLACK
from rodfem.parts.string.slopes import slopes_at
from rodfem.polynomials import at_sample_points, sample_points

WEAK = 0.05  # of the largest force in a cell; a smaller one at its end is too much error to give the direction there


def recover(system: System, line: Line, x: Array, *rates: Array) -> Profile:
    """Collective."""
    space, states = line.space, (x, *rates)
    samples = Samples.of(line, x)
    properties, flow, c = samples.properties, samples.flow, samples.speed
    law, frames, shape = Material(properties), line.stress_frames(x), (len(space.gauss_points), space.degree + 2)
    r_t = at_sample_points(space.get(rates[0], "r")) if rates else np.zeros((3, *shape))
    momentum, flux = (np.broadcast_to(flow.carried(properties["rhoA"], c, power), (1, *shape)) for power in (1, 2))

    viscous = np.zeros((3, *shape))
    if space.viscous:
        rows = line.viscous_rows(forms.viscous_stress, states)
        viscous = stress_in_rows(space, rows, np.diff(samples.mesh.local), frames)[0]
    shares = line.shares.at(frames, states)[0]

    system.read_state(x, slopes=False)
    at_ends = line.end_rows("r", system.assembly.blocks(states)[CELLS]) + (momentum * r_t - viscous - shares)[:, :, :2]
    slopes, inside = slopes_at(space, x, sample_points(space.degree)) / flow.growth, space.get(x, "n")
    compliance = np.broadcast_to(law.extension(1), shape)
    at_ends, end_slopes = _true_ends(at_ends, slopes[:, :, :2], inside, flux[0, :, :2], compliance[:, :2])

    # A slack string may have any slope, so there the nodes are all that is known.
    slack = np.sqrt(dot(slopes, slopes))[:, 2:] < 1 - SLACK
    loose = slack.any(axis=1) if rates else slack.all(axis=1)
    loose |= line.problem.is_polygon  # whose slopes are exact
    slopes[:, ~loose, :2] = end_slopes[:, ~loose]
    n = np.concatenate([at_ends, inside], axis=2)
    n[:, slack.all(axis=1)] = 0

    fields = samples.fields() | {"r": space.get(x, "r"), "r_t": r_t, "slope": slopes, "V": r_t + c * slopes}
    fields |= {"n": n + viscous + shares, "m": np.zeros((3, 1, 1))}
    fields["stretch"] = np.sqrt(dot(slopes, slopes)) * np.reshape(E3, (3, 1, 1))
    fields["stored"] = (compliance * dot(n, n) / 2)[None]
    fields["dissipation"] = compliance * dot(viscous, viscous) / samples.relaxation_times
    return StringProfile(samples.rod, samples.mesh, space.origin, fields, only_pulls=not line.shares.terms)


def _true_ends(effective: Array, slopes: Array, inside: Array, flux: Array, compliance: Array) -> tuple[Array, Array]:
    """The force and the slope, from the force less the momentum flux and from the rough `slopes` of the nodes."""
    size, rough = np.sqrt(dot(effective, effective)), forms.unit(slopes)
    least = WEAK * np.sqrt(dot(inside, inside)).max(axis=1, keepdims=True)
    trust = np.minimum(size / (least + forms.TINY), 1) ** 2
    direction = forms.unit(trust * np.sign(dot(effective, rough)) * forms.unit(effective) + (1 - trust) * rough)
    tension = (dot(effective, direction) + flux) / (1 - flux * compliance)
    slope = (1 + compliance * tension) * direction
    return effective + flux * slope, slope
