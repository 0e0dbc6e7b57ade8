"""Problems that have no steady state, and must be refused."""

from campaign.draw import Draw
from campaign.kinds.registry import kind
from campaign.loads import Force, Gravity
from campaign.model import ORIGIN, Model, X, Y
from campaign.sections import STEEL, G, circle, plain


@kind
def no_answer(draw: Draw, model: Model) -> None:
    length = draw.log(1e-5, 1000)
    solid = circle(STEEL, length / draw.log(50, 1000))
    inextensible = plain(solid.EI, solid.mass)
    model.planar, model.has_answer = draw.chance(), False
    match draw.choice("falls", "slides away", "too short", "flows round a kink"):
        case "falls":
            model.set_beam(length, solid)
            model.add(Gravity(-G * Y))
        case "slides away":
            model.set_beam(length, solid)
            model.clamp("start", slides=X)
            model.add(Force("end", solid.EI / length**2 * (Y + draw.log(1e-3, 1) * X)))
        case "too short":
            model.set_beam(length, inextensible)
            model.pin("start")
            model.pin("end", position=length * (1 + draw.log(1e-5, 0.1)) * X)
        case "flows round a kink":
            model.set_rod(model.polyline([ORIGIN, length * X, length * (2 * X + draw.log(0.01, 3) * Y)]), solid)
            model.clamp("start")
            model.speed = draw.log(0.01, 10)
