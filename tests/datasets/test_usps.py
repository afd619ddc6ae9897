"""`load_usps`, on valid, malformed and real files."""

import gzip

import numpy as np
import pandas as pd
import pytest

import micrograd_fr as mg
from micrograd_fr.datasets import load_usps

LABELS = [6, 0, 9]
PIXELS = np.random.default_rng(0).integers(0, 9, (3, 256)) / 4


def format_line(fields):
    return " ".join(map(str, fields))


def quote_fields(line):
    return ",".join(f'"{field}"' for field in line.split())


def format_scaled_file(factor):
    return (FRAME * [1, *[factor] * 256]).to_csv(index=False).encode()


FRAME = pd.DataFrame(np.column_stack([LABELS, PIXELS]))
LINES = [format_line([label, *pixels]) + " " for label, pixels in zip(LABELS, PIXELS)]
ZIP_TRAIN_LINES = [
    format_line([float(label), *(pixels - 1)]) for label, pixels in zip(LABELS, PIXELS)
]
TEXT = "\n".join(["10 256", *LINES, "-1\n"])

VALID_FILES = {
    "course": TEXT.encode(),
    "gzip": gzip.compress(TEXT.encode()),
    "windows": TEXT.replace("\n", "\r\n\r\n").encode("utf-8-sig"),
    "tabs": TEXT.replace("\n", "\r").replace(" ", "\t").encode(),
    "csv": TEXT.replace(" ", ",").replace("-1", "-1,,,").encode(),
    "french-csv": TEXT.replace(" ", ";").replace(".", ",").encode(),
    "decimal-comma": TEXT.replace(".", ",").encode(),
    "zip.train": "\n".join(ZIP_TRAIN_LINES).encode(),
    "no-header": "\n".join(LINES).encode(),
    "quoted": "\n".join(map(quote_fields, LINES)).encode(),
    "pandas-header": "\n".join([format_line(range(257)), *LINES]).encode(),
    "title": f"USPS digits, 3 images\n{TEXT}".encode(),
    "sep-line": ("sep=;\n" + TEXT.replace(" ", ";")).encode(),
    "named-header": FRAME.add_prefix("p").to_csv(index=False).encode(),
    "partly-named-header": FRAME.rename(columns={0: "label"}).to_csv(index=False).encode(),
    "index-column": FRAME.to_csv().encode(),
    "index-column-without-header": FRAME.to_csv(header=False).encode(),
    "pixels-to-1": format_scaled_file(0.5),
    "pixels-to-255": format_scaled_file(127.5),
}

MALFORMED_FILES = {
    "short-line": (TEXT[:-50].encode(), "line 4: expected a label and 256 pixels"),
    "text-label": (TEXT.replace("\n0 ", "\nx ").encode(), "line 3.*'x'"),
    "label-out-of-range": (TEXT.replace("\n0 ", "\n12 ").encode(), "line 3: the label is 12"),
    "nan-pixel": (TEXT.replace("0.25", "nan").encode(), "line 2: pixel"),
    "concatenated": ((TEXT * 2).encode(), "line 5"),
    "truncated-gzip": (gzip.compress(TEXT.encode())[:-20], "complete gzip"),
    "text-in-first-image": (TEXT.replace("\n6 ", "\nx ").encode(), "line 2.*'x'"),
    "delimiter-in-first-image": (FRAME.to_csv().replace("0.25", "a; 0", 1).encode(), "line 2"),
    "mistyped-pixel": (TEXT.replace("0.25", "200", 1).encode(), r"line 2: pixel \d+ is 200"),
    "unknown-range": (format_scaled_file(8), "range from 0 to 16"),
    "extra-column": ("\n".join(f"{line} 1" for line in LINES).encode(), "got 258 fields"),
    "empty": (b"\n", "no images"),
    "no-end-marker": (TEXT.removesuffix("-1\n").encode(), "truncated after 3 images"),
}


@pytest.mark.parametrize("name", VALID_FILES)
def test_each_file_format_loads_same_data(name, tmp_path):
    path = tmp_path / "digits.txt"
    path.write_bytes(VALID_FILES[name])
    X, labels = load_usps(path)
    assert X.tolist() == PIXELS.tolist()
    assert labels.tolist() == LABELS


@pytest.mark.parametrize("name", MALFORMED_FILES)
def test_malformed_file_error_names_defect(name, tmp_path):
    content, message = MALFORMED_FILES[name]
    path = tmp_path / "digits.txt"
    path.write_bytes(content)
    with pytest.raises(ValueError, match=message):
        load_usps(path)


def test_index_column_of_shuffled_frame_is_skipped(tmp_path):
    frame = pd.concat([FRAME] * 4, ignore_index=True).sample(frac=1, random_state=0)
    frame.to_csv(tmp_path / "digits.csv")
    assert load_usps(tmp_path / "digits.csv")[1].tolist() == frame[0].tolist()


@pytest.mark.slow
def test_mlp_reaches_93_percent_on_course_files(data_directory):
    X, t = load_usps(data_directory / "USPS_train.txt.gz")
    X_test, t_test = load_usps(data_directory / "USPS_test.txt")
    assert X.shape == (7291, 256)
    assert X_test.shape == (2007, 256)
    assert X.max() == 2
    model = mg.nn.MLP(256, [100, 10])
    optimizer = mg.optim.SGD(model.parameters(), lr=0.2)
    mg.fit(
        model, X / 2, t, loss=mg.losses.cross_entropy, epochs=30, batch_size=32, optimizer=optimizer
    )
    assert mg.accuracy(model, X_test / 2, t_test) >= 0.93
