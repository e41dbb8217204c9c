"""The formulas of Image.expression, read token by token and carried out by the engine's own functions."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np

from gee_drought.offline.functions.arithmetic import pairs
from gee_drought.offline.functions.bands import constant, rename, select, where
from gee_drought.offline.limits import Refusal, unsupported
from gee_drought.offline.registry import FUNCTIONS, function
from gee_drought.offline.space import Cells
from gee_drought.offline.values import Band, Image, Pixels, Raster

CALLER = "Image.parseExpression"
NUMBER = re.compile(r"(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?", re.ASCII)
NAME = re.compile(r"[A-Za-z_]\w*", re.ASCII)
TEXT = re.compile(r"'[^']*'|\"[^\"]*\"")
TOKEN = re.compile(rf"{NUMBER.pattern}|{NAME.pattern}|{TEXT.pattern}|\*\*|&&|\|\||[=!<>]=|\S", re.ASCII)
END = ""

# From the loosest binding to the tightest.
OPERATORS = (
    {"||": "or"},
    {"&&": "and"},
    {"^": "xor"},
    {"==": "eq", "!=": "neq"},
    {"<": "lt", "<=": "lte", ">": "gt", ">=": "gte"},
    {"+": "add", "-": "subtract"},
    {"*": "multiply", "/": "divide", "%": "mod"},
)
BINDING = {sign: level for level, signs in enumerate(OPERATORS) for sign in signs}
OF_ONE = {"abs", "acos", "asin", "atan", "ceil", "cos", "exp", "floor", "log", "log10", "round", "sin", "sqrt", "tan"}
OF_TWO = {"max", "min", "pow"}


@function(CALLER)
def parse_expression(expression: str, argName: str, vars: list[str]) -> Callable[[dict[str, Image]], Image]:
    def evaluate(images: dict[str, Image]) -> Image:
        try:
            return _Reader(expression, argName, images).whole()
        except RecursionError:
            raise unsupported("an expression that is nested so deeply") from None

    return evaluate


class _Reader:
    """Recursive descent: each method takes the tokens of one part of the formula, and returns its image."""

    def __init__(self, expression: str, default_name: str, images: dict[str, Image]) -> None:
        self.expression, self.default_name, self.images = expression, default_name, images
        self.tokens = [*TOKEN.findall(expression), END, END]
        self.at = 0

    @property
    def next(self) -> str:
        return self.tokens[self.at]

    def take(self) -> str:
        self.at += 1
        return self.tokens[self.at - 1]

    def skip(self, token: str) -> bool:
        found = self.next == token
        self.at += found
        return found

    def expect(self, token: str) -> None:
        if not self.skip(token):
            raise self.unexpected()

    def unexpected(self) -> Refusal:
        found = f"'{self.next}'" if self.next else "end"
        return Refusal(f"{CALLER}: Expression parse error: unexpected {found} in '{self.expression}'.")

    def whole(self) -> Image:
        name = None
        if NAME.fullmatch(self.next) and self.tokens[1] == "=":
            name = self.take()
            self.expect("=")
        result = self.conditional()
        self.expect(END)
        return rename(result, [name]) if name else result

    def conditional(self) -> Image:
        test = self.operations()
        if not self.skip("?"):
            return test
        if_true = self.conditional()
        self.expect(":")
        return _choose(test, if_true, self.conditional())

    def operations(self, loosest: int = 0) -> Image:
        left = self.signed()
        while (level := BINDING.get(self.next, -1)) >= loosest:
            name = OPERATORS[level][self.take()]
            left = _operate(name, left, self.operations(level + 1))
        return left

    def signed(self, may_raise: bool = True) -> Image:
        if self.next in ("-", "+", "!"):
            sign = self.take()
            operand = self.signed(may_raise=False)
            if sign == "!":
                return _call("not", operand)
            return _call("multiply", operand, constant(-1)) if sign == "-" else operand
        base = self.term()
        if not self.skip("**"):
            return base
        if not may_raise:
            raise unsupported("-a ** b or a ** b ** c, whose order is unconfirmed; add parentheses")
        return _call("pow", base, self.signed(may_raise=False))

    def term(self) -> Image:
        if self.skip("("):
            inner = self.conditional()
            self.expect(")")
            return inner
        if NUMBER.fullmatch(self.next):
            number = self.take()
            return constant(int(number) if number.isdigit() else float(number))
        name = self.name()
        if not self.skip("("):
            return self.variable(name)
        if name == "b":
            return self.bands(self.images[self.default_name], ")")
        arguments = self.listed(self.conditional, ")")
        if name not in {1: OF_ONE, 2: OF_TWO}.get(len(arguments), ()):
            raise unsupported(f"{name}() of {len(arguments)} argument(s) in an expression")
        return _call(name, *arguments)

    def name(self) -> str:
        if not NAME.fullmatch(self.next):
            raise self.unexpected()
        return self.take()

    def variable(self, name: str) -> Image:
        if name not in self.images:
            raise Refusal(f"{CALLER}: Unknown variable '{name}' in '{self.expression}'.")
        image = self.images[name]
        if self.skip("."):
            return select(image, [self.name()])
        return self.bands(image, "]") if self.skip("[") else image

    def bands(self, image: Image, closing: str) -> Image:
        selectors = self.listed(self.selector, closing)
        return select(image, selectors) if selectors else image

    def selector(self) -> int | str:
        if TEXT.fullmatch(self.next):
            return self.take()[1:-1]
        if not self.next.isdecimal():
            raise self.unexpected()
        return int(self.take())

    def listed(self, read: Callable[[], Any], closing: str) -> list[Any]:
        items: list[Any] = []
        while not self.skip(closing):
            if items:
                self.expect(",")
            items.append(read())
        return items


def _call(name: str, *images: Image) -> Image:
    return FUNCTIONS[f"Image.{name}"].run(*images)


def _operate(name: str, left: Image, right: Image) -> Image:
    if name == "xor":
        return _call("neq", _call("not", left), _call("not", right))
    if name == "divide":
        # Google's guide says that the remainder is dropped, and its sample takes an NDVI from integer bands.
        for _, above, below in pairs("Image.divide", left, right):
            if above.type.precision == below.type.precision == "int":
                raise unsupported("integer / integer in an expression, which is unconfirmed; multiply one by 1.0")
    return _call(name, left, right)


def _choose(test: Image, if_true: Image, if_false: Image) -> Image:
    """The ternary operator. Its mask is unconfirmed, so parts that are masked unlike each other are refused."""
    if not len(test.bands) == len(if_true.bands) == len(if_false.bands) == 1:
        raise unsupported("a ? b : c on several bands, whose names are unconfirmed")
    (chosen,) = where(if_false, test, if_true).bands
    parts: list[Band] = [*test.bands, *if_true.bands, *if_false.bands]

    def compute(cells: Cells) -> Raster:
        known, has_true, has_false = (band.pixels.full(cells)[1] > 0 for band in parts)
        surely_valid = known & has_true & has_false
        surely_masked = ~known & ~has_false
        if not np.all(surely_valid | surely_masked):
            raise unsupported("a ? b : c where only some parts are masked, which is unconfirmed; use Image.where")
        return chosen.pixels(cells)

    return Image([chosen._replace(pixels=Pixels(compute))], within=if_false.within)
