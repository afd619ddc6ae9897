"""A parser for the course's USPS files of handwritten digits."""

import gzip
import re
import zlib
from itertools import takewhile
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from micrograd_fr._utils.atomic_write import PathLike
from micrograd_fr._utils.data_validation import Array

PIXEL_COUNT = 256
CLASS_COUNT = 10

_GZIP_MAGIC = b"\x1f\x8b"
_COURSE_HEADER = [str(CLASS_COUNT), str(PIXEL_COUNT)]
_END_MARKER = re.compile(r"-1([.,]0*)?")
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")

type Line = tuple[int, str]
"""A line number, counting from 1, and the text of that line."""


def load_usps(path: PathLike) -> tuple[Array, NDArray[np.int64]]:
    """Load USPS digits from a text file, which may be gzipped.

    Each line holds a label and 256 pixels. A file whose first line is `10 256` must end with `-1`.
    A title, a header and a column of row numbers are skipped. Pixels from −1 to 1, from 0 to 1 or
    from 0 to 255 are rescaled.

    Args:
        path: The file to read.

    Returns:
        X of shape (n, 256), with pixels from 0 to 2, and the digits, of shape (n,).

    Raises:
        OSError: If the file cannot be read.
        ValueError: If the file is malformed or truncated.
    """
    lines = _read_nonblank_lines(path)
    header_lines = list(takewhile(lambda line: _is_header(line[1]), lines))
    has_course_header = any(_split_fields(line) == _COURSE_HEADER for _, line in header_lines)
    del lines[: len(header_lines)]
    has_end_marker = bool(lines) and _END_MARKER.fullmatch(lines[-1][1]) is not None
    if has_end_marker:
        del lines[-1]
    if not lines:
        raise ValueError(
            f"{path} contains no images. Pass the course's USPS_train.txt or USPS_test.txt."
        )

    first_field_index = 1 if _has_index_column(lines) else 0
    records = np.empty((len(lines), 1 + PIXEL_COUNT))
    for row_index, (line_number, line) in enumerate(lines):
        try:
            records[row_index] = _parse_record(_split_fields(line)[first_field_index:])
        except ValueError as error:
            raise ValueError(
                f"{path}, line {line_number}: {error}. Fix the line, or download the file again."
            ) from None
    if has_course_header and not has_end_marker:
        raise ValueError(
            f"{path} is truncated after {len(records)} images: the final `-1` line is missing. "
            "Download it again, or add that line if you shortened the file on purpose."
        )

    return _rescale_pixels(records[:, 1:], lines, path), records[:, 0].astype(np.int64)


def _read_nonblank_lines(path: PathLike) -> list[Line]:
    """Return each line that has content."""
    content = Path(path).expanduser().read_bytes()
    try:
        if content.startswith(_GZIP_MAGIC):
            content = gzip.decompress(content)
        text = content.decode("utf-8-sig")
    except (EOFError, OSError, zlib.error, UnicodeDecodeError) as error:
        raise ValueError(
            f"{path} is neither UTF-8 text nor a complete gzip file ({error}). Save it as UTF-8, "
            "or download it again."
        ) from None
    # A spreadsheet may quote every field, and pad short lines with delimiters.
    lines = [line.strip(" \t,;") for line in text.replace('"', "").splitlines()]
    return [(line_number, line) for line_number, line in enumerate(lines, start=1) if line]


def _split_fields(line: str) -> list[str]:
    # If semicolons or spaces delimit the fields, a comma is a French decimal separator.
    if ";" in line:
        return line.replace(",", ".").split(";")
    if "," in line and (", " in line or len(line.split()) == 1):
        return line.split(",")
    return line.replace(",", ".").split()


def _is_header(line: str) -> bool:
    """Return whether a line is a title or names the columns, as opposed to a damaged image."""
    fields = re.split(r"[\s,;]+", line)  # Every delimiter, since a damaged field may hold one.
    numbers = [float(field) for field in fields if _NUMBER.fullmatch(field)]
    if len(numbers) < PIXEL_COUNT // 2:
        return len(numbers) < len(fields) or fields == _COURSE_HEADER
    return _is_consecutive(numbers)


def _has_index_column(lines: list[Line]) -> bool:
    """Return whether each line starts with a row number, as pandas writes by default."""
    if len(_split_fields(lines[0][1])) != 2 + PIXEL_COUNT:
        return False
    first_fields = [_split_fields(line)[0] for _, line in lines]
    if not all(map(str.isdecimal, first_fields)):
        return False
    indices = list(map(float, first_fields))
    # The rows may have been shuffled. Labels cannot have more than CLASS_COUNT distinct values.
    return len(set(indices)) > CLASS_COUNT or (indices[0] <= 1 and _is_consecutive(indices))


def _is_consecutive(numbers: list[float]) -> bool:
    return bool((np.diff(numbers) == 1).all())


def _rescale_pixels(pixels: Array, lines: list[Line], path: PathLike) -> Array:
    """Map the pixels to the course's range, from 0 to 2."""
    low, high = pixels.min(), pixels.max()
    if -1 <= low < 0 and high <= 1:  # The original USPS files, such as zip.train.
        return pixels + 1
    if low >= 0 and high <= 1:
        return pixels * 2
    if low >= 0 and high <= 2:
        return pixels.copy()
    # Every image has a stroke, which one mistyped pixel cannot imitate.
    if low >= 0 and high <= 255 and (pixels.max(axis=1) > 127).all():
        return pixels / 127.5
    row_index, pixel_index = np.argwhere(pixels > 2 if high > 2 else pixels < 0)[0]
    raise ValueError(
        f"{path}, line {lines[row_index][0]}: pixel {pixel_index + 1} is "
        f"{pixels[row_index, pixel_index]:g}, and the file's pixels range from {low:g} to "
        f"{high:g}. Put the label first on each line, and scale the pixels to the range 0 to 2."
    )


def _parse_record(fields: list[str]) -> Array:
    """Return the label followed by the pixels."""
    if len(fields) != 1 + PIXEL_COUNT:
        raise ValueError(
            f"expected a label and {PIXEL_COUNT} pixels, so {1 + PIXEL_COUNT} fields; got "
            f"{len(fields)} fields"
        )
    record = np.array(fields, dtype=float)
    if not np.isfinite(record).all():
        raise ValueError(f"pixel {np.isfinite(record).argmin()} is not a finite number")
    if record[0] not in range(CLASS_COUNT):
        raise ValueError(f"the label is {fields[0]}, not a digit from 0 to 9")
    return record
