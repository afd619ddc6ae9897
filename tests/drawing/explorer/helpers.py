"""Load an explorer in a browser page, and read its contents."""

import micrograd_fr as mg

MARKUP_LABEL = "</script><img src=x onerror=alert(1)>$a$"


def load_explorer(page, directory, y, **options):
    path = directory / "steps.html"
    mg.explore(y, **options).save(path)
    page.goto(path.as_uri())


def collect_step_texts(page):
    """Advance to the last step, and return the text of every step after the initial one."""
    texts = []
    for _ in range(int(page.locator("#scrubber").get_attribute("max"))):
        page.keyboard.press("ArrowRight")
        texts.append(page.locator("#step-text").text_content())
    return texts


def get_visible_texts(page):
    return page.locator("svg text:visible").all_text_contents()


def evaluate_formula(text):
    return eval(text.replace("−", "-").replace("×", "*"))
