"""A running belt drive in one solve: its tensions, its creep on the pulleys, and the frequencies of its spans."""

import rodfem as rf

# SI units. Both count anticlockwise about z, so the load on the second pulley is a negative torque.
driver = rf.Pulley((0, 0, 0), (0, 0, 1), radius=0.05, friction=0.4, omega=200)
driven = rf.Pulley((0.4, 0, 0), (0, 0, 1), radius=0.08, friction=0.4, torque=-12)
section = rf.Section(EI=1e-3, GJ=1e-3, EA=2e4, rhoA=0.1)
belt = rf.Rod(rf.belt([driver, driven], length=1.1927666), section, natural="straight")
state = rf.steady(rf.Problem(belt, loads=[driver, driven], plane=(0, 0, 1)))

slack, tight = state.tension([0.2, 0.85])
first, second = state.contact(driver), state.contact(driven)
speed_loss = 1 - second.omega * 0.08 / (200 * 0.05)
wrap = second.wrap_angle
slip_arc = wrap * second.slip_zones[-1].length / second.zones[0].length
# Friction damps every motion along the belt, and hardly any across a span.
modes = rf.modes(state, count=8)
spans = modes.frequencies[modes.damping_ratios < 1e-3]

state.save("output/two_pulleys.png")
if state.problem.comm.rank == 0:
    print(f"The belt runs at {state.speed:.4f} m/s, with tensions of {slack:.1f} N and {tight:.1f} N.")
    print(f"It slips over {slip_arc:.2f} of the {wrap:.2f} radians for which it is on the driven pulley.")
    print(f"Creep costs {100 * speed_loss:.3f}% of the speed, and {first.power_loss + second.power_loss:.2f} W.")
    print(f"Its spans vibrate at {spans.round(1)} rad/s. Wrote output/two_pulleys.png.")
