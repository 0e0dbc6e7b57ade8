"""The recovered fields of a rod, and the error that they show."""

from functools import cached_property

import numpy as np

from rodfem.algebra import Array, dot, product, rotate
from rodfem.fem.profile import Profile, error_rules
from rodfem.fem.tips import tips

# The error of a smooth cell has nearly vanished again at its ends. Where the rod is not smooth, it is passed on.
ON_A_SPLINE = 4  # the knots in a cell do that, and it adds up from cell to cell
AT_A_TIP = 10  # the equations are singular where the section runs out, and the residual does not show at that end


class RodProfile(Profile):
    def frames(self, s: Array, cells: Array) -> Array:
        (P,) = self.in_cells(s, cells, ["P"])
        q = product(P, self.rod.reference_frames(self.as_drawn(s, cells)))
        return q / np.sqrt(dot(q, q))

    @cached_property
    def cell_errors(self) -> Array:
        fields = self.fields
        sizes = np.diff(self.mesh.local)[:, None]
        slopes, values, bump = error_rules(self.mesh.degree)
        stretching = fields["r"] @ slopes - sizes * rotate(fields["frame"][:, :, :2], fields["stretch"][:, :, :2])
        turning = sizes * (fields["U"][:, :, 2:] @ values - fields["U"][:, :, :2])
        errors = np.array([np.sqrt(dot(mismatch, mismatch)).mean(axis=1) for mismatch in (stretching, turning)])

        if not (self.rod.curve.analytic or self.rod.curve.taut):
            errors *= ON_A_SPLINE
        for cell, _, _ in tips(self.mesh, fields["C_M"]):
            errors[:, cell] *= AT_A_TIP
        return bump * errors / [[self.mesh.vertices[-1]], [1]]
