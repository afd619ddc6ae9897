"""Select the statements that a student's classes depend on: a backward program slice.

The rest of a submission trains, plots or loads data, and would only be slow or fail.
"""

import ast
import builtins
import dis
from collections import defaultdict
from collections.abc import Callable, Iterator
from types import CodeType

from micrograd_fr._utils.code_objects import iter_code

from .parsing import Statement

type TargetPredicate = Callable[[str, ast.ClassDef | None], bool]

_LOAD_OPCODES = ("LOAD_GLOBAL", "LOAD_NAME", "LOAD_FROM_DICT_OR_GLOBALS")
_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_LOOPS = (ast.For, ast.While)


def compile_statement(statement: Statement) -> CodeType:
    """Compile one statement as a module.

    Raises:
        SyntaxError: If it is valid only inside a function, as `await` and `return` are.
    """
    return compile(ast.Module([statement.node], []), statement.filename, "exec", dont_inherit=True)


def select_statements(files: list[list[Statement]], is_target: TargetPredicate) -> set[ast.stmt]:
    """Return the statements that define the target classes, modify them, or are used by them.

    Args:
        files: The statements of each file. All their global names are treated as one set.
        is_target: Takes a global name and, if it is a class, its definition.
    """
    statements = [x for file in files for x in _remove_late_shadowing(file, is_target)]
    nodes = [statement.node for statement in statements]
    functions = {node.name: node for node in nodes if isinstance(node, ast.FunctionDef)}
    module_names = {
        (alias.asname or alias.name).partition(".")[0]
        for node in nodes
        for child in _walk_scope(node)
        if isinstance(child, ast.Import)
        for alias in child.names
    }
    reads: dict[ast.stmt, set[str]] = {}
    writers: defaultdict[str, list[ast.stmt]] = defaultdict(list)
    for statement in statements:
        node = statement.node
        try:
            code = compile_statement(statement)
        except SyntaxError:
            continue
        reads[node] = {*_iter_global_reads(code), *_iter_imported_names(node, module_names)}
        modified_names = _find_modified_names(node, functions) - module_names
        for name in {*_iter_bound_names(node), *modified_names}:
            writers[name].append(node)

    # What `from module import *` binds is unknown, so it is always selected.
    pending_names = ["*", *(name for name in writers if is_target(name, None))]
    pending_names += [name for node in nodes for name in _list_target_classes(node, is_target)]
    selected: set[ast.stmt] = set()
    while pending_names:
        for node in writers.pop(pending_names.pop(), []):
            selected.add(node)
            pending_names += reads[node]
    return selected


def _list_target_classes(node: ast.stmt, is_target: TargetPredicate) -> list[str]:
    return [
        x.name for x in _walk_scope(node) if isinstance(x, ast.ClassDef) and is_target(x.name, x)
    ]


def _remove_late_shadowing(file: list[Statement], is_target: TargetPredicate) -> list[Statement]:
    """Remove an experiment's `max = 3` or `log = []`, which would break the classes above it."""
    class_indices = [i for i, x in enumerate(file) if _list_target_classes(x.node, is_target)]
    end = class_indices[-1] + 1 if class_indices else len(file)
    protected_names = set(dir(builtins))
    for node, _ in file[:end]:
        if isinstance(node, (ast.Import, ast.ImportFrom, ast.FunctionDef)):
            protected_names.update(_iter_bound_names(node))
    return file[:end] + [
        x
        for x in file[end:]
        if not isinstance(x.node, ast.Assign)
        or protected_names.isdisjoint(_iter_bound_names(x.node))
    ]


def _walk_scope(node: ast.AST) -> Iterator[ast.AST]:
    """Like `ast.walk`, without entering functions, classes or comprehension variables."""
    stack = [node]
    while stack:
        node = stack.pop()
        yield node
        if not isinstance(node, (*_DEFINITIONS, ast.Lambda, ast.comprehension)):
            stack += ast.iter_child_nodes(node)


def _iter_global_reads(code: CodeType) -> Iterator[str]:
    """Yield the global names that `code` or its functions load. The compiler resolved scopes."""
    for nested_code in iter_code(code):
        for instruction in dis.get_instructions(nested_code):
            if instruction.opname in _LOAD_OPCODES:
                yield instruction.argval


def _iter_imported_names(node: ast.stmt, module_names: set[str]) -> Iterator[str]:
    """Yield the names that `node` may take from another file of the submission."""
    for child in ast.walk(node):
        if isinstance(child, ast.ImportFrom):
            yield from (alias.name for alias in child.names)
        elif isinstance(child, ast.Attribute) and _get_base_name(child) in module_names:
            yield child.attr


def _iter_bound_names(node: ast.stmt) -> Iterator[str]:
    if _contains_loop(node):  # a loop that assigns x or loss is training, not a definition
        return
    for child in _walk_scope(node):
        if isinstance(child, _DEFINITIONS):
            yield child.name
        elif isinstance(child, ast.Name) and isinstance(child.ctx, ast.Store):
            yield child.id
        elif isinstance(child, ast.alias):
            yield (child.asname or child.name).partition(".")[0]


def _contains_loop(node: ast.stmt) -> bool:
    return any(isinstance(child, _LOOPS) for child in _walk_scope(node))


def _find_modified_names(node: ast.stmt, functions: dict[str, ast.FunctionDef]) -> set[str]:
    """Return the global objects that `node` modifies, as `Value.exp = exp` modifies Value."""
    names: set[str] = set()
    calls = []
    for child in _walk_scope(node):
        if isinstance(child, ast.Expr) and isinstance(child.value, ast.Call):
            calls.append(child.value)
        elif isinstance(child, _DEFINITIONS):
            for decorator in child.decorator_list:
                calls.append(decorator if isinstance(decorator, ast.Call) else ast.Call(decorator))
                if isinstance(child, ast.FunctionDef) and "patch" in ast.unparse(decorator):
                    # fastcore's @patch finds the class in the annotation of self.
                    names.update(_get_base_name(x.annotation) for x in child.args.args[:1])
        names.update(_iter_assigned_objects(child))

    for call in calls:
        match call.func:
            case ast.Attribute(ast.Name(name)) if not _contains_loop(node):  # RULES.update(...)
                names.add(name)
            case ast.Name(name) if name in functions:  # add_methods(Value)
                function = functions[name]
                assigned = {
                    x for child in ast.walk(function) for x in _iter_assigned_objects(child)
                }
                parameters = [parameter.arg for parameter in function.args.args]
                names.update(assigned.difference(parameters))
                for parameter, argument in zip(parameters, call.args):
                    if parameter in assigned:
                        names.add(_get_base_name(argument))
    return names


def _iter_assigned_objects(node: ast.AST) -> Iterator[str]:
    """Yield x if `node` is the target of `x.name = ...` or `x[key] = ...`, or a setattr on x."""
    match node:
        case ast.Attribute(ast.Name(name), ctx=ast.Store()):
            yield name
        case ast.Subscript(ctx=ast.Store()):
            yield _get_base_name(node)
        case ast.Call(ast.Name("setattr"), [ast.Name(name), *_]):
            yield name


def _get_base_name(node: ast.expr | None) -> str:
    """Return "x" for `x`, `x.a.b` or `x[0]`, and "" for any other expression."""
    while isinstance(node, (ast.Attribute, ast.Subscript)):
        node = node.value
    return node.id if isinstance(node, ast.Name) else ""
