"""Collect the diagnostics of one object at one point, and assemble its report."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import NoReturn

import numpy as np

from micrograd_fr._utils.locale.translation import get_catalog
from micrograd_fr.testing.diagnostic import Diagnostic, Status

from .messages import REMARK_CATEGORIES
from .report import ModuleReport
from .reproduction import Observation


class CheckAborted(Exception):
    """Ends the enclosing `CheckRunner.check_methods` block."""


class CheckRunner:
    """The diagnostics of one object at one point.

    Attributes:
        lang: The language of the report.
        methods: The methods that the object must have, by the course's names.
        actual_names: The object's own name for each of `methods` that it names otherwise.
        checked_methods: The methods whose checks ran to completion.
        unchecked_names: The other methods and the arrays that were not checked.
        has_reference: Whether forward was compared with the `like` argument.
        is_outside_domain: Whether the point may be one where the object is not defined.
    """

    def __init__(self, lang: str, *methods: str) -> None:
        get_catalog(lang)  # validates lang before any work
        self.lang = lang
        self.methods = list(methods)
        self.actual_names: dict[str, str] = {}
        self.checked_methods: set[str] = set()
        self.unchecked_names: list[str] = []
        self.has_reference = False
        self.is_outside_domain = False
        self._diagnostics: list[Diagnostic] = []

    def add_diagnostic(
        self, diagnostic: Diagnostic | None, observation: Observation | None = None
    ) -> None:
        """Record `diagnostic` about `observation`, unless it is None or a duplicate."""
        if diagnostic is None:
            return
        if observation is not None:
            diagnostic = observation.attach_script(diagnostic)
        if diagnostic.category == "not finite":
            self.is_outside_domain = True
        diagnostic = replace(diagnostic, target=self._get_actual_name(diagnostic.target))
        if diagnostic not in self._diagnostics:
            self._diagnostics.append(diagnostic)

    def abort_check(
        self, diagnostic: Diagnostic, observation: Observation | None = None
    ) -> NoReturn:
        """Record `diagnostic`, and leave the enclosing `check_methods` block."""
        self.add_diagnostic(diagnostic, observation)
        raise CheckAborted

    @contextmanager
    def check_methods(self, *methods: str) -> Iterator[None]:
        """Run a block of checks, and mark `methods` as checked unless it is aborted."""
        with suppress(CheckAborted), np.errstate(all="ignore"):
            yield
            self.checked_methods.update(methods)

    def build_report(self, subject: str) -> ModuleReport:
        """Return the diagnostics recorded so far, as a report on `subject`."""
        is_forward_correct = self.has_reference and not any(
            diagnostic.category == "unlike" for diagnostic in self._diagnostics
        )
        faults = []
        remarks = []
        for diagnostic in self._diagnostics:
            if diagnostic.category in REMARK_CATEGORIES:
                remarks.append(diagnostic)
            elif diagnostic.category == "derivative" and is_forward_correct:
                faults.append(replace(diagnostic, category="not like"))
            else:
                faults.append(diagnostic)

        statuses: dict[str, Status] = {self._get_actual_name(m): "passed" for m in self.methods}
        for method in self.methods:
            if method not in self.checked_methods:
                statuses[self._get_actual_name(method)] = "blocked" if faults else "unchecked"
        for fault in faults:
            statuses[fault.target] = "failed"
        unchecked_methods = [name for name, status in statuses.items() if status == "unchecked"]
        return ModuleReport(
            subject=subject,
            statuses=statuses,
            faults=tuple(faults),
            remarks=tuple(remarks),
            unchecked=tuple(dict.fromkeys([*unchecked_methods, *self.unchecked_names])),
            has_reference=self.has_reference,
            lang=self.lang,
        )

    def _get_actual_name(self, method: str) -> str:
        return self.actual_names.get(method, method)
