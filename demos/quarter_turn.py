"""A flat belt between shafts at right angles. No flange holds it: it runs onto each pulley square to the axis."""

import rodfem as rf

# SI units. Each pulley delivers the belt in the middle plane of the other.
thickness, radius = 0.001, 0.05
pitch = radius + thickness / 2
driver = rf.Pulley((0, 0, 0), (0, 0, 1), radius, friction=0.5, omega=100, width=0.03)
driven = rf.Pulley((1, -pitch, pitch), (0, 1, 0), radius, friction=0.5, torque=-1, width=0.03)
strip = rf.Section.rectangle(width=0.01, height=thickness, E=1e9, rho=1200)
belt = rf.Rod(rf.belt([driver, driven], strain=0.01, thickness=thickness), strip, natural="straight")
state = rf.steady(rf.Problem(belt, loads=[driver, driven]), tol=1e-5)

contact = state.contact(driven)
arriving, leaving = (tangent @ contact.axis for tangent in state.frame(contact.zones[0])[:, :, 2])
state.save("output/quarter_turn.png")
state.save("output/quarter_turn.vtu")
if state.problem.comm.rank == 0:
    print(f"The belt meets the driven pulley {arriving:.4f} radians askew, and leaves it at {leaving:.4f}.")
    print(f"That pulley turns at {contact.omega:.2f} rad/s, with a thrust of {contact.force @ contact.axis:.1f} N.")
    print("Wrote output/quarter_turn.png and .vtu.")
