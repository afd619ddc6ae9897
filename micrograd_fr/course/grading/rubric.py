"""The rubric: the required operations and modules, and their points."""

import math
import tomllib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from micrograd_fr._utils.atomic_write import PathLike
from micrograd_fr.testing.engine_check.operation_forms import OPERATION_NAMES

from .module_specs import SPECS, LossSpec, ModuleSpec, find_spec, normalize_class_name


class ModuleEntry(NamedTuple):
    """One module of a rubric."""

    points: float
    spec: ModuleSpec | LossSpec
    class_names: frozenset[str]
    """The normalized names that a student's class may have."""


@dataclass(frozen=True)
class Rubric:
    """The points for each operation of a Value class, and for each module."""

    class_name: str = "Value"
    operations: dict[str, float] = field(default_factory=dict)
    modules: dict[str, ModuleEntry] = field(default_factory=dict)

    @property
    def max_score(self) -> float:
        module_points = (entry.points for entry in self.modules.values())
        return round(sum([*self.operations.values(), *module_points]), 6)


def load_rubrics(path: PathLike | None) -> list[Rubric]:
    """Return the rubric in a TOML file or, for None, the two defaults, which have equal totals.

    A submission is graded with the first of these for which it defines a class.

    Raises:
        ValueError: If the file is not a valid rubric.
        OSError: If it cannot be read.
    """
    if path is None:
        names = ("default_engine_rubric.toml", "default_module_rubric.toml")
        return [load_rubrics(Path(__file__).with_name(name))[0] for name in names]
    try:
        return [_parse_rubric(tomllib.loads(Path(path).expanduser().read_text("utf-8-sig")))]
    except ValueError as error:
        raise ValueError(f"Invalid rubric {path}: {error}") from None


def _parse_rubric(document: dict[str, Any]) -> Rubric:
    _require_table(document, "the rubric", ("class_name", "operations", "modules"))
    class_name = document.get("class_name", "Value")
    if not (isinstance(class_name, str) and class_name.isidentifier()):
        raise ValueError(f"class_name must be the name of a class, got {class_name!r}.")
    operations = document.get("operations", {})
    _require_table(operations, "[operations]", tuple(OPERATION_NAMES))
    modules = document.get("modules", {})
    _require_table(modules, "[modules]")
    if not operations and not modules:
        raise ValueError('it requires nothing. Add [operations] with "+" = 2, or [modules].')
    rubric = Rubric(
        class_name,
        {name: _parse_points(name, points) for name, points in operations.items()},
        {name: _parse_module(name, entry) for name, entry in modules.items()},
    )
    if operations and "backward" not in operations:
        raise ValueError(
            "[operations] needs points for backward, such as backward = 4. Otherwise a class with "
            "a wrong backward would get full marks."
        )
    return rubric


def _parse_module(name: str, entry: Any) -> ModuleEntry:
    table = entry if isinstance(entry, dict) else {"points": entry}
    _require_table(table, name, ("points", "like", "arguments", "input_shape"))
    points = _parse_points(name, table.get("points"))
    if "input_shape" in table or "arguments" in table:
        if "like" in table:
            raise ValueError(f"{name} takes either like, or input_shape and arguments.")
        spec: ModuleSpec | LossSpec | None = _parse_custom_spec(name, table)
    else:
        spec = find_spec(str(table.get("like", name)))
    if spec is None:
        raise ValueError(
            f"{table.get('like', name)!r} is not one of {', '.join(SPECS)}. For another module, "
            f"write {name} = {{ points = 2, arguments = [], input_shape = [4] }}."
        )
    names = [name]
    if spec is find_spec(name):
        names += [*spec.aliases, *(key for key in SPECS if SPECS[key] is spec)]
    return ModuleEntry(points, spec, frozenset(map(normalize_class_name, names)))


def _parse_custom_spec(name: str, table: dict[str, Any]) -> ModuleSpec:
    shape = table.get("input_shape")
    if not (isinstance(shape, list) and shape and all(type(n) is int and n > 0 for n in shape)):
        raise ValueError(f"input_shape of {name} must list positive integers, got {shape!r}.")
    arguments = table.get("arguments", [])
    if not isinstance(arguments, list):
        raise ValueError(f"arguments of {name} must be a list, got {arguments!r}.")
    return ModuleSpec(None, tuple(arguments), tuple(shape))


def _parse_points(name: str, points: Any) -> float:
    if type(points) not in (int, float) or not 0 < points < math.inf:
        raise ValueError(f"the points of {name!r} must be a positive number, got {points!r}.")
    return float(points)


def _require_table(table: object, name: str, valid_keys: tuple[str, ...] | None = None) -> None:
    if not isinstance(table, dict):
        raise ValueError(f"{name} must be a table of names and points, got {table!r}.")
    for key in table:
        if valid_keys is not None and key not in valid_keys:
            choices = ", ".join(map(repr, valid_keys))
            raise ValueError(f"{name} has the unknown key {key!r}. Use one of {choices}.")
