"""A JMESPath expression, applied to records and to their keys. No cause quotes a record."""

from typing import Any

from jmespath import functions
from jmespath.exceptions import JMESPathTypeError
from jmespath.visitor import Options, TreeInterpreter

from jurystream.messages import MalformedPostError
from jurystream.settings.mapping import Node, calls, fields_of, parse_mapping, results, walk

MISFITS = (ValueError, TypeError, ArithmeticError, RecursionError)
OWN_ID: Node = {"type": "field", "value": "id", "children": []}


class _Functions(functions.Functions):
    @functions.signature({"types": []})
    def _func_to_string(self, value: Any) -> str | None:
        """A missing field must not become the id, or the text, "null"."""
        return None if value is None else super()._func_to_string(value)


class _Interpreter(TreeInterpreter):
    """Where one field fails, it notes why and goes on, so that the post's id is still found."""

    def __init__(self) -> None:
        super().__init__(Options(custom_functions=_Functions()))
        self.faults: list[str] = []

    def visit_key_val_pair(self, node: Node, value: Any) -> Any:
        try:
            return self.visit(node["children"][0], value)
        except MISFITS as error:
            self.faults.append(f"{node['value']}: {_why(error)} (mapped from {_paths(node)})")
            return None


class Mapping:
    """For one thread at a time."""

    def __init__(self, expression: str) -> None:
        self._tree = parse_mapping(expression)
        self._interpreter = _Interpreter()
        self._fields: dict[str, list[Node]] = {}
        for result in results(self._tree):
            for name, node in fields_of(result).items():
                self._fields.setdefault(name, []).append(node)
        self._ids = self._fields.get("id", [OWN_ID])
        # Null also comes of a path that leads nowhere, so it skips only where the author asked for it.
        self._null_skips = any(map(_is_null, results(self._tree))) or any(
            node["type"] == "filter_projection" for node in walk(self._tree, into_objects=False)
        )
        self.names_deletions = "deleted" in self._fields
        self.builds_id = any(
            node["type"] == "function_expression" and not calls(node, "to_string", "not_null")
            for expression in self._ids
            for node in walk(expression)
        )

    def apply(self, record: Any) -> tuple[dict[str, Any] | None, list[str]]:
        """A post's fields, or None for a record to skip; and the causes, for the fields that failed."""
        faults = self._interpreter.faults = []
        try:
            fields = self._interpreter.visit(self._tree, record)
        except MISFITS as error:
            raise MalformedPostError(
                f"the mapping fails: {_why(error)} (it reads {_paths(self._tree)})"
            ) from None
        if isinstance(fields, dict):
            return fields, faults
        if not isinstance(record, dict):  # no condition holds of it, yet nobody meant to skip it
            raise MalformedPostError("not a JSON object")
        if fields is False or (fields is None and self._null_skips):
            return None, []
        raise MalformedPostError(f"the mapping gives no object (it reads {_paths(self._tree)})")

    def id_in(self, key: Any) -> Any:
        """A key lacks what the mapping's conditions and other fields read, so only `id` is worked out."""
        found = [name for node in self._ids if (name := self._attempt(node, key)) is not None]
        if not found:
            return fields.get("id") if isinstance(fields := self._attempt(self._tree, key), dict) else None
        return found[0] if all(name == found[0] for name in found) else None

    def origin(self, field: str) -> str:
        """What this field is made from, for a cause."""
        return ", ".join(dict.fromkeys(map(_paths, self._fields.get(field, []))))

    def _attempt(self, node: Node, value: Any) -> Any:
        self._interpreter.faults = []
        try:
            return self._interpreter.visit(node, value)
        except MISFITS:
            return None


def _is_null(node: Node) -> bool:
    """Without backticks, `null` is a field by that name, which comes to the same."""
    return (node["type"], node.get("value")) in (("literal", None), ("field", "null"))


def _why(error: Exception) -> str:
    if isinstance(error, JMESPathTypeError):
        return f"{error.function_name}() needs {' or '.join(error.expected_types)}"
    return "nested too deeply" if isinstance(error, RecursionError) else "a value has the wrong type"


def _paths(node: Node) -> str:
    """The record's fields that an expression reads."""
    if node["type"] == "field":
        return str(node["value"])
    if node["type"] == "index":
        return f"[{node['value']}]"
    children = [] if node["type"] == "multi_select_dict" else node["children"]
    parts = [path for child in children if isinstance(child, dict) and (path := _paths(child))]
    if node["type"] in ("subexpression", "index_expression", "projection"):
        return ".".join(parts).replace(".[", "[")
    return ", ".join(dict.fromkeys(parts))
