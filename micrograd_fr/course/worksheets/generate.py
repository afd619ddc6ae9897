"""`generate_worksheets`: choose distinct variants, and write their PDFs."""

import random
from collections.abc import Callable, Iterator
from pathlib import Path

from tqdm import tqdm

from micrograd_fr._utils.atomic_write import PathLike, write_atomically
from micrograd_fr._utils.data_validation import as_count
from micrograd_fr._utils.diagnostics import get_progress_stream
from micrograd_fr._utils.locale.translation import make_translator
from micrograd_fr._utils.pdf import load_pdf_template
from micrograd_fr.engine.value import Value

from .default_exercise import build_network_loss, format_tanh_table
from .sheet import Exercise, build_exercise, draw_blank_graph

type ExpressionBuilder = Callable[[random.Random], Value]

MAX_COUNT = 2000
MAX_TITLE_LENGTH = 60  # two lines of the page's header
_MAX_CONSECUTIVE_DUPLICATES = 500


def generate_worksheets(
    output_directory: PathLike,
    build_expression: ExpressionBuilder | None = None,
    *,
    count: int = 1,
    seed: int = 0,
    title: str | None = None,
    instructions: str = "",
    lang: str = "en",
) -> None:
    """Write `count` different worksheets and their answer keys, as A4 PDFs.

    The files are worksheet-001.pdf, answer-key-001.pdf and so on. For printing, all-worksheets.pdf
    and all-answer-keys.pdf contain the same pages.

    Args:
        output_directory: The directory to write to. It is created if necessary.
        build_expression: A function that takes a `random.Random` and returns the Value to
            differentiate. By default, the loss of a 2-2-1 network.
        count: The number of variants, at most 2,000. A larger count keeps the first variants.
        seed: Seeds the generator that `build_expression` receives.
        title: The heading of each sheet, of at most 60 characters.
        instructions: Text to print below the givens.
        lang: "en" or "fr".

    Raises:
        TypeError: If `build_expression` does not return a Value.
        ValueError: If an option is invalid, if a graph has more than 100 values, or if
            `build_expression` has fewer than `count` variants.
        GradientError: If a value or a gradient is not finite.
        ImportError: If the `course` extra is not installed.
    """
    translate = make_translator(lang)
    if as_count(count, "count") > MAX_COUNT:
        raise ValueError(f"count must be at most {MAX_COUNT}, got {count}.")
    if title is not None and len(title) > MAX_TITLE_LENGTH:
        raise ValueError(
            f"title must have at most {MAX_TITLE_LENGTH} characters, got {len(title)}. "
            "Move the rest to instructions."
        )
    rng = random.Random(as_count(seed, "seed", minimum=0))
    paragraphs = [instructions] if instructions else []
    if build_expression is None:
        build_expression = build_network_loss
        paragraphs.append(format_tanh_table(translate))
    labels = {
        "title": translate("Backpropagation by hand") if title is None else title,
        "instructions": paragraphs,
        "name": translate("Name:"),
        "givens": translate("Given:"),
        "forward": translate("Forward pass"),
        "backward": translate("Backward pass"),
        "precision": translate("three significant digits"),
        "solution": translate("Worked solution"),
        "rounding": translate("An answer from rounded values may differ slightly."),
    }
    render_pdf = load_pdf_template(Path(__file__).with_name("worksheet.typ"), "generate_worksheets")
    progress = tqdm(
        _sample_variants(build_expression, rng, count, lang),
        total=count,
        unit="sheet",
        file=get_progress_stream(),
        delay=1,
    )
    # Each graph is drawn before the next call of build_expression, which may reuse its leaves.
    variants = [(exercise, draw_blank_graph(loss, lang)) for loss, exercise in progress]
    directory = Path(output_directory).expanduser()
    directory.mkdir(parents=True, exist_ok=True)

    def write_pdf(name: str, sheets: list[dict[str, object]], is_key: bool) -> None:
        data = {"lang": lang, "labels": labels, "is_key": is_key, "sheets": sheets}
        write_atomically(directory / f"{name}.pdf", render_pdf(data))

    sheets = []
    keys = []
    for number, (exercise, graph) in enumerate(variants, start=1):
        # The seed would let a student generate the key, so only the key shows it.
        sheet_label = translate("Variant {}", str(number))
        key_label = translate("Answer key for variant {} (seed {})", str(number), str(seed))
        sheets.append({**exercise, "label": sheet_label, "graph": graph})
        keys.append({**exercise, "label": key_label, "graph": None})
        write_pdf(f"worksheet-{number:03}", sheets[-1:], is_key=False)
        write_pdf(f"answer-key-{number:03}", keys[-1:], is_key=True)
    write_pdf("all-worksheets", sheets, is_key=False)
    write_pdf("all-answer-keys", keys, is_key=True)


def _sample_variants(
    build_expression: ExpressionBuilder, rng: random.Random, count: int, lang: str
) -> Iterator[tuple[Value, Exercise]]:
    """Yield `count` expressions whose exercises all differ."""
    fingerprints: set[str] = set()
    duplicate_count = 0
    while len(fingerprints) < count:
        loss = build_expression(rng)
        if not isinstance(loss, Value):
            raise TypeError(f"build_expression must return a Value, got {loss!r:.60}.")
        exercise = build_exercise(loss, lang)
        fingerprint = repr(exercise)
        if fingerprint not in fingerprints:
            fingerprints.add(fingerprint)
            duplicate_count = 0
            yield loss, exercise
            continue
        duplicate_count += 1
        if duplicate_count > _MAX_CONSECUTIVE_DUPLICATES:
            raise ValueError(
                f"count is {count}, but the number of different variants that build_expression "
                f"gave is {len(fingerprints)}. Draw more of its numbers from rng, or lower count."
            )
