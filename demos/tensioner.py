"""Three pulleys: a spring presses an idler on the back of the slack span. How much torque can the drive carry?"""

import numpy as np

import rodfem as rf

torque = rf.Parameter(-8, "torque in N m")
spring = rf.Tensioner(direction=(0, 1, 0), force=150, stiffness=1000)
engine = rf.Pulley((0, 0, 0), (0, 0, 1), 0.05, friction=0.4, omega=200)
idler = rf.Pulley((0.2, -0.06, 0), (0, 0, 1), 0.03, friction=0.4, torque=0, tensioner=spring)
pump = rf.Pulley((0.4, 0, 0), (0, 0, 1), 0.08, friction=0.4, torque=torque)
pulleys = [engine, idler, pump]
belt = rf.Rod(rf.belt(pulleys, strain=0.01, back=idler), rf.Section(EI=1e-3, GJ=1e-3, EA=2e4, rhoA=0.1), "straight")
problem = rf.Problem(belt, loads=pulleys, plane=(0, 0, 1))

state = rf.steady(problem)
state.save("output/tensioner.png")
contacts = [state.contact(pulley) for pulley in pulleys]
wraps = [contact.wrap_angle for contact in contacts]

torque.value = -100
try:
    rf.steady(problem)
except rf.GrossSlip as slip:
    limit = slip.limit

if problem.comm.rank == 0:
    for name, contact, wrap in zip(("engine", "idler", "pump"), contacts, wraps, strict=True):
        load = np.linalg.norm(contact.force)
        print(f"The {name} turns at {contact.omega:.2f} rad/s, with {np.degrees(wrap):.0f}° of wrap and {load:.0f} N.")
    print(f"The idler has moved by {1000 * contacts[1].displacement:.1f} mm. Gross slip sets in at {limit:.1f} N m.")
    print("Wrote output/tensioner.png.")
