"""A dataclass of plain settings to and from plain values, checked against the types of its fields.

This is how a newly registered kind of h or of input is saved before the schema has an entry for it.
"""

from collections.abc import Mapping
from typing import Any, TypeVar

from pydantic import ConfigDict, TypeAdapter

Kind = TypeVar("Kind")


def write_settings(settings: Any) -> dict[str, Any]:
    """Return the fields, with nested dataclasses as dicts and arrays as they are."""
    return _adapter(type(settings)).dump_python(settings)


def read_settings(kinds: Mapping[str, type[Kind]], name: str, fields: dict[str, Any]) -> Kind:
    """Build the kind of this name. A file can so choose only among the registered ``kinds``."""
    if name not in kinds:
        raise ValueError(f"it has a part of the unknown kind {name!r}")
    return _adapter(kinds[name]).validate_python(fields)


def _adapter(kind: Any) -> TypeAdapter:
    # pydantic takes no config for a bare dataclass, but does for a union that holds one.
    return TypeAdapter(kind | None, config=ConfigDict(arbitrary_types_allowed=True))
