"""Translation of displayed text. The French catalogs are in fr/, keyed by the English text."""

from typing import Protocol

from .fr import FRENCH


class Translator(Protocol):
    """`translate` with its language bound."""

    def __call__(self, key: str, /, *arguments: object) -> str: ...


def get_catalog(lang: str) -> dict[str, str]:
    """Return the translations for `lang`, keyed by the English text.

    Raises:
        ValueError: If `lang` is neither "en" nor "fr".
    """
    if lang not in ("en", "fr"):
        raise ValueError(f"lang must be 'en' or 'fr', got {lang!r}.")
    return FRENCH if lang == "fr" else {}


def translate(key: str, lang: str, *arguments: object) -> str:
    """Translate a format string, and fill in its fields.

    Args:
        key: The English text. A "|context" suffix distinguishes texts that differ only in French,
            and is not displayed.
        lang: "en" or "fr".
        *arguments: One value for each `{}`. An int gets the language's thousands separator.

    Returns:
        The formatted text, in English if `key` has no translation.
    """
    template = get_catalog(lang).get(key, key.partition("|")[0])
    separator = "\u202f" if lang == "fr" else ","
    return template.format(
        *(f"{x:,}".replace(",", separator) if type(x) is int else x for x in arguments)
    )


def make_translator(lang: str) -> Translator:
    """Return `translate` with `lang` bound."""
    return lambda key, *arguments: translate(key, lang, *arguments)
