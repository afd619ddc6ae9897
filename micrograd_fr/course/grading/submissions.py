"""Find the submissions in a directory or a zip, and copy each one to its working directory."""

import re
import shutil
import unicodedata
import zipfile
import zlib
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

CODE_SUFFIXES = (".py", ".ipynb")
MAX_EXTRACTED_BYTES = 4 * 2**30

# Moodle names a student's directory Name_123_assignsubmission_file, or prefixes each file with it.
_MOODLE_PATTERN = re.compile(r"(.+)_(\d+)_assignsubmission_[a-z]+(?:_(.*))?")
_UTF8_NAME_FLAG = 0x800


@dataclass
class Submission:
    """One student's work.

    Attributes:
        name: The student's name. It is unique in the class.
        moodle_id: Moodle's participant number, or "".
        sources: Each file or directory, with its relative path in the working directory.
    """

    name: str
    moodle_id: str = ""
    sources: dict[Path, str] = field(default_factory=dict)


def find_submissions(
    path: Path, temporary_directory: Path, output_directory: Path
) -> tuple[list[Submission], list[str]]:
    """Return the submissions at `path`, sorted by name, and the names of the other files.

    Args:
        path: A directory or a zip.
        temporary_directory: An empty directory, into which a zip is extracted.
        output_directory: Not a submission, even if it is inside `path`.

    Raises:
        FileNotFoundError: If `path` does not exist.
        ValueError: If `path` is not a directory or a zip, or contains no code.
    """
    if not path.exists():
        raise FileNotFoundError(f"{path} does not exist. Pass a directory or a zip of submissions.")
    root = path
    if not path.is_dir():
        extract_zip(path, temporary_directory)
        root = temporary_directory
        match _list_entries(root):
            case [entry] if entry.is_dir() and not _MOODLE_PATTERN.fullmatch(entry.name):
                root = entry  # a zip of the directory that holds the submissions

    submissions: dict[str, Submission] = {}
    ignored_names = []
    for entry in _list_entries(root):
        if output_directory.resolve().is_relative_to(entry.resolve()):
            continue
        name = _decode_name(entry.name)
        moodle_match = _MOODLE_PATTERN.fullmatch(name)
        if moodle_match:
            student, moodle_id, file_name = moodle_match.groups("")
            key = f"{student} ({moodle_id})"
            submission = submissions.setdefault(key, Submission(student, moodle_id))
            submission.sources[entry] = "." if entry.is_dir() else file_name or name
        elif entry.is_dir():
            submissions[name] = Submission(name, sources={entry: "."})
        elif entry.suffix.lower() in (*CODE_SUFFIXES, ".zip"):
            submissions[name] = Submission(Path(name).stem, sources={entry: name})
        else:
            ignored_names.append(name)

    sources = [source for submission in submissions.values() for source in submission.sources]
    if not any(map(_contains_code, sources)):
        raise ValueError(
            f"{path} has no submission. It needs a .py file, a notebook, a zip or a directory "
            "for each student."
        )
    name_counts = Counter(submission.name for submission in submissions.values())
    for key, submission in submissions.items():
        if name_counts[submission.name] > 1:
            submission.name = key
    return sorted(submissions.values(), key=_get_sort_key), ignored_names


def copy_submission(submission: Submission, directory: Path) -> None:
    """Copy the files of `submission` into `directory`, and extract the zips among them.

    Raises:
        ValueError: If one of its zips is invalid or too large.
        OSError: If a file cannot be read.
    """

    def list_ignored(parent: str, names: list[str]) -> set[str]:
        return set(names) - {entry.name for entry in _list_entries(Path(parent))}

    for source, relative_path in submission.sources.items():
        if source.is_dir():
            shutil.copytree(source, directory, ignore=list_ignored, dirs_exist_ok=True)
        else:
            shutil.copyfile(source, directory / relative_path)
    for archive in list_files(directory, (".zip",)):
        extract_zip(archive, archive.parent)


def list_files(directory: Path, suffixes: tuple[str, ...]) -> list[Path]:
    """Return the files below `directory` that have one of `suffixes`, in a fixed order."""
    files = []
    for entry in _list_entries(directory):
        if entry.is_dir():
            files += list_files(entry, suffixes)
        elif entry.suffix.lower() in suffixes:
            files.append(entry)
    return files


def extract_zip(path: Path, directory: Path) -> None:
    """Extract a zip. zipfile drops ".." and roots from names, and creates no symbolic link.

    Raises:
        ValueError: If `path` is not a readable zip, or expands beyond MAX_EXTRACTED_BYTES.
    """
    try:
        with zipfile.ZipFile(path) as archive:
            members = archive.infolist()
            if sum(member.file_size for member in members) > MAX_EXTRACTED_BYTES:
                raise ValueError(f"{path.name} expands to over 4 GiB. Remove its data files.")
            for member in members:
                if not member.flag_bits & _UTF8_NAME_FLAG:
                    with suppress(UnicodeError):  # macOS writes UTF-8 names without the flag
                        member.filename = member.filename.encode("cp437").decode()
                member.filename = member.filename.replace("\\", "/")
                archive.extract(member, directory)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise ValueError(f"{path.name} is not a directory or a readable zip: {error}") from None


def _list_entries(directory: Path) -> list[Path]:
    """Return the entries of `directory`, except hidden files, caches and virtual environments."""
    return sorted(
        entry
        for entry in directory.iterdir()
        if not entry.name.startswith(".")
        and entry.name not in ("__MACOSX", "__pycache__")
        and entry.exists()  # false for a broken link
        and not (entry / "pyvenv.cfg").exists()
    )


def _contains_code(path: Path) -> bool:
    suffixes = (*CODE_SUFFIXES, ".zip")
    return bool(list_files(path, suffixes)) if path.is_dir() else path.suffix.lower() in suffixes


def _decode_name(name: str) -> str:
    """Compose the accents of a file name, and read the bytes that are not UTF-8 as Latin-1."""
    decoded = re.sub("[\udc80-\udcff]", lambda match: chr(ord(match[0]) - 0xDC00), name)
    return unicodedata.normalize("NFC", decoded)


def _get_sort_key(submission: Submission) -> tuple[str, str]:
    letters = unicodedata.normalize("NFKD", submission.name).casefold()
    return "".join(x for x in letters if not unicodedata.combining(x)), submission.name
