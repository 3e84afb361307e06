"""What can be told of a JMESPath mapping before any record has come."""

import difflib
from collections.abc import Iterator
from typing import Any

from jurystream.messages import PICTURE_FIELDS, Post

Node = dict[str, Any]  # of jmespath's syntax tree

FIELDS = [*Post.model_fields, "deleted"]
NEVER_AN_OBJECT = {"multi_select_list", "projection", "filter_projection", "comparator", "not_expression"}


def walk(node: Node, into_objects: bool = True) -> Iterator[Node]:
    yield node
    if into_objects or node["type"] != "multi_select_dict":
        for child in node["children"]:
            if isinstance(child, dict):  # a slice's are numbers
                yield from walk(child, into_objects)


def results(node: Node) -> Iterator[Node]:
    """The parts of an expression whose value can become the value of the whole."""
    if node["type"] in ("pipe", "subexpression", "and_expression"):
        yield from results(node["children"][-1])
    elif node["type"] == "or_expression" or calls(node, "not_null", "merge"):
        for child in node["children"]:
            yield from results(child)
    else:
        yield node


def calls(node: Node, *functions: str) -> bool:
    return node["type"] == "function_expression" and node["value"] in functions


def fields_of(node: Node) -> dict[str, Node]:
    """The expression for each field, if the node is like `{id: a, text: b}`."""
    pairs = node["children"] if node["type"] == "multi_select_dict" else []
    return {pair["value"]: pair["children"][0] for pair in pairs}


def parse_mapping(expression: str) -> Node:
    """Raises ValueError for a mapping that could never make a post."""
    import jmespath

    try:
        tree: Node = jmespath.compile(expression).parsed
        nodes = list(walk(tree))
    except jmespath.exceptions.JMESPathError as error:
        raise ValueError(f"no JMESPath expression: {error}") from None
    except RecursionError:
        raise ValueError("nested too deeply") from None
    for node in nodes:
        if node["type"] == "function_expression":
            _check_call(node, jmespath.functions.Functions.FUNCTION_TABLE)
    if all(node["type"] in NEVER_AN_OBJECT or node["type"] == "literal" for node in results(tree)):
        raise ValueError("it must give an object, such as {id: commentID, text: body}")
    merges = any(calls(node, "merge") for node in walk(tree, into_objects=False))
    for fields in filter(None, map(fields_of, results(tree))):
        _check_fields(fields, whole=not merges)
    return tree


def _check_call(call: Node, functions: dict[str, Any]) -> None:
    name, given = call["value"], len(call["children"])
    if name not in functions:
        raise ValueError(f"JMESPath has no function {name}()")
    taken = functions[name]["signature"]
    if given < len(taken) or (given > len(taken) and not taken[-1].get("variadic")):
        raise ValueError(f"{name}() takes {len(taken)} arguments, not {given}")


def _check_fields(fields: dict[str, Node], whole: bool) -> None:
    for name in fields:
        if name not in FIELDS:
            near = difflib.get_close_matches(name.lower(), FIELDS, n=1)
            advice = f"did you mean {near[0]}?" if near else f"there are {', '.join(FIELDS)}"
            raise ValueError(f"a post has no field {name}: {advice}")
    if whole and "id" not in fields:
        raise ValueError("it gives no id")
    if whole and not fields.keys() & {"text", "deleted", *PICTURE_FIELDS}:
        raise ValueError("it gives no text")


def checked_mapping(expression: str) -> str:
    parse_mapping(expression)
    return expression
