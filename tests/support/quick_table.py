"""Takes moto's repeated work on the table out of the tests. It checks and answers as before.

A read is answered from memory until the table's stream shows a write to its partition. So change
items with calls or with moto's `put_item`, never in place.
"""

import pickle
from functools import lru_cache

from moto.dynamodb.comparisons import ConditionExpressionParser
from moto.dynamodb.models import dynamodb_backends
from moto.dynamodb.parsing import validators
from moto.dynamodb.parsing.ast_nodes import DepthFirstTraverser, Node
from werkzeug import Response

from eksid.sandbox.aws import dynamodb
from tests.support.quick_memory import remembered

_READS = {"GetItem", "BatchGetItem", "Query"}


def share_what_never_changes(monkeypatch):
    patch = monkeypatch.setattr
    patch(dynamodb, "handle", _read_once_between_writes)
    patch(validators.UpdateExpressionValidator, "__init__", _check_wording_once)
    patch(validators, "deepcopy", lambda expression: pickle.loads(_pickled(expression)))
    patch(DepthFirstTraverser, "traverse", _traverse)
    patch(ConditionExpressionParser, "parse", _parse_each_condition_once)


# ---- Reads ----


def _read_once_between_writes(call, request, handle=dynamodb.handle):
    names = call.params.get("RequestItems") or [call.params.get("TableName")]
    if call.operation not in _READS or len(names) != 1 or "IndexName" in call.params:
        return handle(call, request)
    table = dynamodb_backends[call.account][call.region].tables.get(*names)
    if not (table and table.stream_shard and table.hash_key_type == "S"):
        return handle(call, request)
    replies, question = _still_true(table), f"{call.operation} {call.params}"
    if question not in replies:
        if (reply := handle(call, request)).status_code != 200:
            return reply
        replies[question] = reply.get_data()
    return Response(replies[question], content_type="application/x-amz-json-1.0")


def _still_true(table):
    """The table's past replies, without those about a partition that has been written since."""
    stream = table.stream_shard
    replies, count, last = vars(stream).get("remembered", ({}, 0, None))
    # A test may empty the stream, and a large fleet would make the search below slow.
    if stream.items[count - 1 : count] != last or len(replies) > 200:
        replies = {}
    for change in stream.items[count:] if replies else ():
        partition = repr(change.record["dynamodb"]["Keys"][table.hash_key_attr])
        for question in [each for each in replies if partition in each]:
            del replies[question]
    stream.remembered = replies, len(stream.items), stream.items[-1:] or None
    return replies


# ---- Update expressions ----

# These read only the expression and its names. The other validators run on every call.
_OF_WORDING = (
    validators.ActionCountValidator,
    validators.OverlappingPathsValidator,
    validators.UpdateHashRangeKeyValidator,
)
_pickled = lru_cache(pickle.dumps)
_check_once = remembered(
    lambda check, expression: check.traverse(expression),
    lambda check, expression: (type(check), repr(vars(check)), expression),
)


def _check_wording_once(validator, expression, **given):
    validators.Validator.__init__(validator, expression, **given)
    for check in [each for each in validator.processors if isinstance(each, _OF_WORDING)]:
        _check_once(check, expression)
        validator.processors.remove(check)


def _traverse(traverser, root):
    """Asks once which nodes to process. moto asks at every node, of slow abstract classes."""
    wanted = set(traverser.nodes_to_be_processed())

    def visit(node, place):
        parent = node.parent
        for index, child in enumerate(node.children or ()):
            traverser.pre_processing_of_child(node, index)
            if Node in type(child).__mro__:
                visit(child, index)
        if not wanted.isdisjoint(type(node).__mro__):
            node = traverser.process(node)
            node.parent = parent
            if parent:
                parent.children[place] = node
        return node

    return visit(root, -1)


# ---- Conditions ----


def _parse(parser, parse=ConditionExpressionParser.parse):
    return parse(parser), tuple(parser.expr_attr_names_found), tuple(parser.expr_attr_values_found)


_parse_once = remembered(_parse, lambda parser: repr(vars(parser)))


def _parse_each_condition_once(parser):
    """moto parses a condition to check it, and then again to use it."""
    condition, names, values = _parse_once(parser)
    parser.expr_attr_names_found, parser.expr_attr_values_found = list(names), list(values)
    return condition
