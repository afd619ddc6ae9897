"""Run the definitions of a submission, and collect the classes that the student wrote."""

import ast
import sys
from collections.abc import Iterator
from importlib.abc import Loader
from importlib.machinery import FileFinder, ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from micrograd_fr._utils.locale.translation import Translator

from .parsing import Statement, parse_file
from .slicing import TargetPredicate, compile_statement, select_statements
from .submissions import CODE_SUFFIXES, list_files


class StudentClass(NamedTuple):
    """A class, with the file and the global name under which it was found."""

    cls: type[Any]
    name: str
    filename: str
    is_defined_here: bool
    """False if the file only imports the class."""


class SubmissionLoader(Loader):
    """Loads the files of one submission, including those that import one another.

    It changes `sys.path` and `sys.modules`, so it belongs in a worker process.

    Args:
        directory: The working directory, which holds the submission.
        is_target: Selects the classes to load; see `select_statements`.
        translate: Translates `notes`.

    Attributes:
        notes: A sentence for each part that could not be parsed or run.
    """

    def __init__(
        self,
        directory: Path,
        is_target: TargetPredicate,
        translate: Translator,
    ) -> None:
        self.notes: list[str] = []
        self._directory = directory
        self._translate = translate
        self._statements: dict[Path, list[Statement]] = {}
        for path in list_files(directory, CODE_SUFFIXES):
            self._statements[path], errors = parse_file(
                path, self._get_filename(path), self._translate
            )
            for location, error in errors:
                self._add_note(location, error)
        self._selected = select_statements(list(self._statements.values()), is_target)
        self._modules: dict[Path, ModuleType] = {}
        self._started_modules: set[ModuleType] = set()

    def load_classes(self) -> list[StudentClass]:
        """Run the selected statements of every file, and return the student's classes."""
        parents = {x for path in self._statements for x in path.parents}
        for parent in sorted(x for x in parents if x.is_relative_to(self._directory)):
            sys.path.append(str(parent))  # last, so that a random.py shadows nothing
            finder = FileFinder(str(parent), (lambda name, path: self, [".py"]))  # type: ignore[arg-type]
            sys.path_importer_cache[str(parent)] = finder
        for path in self._statements:
            self.exec_module(self._get_module(path))
        return self._collect_classes()

    def load_scripts_in_full(self) -> list[StudentClass]:
        """Run every statement of the .py files, for classes that are created dynamically."""
        for path, statements in self._statements.items():
            if path.suffix.lower() == ".py":
                for statement in statements:
                    self._run_statement(statement, self._get_module(path))
        return self._collect_classes()

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        assert spec.origin is not None
        return self._get_module(Path(spec.origin))

    def exec_module(self, module: ModuleType) -> None:
        if module in self._started_modules:
            return
        self._started_modules.add(module)
        for statement in self._statements.get(Path(str(module.__file__)), []):
            if statement.node in self._selected:
                self._run_statement(statement, module)

    def _get_filename(self, path: Path) -> str:
        return path.relative_to(self._directory).as_posix()

    def _get_module(self, path: Path) -> ModuleType:
        """Return the one module of a file, under whichever name it is imported."""
        if path not in self._modules:
            module = ModuleType(f"submission_{len(self._modules)}")
            module.__file__ = str(path)
            module.__package__ = ".".join(path.parent.relative_to(self._directory).parts)
            self._modules[path] = sys.modules[module.__name__] = module
        return self._modules[path]

    def _run_statement(self, statement: Statement, module: ModuleType) -> None:
        namespace = vars(module)
        classes = {name: x for name, x in namespace.items() if self._is_student_class(x)}
        for node in _split_import(statement.node):
            try:
                exec(compile_statement(statement._replace(node=node)), namespace)
            except (Exception, SystemExit) as error:
                self._add_note(f"{statement.filename}:{node.lineno}", error)
        # A later `from micrograd import Value`, for comparison, must not replace the student's.
        for name, cls in classes.items():
            if not self._is_student_class(namespace.get(name)):
                namespace[name] = cls

    def _is_student_class(self, obj: object) -> bool:
        """Return whether the submission defines `obj`, without inheriting this package's code."""
        return (
            isinstance(obj, type)
            and sys.modules.get(obj.__module__) in self._started_modules
            and not any(base.__module__.startswith("micrograd_fr.") for base in obj.__mro__)
        )

    def _collect_classes(self) -> list[StudentClass]:
        return [
            StudentClass(obj, name, self._get_filename(path), obj.__module__ == module.__name__)
            for path, module in sorted(self._modules.items())
            for name, obj in vars(module).items()
            if self._is_student_class(obj)
        ]

    def _add_note(self, location: str, error: BaseException) -> None:
        message = f"{type(error).__name__}: {error}".replace(str(self._directory), ".")
        note = self._translate("Skipped {}: {}", location, message[:300])
        if note not in self.notes:
            self.notes.append(note)


def _split_import(node: ast.stmt) -> Iterator[ast.stmt]:
    """Yield `import a, b` as two statements, so that b is imported even if a is missing."""
    if isinstance(node, ast.Import):
        yield from (ast.copy_location(ast.Import([alias]), node) for alias in node.names)
    else:
        yield node
