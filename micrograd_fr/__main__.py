"""`python -m micrograd_fr`: train and draw a small network, grade a class, or print worksheets."""

import argparse
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from . import accuracy, datasets, draw, fit, nn, optim
from .course import generate_worksheets, grade_submissions
from .course.grading.grade import DEFAULT_TIMEOUT
from .drawing import GraphvizError

DATASET_NAMES = ("xor", "band", "gaussians", "checkerboard", "moons", "circles", "spirals")
MIN_ACCURACY = 0.95  # Below this, the command suggests other options.
INTERRUPTED_EXIT_CODE = 130


def main(argv: Sequence[str] | None = None) -> None:
    """Run the command.

    Args:
        argv: The command-line arguments, without the program name. None reads `sys.argv`.

    Raises:
        SystemExit: If an option or an input is invalid, or an output cannot be written.
    """
    parser = _build_parser()
    options = parser.parse_args(argv)
    try:
        if options.command == "grade":
            _grade_and_summarize(options)
        elif options.command == "generate-worksheets":
            generate_worksheets(
                options.output_directory, count=options.count, seed=options.seed, lang=options.lang
            )
            print(f"Wrote the worksheets and answer keys to {options.output_directory}")
        else:
            _train_and_draw(
                options.data, options.width, options.seed, options.epochs, options.output
            )
    except (ValueError, OSError, ImportError, GraphvizError) as error:
        parser.exit(1, f"error: {error}\n")
    except KeyboardInterrupt:
        parser.exit(INTERRUPTED_EXIT_CODE, "Interrupted. The finished results are kept.\n")


def _build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="python -m micrograd_fr",
        description="By default, train the two-layer tanh network and draw its gradients.",
        formatter_class=argparse.ArgumentDefaultsHelpFormatter,
    )
    parser.add_argument("--data", choices=DATASET_NAMES, default="xor", help="the data set")
    parser.add_argument("--width", type=int, default=2, help="the number of hidden neurons")
    parser.add_argument("--seed", type=int, default=0, help="seeds the data and initial weights")
    parser.add_argument("--epochs", type=int, default=500, help="the number of full-batch steps")
    parser.add_argument(
        "--output", default="graph.svg", help="a .svg, .png, .pdf, .tex or .dot file"
    )
    commands = parser.add_subparsers(dest="command", title="commands for teachers")

    grade = commands.add_parser(
        "grade",
        help="grade a class's submissions",
        description="Grade a class. This runs the students' code, and is not a sandbox.",
    )
    grade.add_argument("submissions", help="a directory or a zip, as Moodle exports them")
    grade.add_argument("--rubric", metavar="FILE", help="a TOML file of the points to award")
    grade.add_argument(
        "--timeout",
        type=float,
        default=DEFAULT_TIMEOUT,
        metavar="SECONDS",
        help="for each submission (default: %(default)g)",
    )

    worksheets = commands.add_parser(
        "generate-worksheets",
        help="write worksheets and answer keys",
        description="Write variants of a worksheet on the 2-2-1 network, and their answer keys.",
    )
    worksheets.add_argument("--count", type=int, required=True, help="the number of variants")
    # Without a default of its own, this option also accepts a --seed before the command's name.
    worksheets.add_argument(
        "--seed", type=int, default=argparse.SUPPRESS, help="selects the variants (default: 0)"
    )

    for command in (grade, worksheets):
        command.add_argument(
            "--output-directory",
            type=Path,
            required=True,
            metavar="DIR",
            help="created if necessary",
        )
        command.add_argument("--lang", choices=("en", "fr"), default="en", help="of the pages")
    return parser


def _grade_and_summarize(options: argparse.Namespace) -> None:
    grades = grade_submissions(
        options.submissions,
        options.output_directory,
        rubric=options.rubric,
        timeout=options.timeout,
        lang=options.lang,
    )
    status_counts = Counter(grade.status for grade in grades.values())
    print(", ".join(f"{status}: {count}" for status, count in status_counts.most_common()))
    print(f"Wrote grades.csv, summary.html and feedback/ to {options.output_directory}")


def _train_and_draw(
    dataset_name: str, width: int, seed: int, epochs: int, output_path: str
) -> None:
    model = nn.TwoLayerTanh(hidden=width, seed=seed)
    X, t = getattr(datasets, dataset_name)(seed=seed)
    optimizer = optim.SGD(model.parameters(), 0.1, momentum=0.9)
    fit(model, X, t, epochs=epochs, optimizer=optimizer)
    losses = (model.predict(X)[:, 0] - t) ** 2
    score = accuracy(model, X, t)
    print(f"2-{width}-1 network on {dataset_name}: loss {losses.mean():.4f}, accuracy {score:.1%}")
    if score < MIN_ACCURACY:
        print(f"Accuracy is below {MIN_ACCURACY:.0%}. Try another --seed, or a larger --width.")

    # An example with a small loss would show gradients that are all nearly zero.
    row_index = int(losses.argmax())
    loss = model.loss(X[row_index], t[row_index])
    loss.backward()
    draw(loss).save(output_path)
    print(
        f"Wrote the graph of the example with the largest loss (row {row_index}) to {output_path}"
    )


if __name__ == "__main__":
    main()
