"""The family's own parameters, such as the precision or the weight of a tie."""

from bayes_bt.components.base import Component, Request


class Response(Component):
    def __init__(self, request: Request) -> None:
        super().__init__(request)
        self._density = density = request.density
        self.effects, self.priors = density.effects, density.priors

    def describe(self, *, hints: bool) -> list[str]:
        return [f"Family: {self._density.description}."]
