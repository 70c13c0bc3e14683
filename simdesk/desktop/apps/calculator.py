import operator
from decimal import Decimal, DecimalException

from simdesk.core.driver import Node
from simdesk.desktop.apps.app import App

_OPERATORS = {"+": operator.add, "-": operator.sub, "×": operator.mul, "÷": operator.truediv}


class Calculator(App):
    """Buttons named for digits, operators, `=` and `C`, and the labels `Sum` and `Result`."""

    name = "calculator"

    def on_click(self, node: Node) -> None:
        typed = self.find("label", "Sum").value
        if node.name == "C":
            self.set("label", "Sum", value="")
            self.set("label", "Result", value="")
        elif node.name == "=":
            self.set("label", "Result", value=_evaluate(typed.split()))
        elif node.role == "button":
            self.set("label", "Sum", value=typed + (f" {node.name} " if node.name in _OPERATORS else node.name))


def _evaluate(words: list[str]) -> str:
    """From left to right, as a pocket calculator does."""
    try:
        total = Decimal(words[0])
        for sign, number in zip(words[1::2], words[2::2], strict=True):
            total = _OPERATORS[sign](total, Decimal(number))
    except (DecimalException, LookupError, ValueError):
        return "Error"
    return f"{total.normalize():f}"
