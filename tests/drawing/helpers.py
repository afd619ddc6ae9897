"""Read the contents of a Picture. Reading its SVG runs Graphviz in a new Python process."""

import re
import xml.etree.ElementTree as ET


def parse_texts(svg):
    return [element.text for element in ET.fromstring(svg).findall(".//{*}text")]


def get_svg_texts(picture):
    return parse_texts(picture.svg)


def get_text_coordinates(picture, axis):
    """Return the "x" or "y" coordinate of each text in the SVG."""
    elements = ET.fromstring(picture.svg).findall(".//{*}text")
    return {element.text: float(element.get(axis)) for element in elements}


def count_svg_boxes(picture):
    return _count_ids(picture, r"n\d+")


def count_svg_edges(picture):
    return _count_ids(picture, r"e\d+")


def _count_ids(picture, pattern):
    ids = (element.get("id", "") for element in ET.fromstring(picture.svg).iter())
    return sum(1 for element_id in ids if re.fullmatch(pattern, element_id))


def get_scene(picture):
    return picture._layout.scene


def get_boxes(picture):
    return get_scene(picture).get_all_boxes()


def get_title(box):
    return box.lines[0].text


def get_texts(picture):
    """Return the lines of every box, without running Graphviz."""
    return [line.text for box in get_boxes(picture) for line in box.lines]


def parse_number(text):
    """Return the number at the end of a line such as "z1 = −0.5"."""
    return float(text.split()[-1].replace("−", "-"))
