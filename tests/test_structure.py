"""The public surface is complete and documented."""

import dataclasses
import inspect
import typing

import pytest

import openslopeone
from openslopeone import OpenSlopeOne

CALLS = [
    name
    for name, call in vars(OpenSlopeOne).items()
    if name[0] != "_" and type(call) is not property
]


@pytest.mark.parametrize("name", CALLS)
def test_a_public_call_documents_its_arguments_and_its_result(name):
    call = getattr(OpenSlopeOne, name)
    signature, text = inspect.signature(call), inspect.getdoc(call)
    assert [each for each in signature.parameters if f"{each}: " not in text] in ([], ["self"])
    assert ("Returns:" in text) == (signature.return_annotation is not None)


def test_every_class_that_a_call_takes_or_returns_is_exported():
    def ours(hint):
        for part in typing.get_args(hint):
            yield from ours(part)
        if isinstance(hint, type) and hint.__module__.startswith("openslopeone"):
            yield hint.__name__
            if dataclasses.is_dataclass(hint):
                for field in typing.get_type_hints(hint).values():
                    yield from ours(field)

    hints = [
        h for name in CALLS for h in typing.get_type_hints(getattr(OpenSlopeOne, name)).values()
    ]
    found = {name for hint in hints for name in ours(hint)}
    assert {"Run", "MethodResult", "ListOptions"} < found
    assert found - {"Frame"} <= set(openslopeone.__all__)  # a Frame is any library's data frame
