"""Every public name says what it is for."""

import functools
import inspect
import types

import pytest

import beam_sketches
import beam_sketches.io
import beam_sketches.transforms

PACKAGES = [beam_sketches, beam_sketches.transforms, beam_sketches.io]
MEMBERS = (types.FunctionType, classmethod, staticmethod, property, functools.cached_property)


def is_ours(thing):
    return getattr(thing, "__module__", "").startswith("beam_sketches")


def undocumented(name, thing):
    """The names, of `thing` and of its public members, that lack a docstring."""
    # A dataclass or a named tuple without a docstring is given its signature as one.
    if not thing.__doc__ or thing.__doc__.startswith(f"{thing.__name__}("):
        yield name
    if not inspect.isclass(thing):
        return
    for attribute in dir(thing):
        owners = [owner for owner in thing.__mro__ if attribute in vars(owner)]
        # Methods such as `expand` and `add_input` are Beam's interface, which Beam describes.
        if attribute.startswith("_") or not all(map(is_ours, owners)):
            continue
        member = vars(owners[0])[attribute]
        if inspect.isclass(member) and member.__qualname__.endswith(f".{attribute}"):
            yield from undocumented(f"{name}.{attribute}", member)
        # An override may leave its description to the method that it overrides, which `help` then shows.
        elif isinstance(member, MEMBERS) and not any(vars(owner)[attribute].__doc__ for owner in owners):
            yield f"{name}.{attribute}"


@pytest.mark.parametrize("package", PACKAGES, ids=lambda package: package.__name__)
def test_every_public_name_has_a_docstring(package):
    exports = {name: getattr(package, name) for name in package.__all__}
    assert [found for name, thing in exports.items() if callable(thing) for found in undocumented(name, thing)] == []


def test_a_missing_docstring_is_found():
    class Example:
        __module__ = "beam_sketches.example"

        @property
        def size(self):
            return 0

        def described(self):
            """Has one."""

    assert list(undocumented("Example", Example)) == ["Example", "Example.size"]
