"""The parts of a model. `base` states the contract, and each other file is one part."""

from bayes_bt.components.base import Component, Request
from bayes_bt.components.classes import Classes
from bayes_bt.components.dependence import DependenceEffects
from bayes_bt.components.groups import Groups
from bayes_bt.components.judges import Judges
from bayes_bt.components.position import Position
from bayes_bt.components.response import Response
from bayes_bt.components.skips import Skips
from bayes_bt.components.user_terms import UserTerms
from bayes_bt.components.worths import Worths

# In the order in which they are built and described. Each sees those before it.
COMPONENTS: tuple[type[Component], ...] = (
    Response,
    Worths,
    Position,
    Skips,
    DependenceEffects,
    Classes,
    Groups,
    Judges,
    UserTerms,
)

__all__ = ["COMPONENTS", "Component", "Request"]
