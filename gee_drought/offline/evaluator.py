"""Evaluating an expression graph. Each node runs once for each value of the variables that it depends on."""

from collections.abc import Callable, Collection, Iterable
from functools import partial
from typing import Any, NamedTuple

from gee_drought.offline import functions  # noqa: F401  (fills the registry)
from gee_drought.offline.library import Library
from gee_drought.offline.limits import Refusal, unsupported
from gee_drought.offline.registry import FUNCTIONS, Function


class Frame:
    """One call of a mapped function: its arguments, and the results that depend on them."""

    __slots__ = ("parent", "results", "variables")

    def __init__(self, variables: dict[str, Any], parent: "Frame | None") -> None:
        self.variables, self.parent = variables, parent
        self.results: dict[object, Any] = {}

    def owner(self, names: frozenset[str]) -> "Frame":
        frame = self
        while frame.parent is not None and names.isdisjoint(frame.variables):
            frame = frame.parent
        return frame


class Node(NamedTuple):
    run: Callable[[Frame], Any]
    variables: frozenset[str] = frozenset()
    run_afresh: Callable[[Frame], Any] | None = None
    """The same without remembering the result. Only a node that has a single user has it."""
    arguments: frozenset[str] = frozenset()
    """Those of all the functions that are defined inside it."""

    def run_for(self, variables: frozenset[str]) -> Callable[[Frame], Any]:
        """For a user that depends on these variables. If the node depends on them all, it runs only as often."""
        return self.run_afresh if self.run_afresh and self.variables == variables else self.run


def evaluate(expression: dict[str, Any], library: Library) -> Any:
    compiler = _Compiler(expression["values"], library)
    return compiler.reference(expression["result"]).run(compiler.frame({}, None))


class _Compiler:
    def __init__(self, values: dict[str, Any], library: Library) -> None:
        self.values, self.library = values, library
        self.compiled: dict[str, Node] = {}
        library.memos.append(self.compiled)

    def frame(self, variables: dict[str, Any], parent: Frame | None) -> Frame:
        frame = Frame(variables, parent)
        self.library.memos.append(frame.results)
        return frame

    def reference(self, key: str) -> Node:
        if key not in self.compiled:
            self.compiled[key] = self.node(self.values[key])._replace(run_afresh=None)
        return self.compiled[key]

    def node(self, encoded: dict[str, Any]) -> Node:
        if not encoded:
            raise Refusal("ValueNode is empty")
        ((kind, content),) = encoded.items()
        match kind:
            case "constantValue":
                return Node(lambda frame: content)
            case "integerValue":
                return Node(lambda frame: int(content))
            case "valueReference":
                return self.reference(content)
            case "argumentReference":
                names = frozenset([content])
                return Node(lambda frame: frame.owner(names).variables[content], names)
            case "arrayValue":
                items = [self.node(item) for item in content["values"]]
                return _remembered(lambda frame: [item.run(frame) for item in items], items)
            case "dictionaryValue":
                entries = {key: self.node(item) for key, item in content["values"].items()}
                return _remembered(
                    lambda frame: {key: item.run(frame) for key, item in entries.items()}, entries.values()
                )
            case "functionDefinitionValue":
                return self.definition(content["argumentNames"], self.reference(content["body"]))
            case "functionInvocationValue" if "functionReference" in content:
                return self.indirect_call(self.reference(content["functionReference"]), content.get("arguments", {}))
            case "functionInvocationValue":
                return self.invocation(content["functionName"], content.get("arguments", {}))
        raise unsupported(kind)

    def definition(self, names: list[str], body: Node) -> Node:
        # The client never nests these itself, so nobody knows what the service makes of it.
        if shadowed := body.arguments.intersection(names):
            raise unsupported(f"a function inside another whose argument has the same name, '{min(shadowed)}'")

        def close(frame: Frame) -> Callable[..., Any]:
            return lambda *arguments: body.run(self.frame(dict(zip(names, arguments, strict=True)), frame))

        return Node(close, body.variables - set(names), arguments=body.arguments.union(names))

    def indirect_call(self, callee: Node, encoded: dict[str, Any]) -> Node:
        """A call of a function that the graph itself computes, which is how Image.expression is sent."""
        arguments = self.node({"dictionaryValue": {"values": encoded}})
        return _remembered(lambda frame: callee.run(frame)(arguments.run(frame)), [callee, arguments])

    def invocation(self, name: str, encoded: dict[str, Any]) -> Node:
        if name not in FUNCTIONS:
            raise unsupported(name)
        function = FUNCTIONS[name]
        given = {key: self.node(item) for key, item in encoded.items() if item != {"constantValue": None}}
        for key in given:
            if key not in function.parameters:
                raise unsupported(f"argument '{key}' of {name}")
        variables = _variables_of(given.values())
        if name == "If":
            return _remembered(self.choice(function, given, variables), given.values())
        fixed = {
            key: item["constantValue"] for key, item in encoded.items() if key in given and "constantValue" in item
        }
        if "library" in function.parameters:
            fixed["library"] = self.library
        runs = [(key, item.run_for(variables)) for key, item in given.items() if key not in fixed]
        note_call, apply = self.library.workload.note_call, function.apply

        def call(frame: Frame) -> Any:
            note_call()
            arguments = fixed.copy()
            for key, run in runs:
                arguments[key] = run(frame)
            return apply(arguments)

        return _remembered(call, given.values())

    def choice(self, function: Function, given: dict[str, Node], variables: frozenset[str]) -> Callable[[Frame], Any]:
        """Only the branch that is taken may run: the other is often the one that would fail."""
        runs = {key: item.run_for(variables) for key, item in given.items()}
        return lambda frame: function.apply({key: partial(run, frame) for key, run in runs.items()})


def _variables_of(parts: Iterable[Node]) -> frozenset[str]:
    return frozenset().union(*[part.variables for part in parts])


def _remembered(run: Callable[[Frame], Any], parts: Collection[Node]) -> Node:
    variables = _variables_of(parts)

    def remembered(frame: Frame) -> Any:
        owner = frame.owner(variables)
        results = owner.results
        if run not in results:
            results[run] = run(owner)
        return results[run]

    return Node(remembered, variables, run, frozenset().union(*[part.arguments for part in parts]))
