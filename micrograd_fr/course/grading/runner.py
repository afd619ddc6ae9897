"""Start a worker process for one submission, and enforce its timeout."""

import json
import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

from micrograd_fr._utils.locale.translation import translate

from .result import Grade, Status
from .submissions import Submission, copy_submission

_POLL_INTERVAL = 0.05  # seconds
_PACKAGE_PARENT = str(Path(__file__).parents[3])
_WORKER_ENVIRONMENT = {
    "PYTHONHASHSEED": "0",  # the order of a set must not change a mark
    "MPLBACKEND": "Agg",
    # Each thread of a BLAS library reserves address space, which counts toward the memory limit.
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
}


@dataclass
class Runner:
    """Grades submissions with one set of options. Several threads may use it at once.

    Attributes:
        rubric_path: An absolute path, or None for the default rubrics.
        max_score: The total of the rubric.
        timeout: The seconds that each worker may take.
        lang: The language of the feedback.
        cancelled: Setting it kills the running workers.
    """

    rubric_path: Path | None
    max_score: float
    timeout: float
    lang: str
    cancelled: threading.Event = field(default_factory=threading.Event)

    def grade_submission(self, submission: Submission) -> Grade:
        """Grade a copy of `submission` in a new process and a temporary directory."""
        with TemporaryDirectory(prefix="grade-", ignore_cleanup_errors=True) as temporary_path:
            result_path = Path(temporary_path, "result.json")
            directory = Path(temporary_path, "submission")
            directory.mkdir()
            try:
                copy_submission(submission, directory)
            except (ValueError, OSError) as error:
                return self._make_failure("error", "It cannot be checked: {}", error)
            exit_code = self._run_worker(directory, result_path)
            if exit_code is None:
                message = "The code did not finish within {} s. Look for an infinite loop."
                return self._make_failure("timeout", message, f"{self.timeout:g}")
            try:
                return Grade.from_json(json.loads(result_path.read_bytes()))
            except ValueError, OSError:
                message = "The code ended its process before the checks did (exit code {})."
                return self._make_failure("error", message, str(exit_code))

    def _make_failure(self, status: Status, message: str, detail: object) -> Grade:
        return Grade(status, self.max_score, notes=[translate(message, self.lang, detail)])

    def _run_worker(self, directory: Path, result_path: Path) -> int | None:
        """Return the worker's exit code, or None if it had to be killed."""
        arguments = [result_path, self.rubric_path or "", self.timeout, self.lang]
        # The worker has another working directory, so the entries of its path must be absolute.
        inherited_paths = filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))
        python_path = os.pathsep.join(map(os.path.abspath, [_PACKAGE_PARENT, *inherited_paths]))
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", f"{__package__}.worker", *map(str, arguments)],
            cwd=directory,
            env=os.environ | _WORKER_ENVIRONMENT | {"PYTHONPATH": python_path},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,  # its own process group, which Ctrl-C does not reach
        )
        deadline = time.monotonic() + self.timeout
        try:
            while process.poll() is None and time.monotonic() < deadline:
                if self.cancelled.wait(_POLL_INTERVAL):
                    break
            return process.poll()
        finally:
            _kill_process_group(process)


def _kill_process_group(process: subprocess.Popen[bytes]) -> None:
    """Kill a worker and the processes that the student's code started."""
    if sys.platform == "win32":
        process.kill()
    else:
        with suppress(ProcessLookupError, PermissionError):  # the group has already exited
            os.killpg(process.pid, signal.SIGKILL)
    process.wait()
