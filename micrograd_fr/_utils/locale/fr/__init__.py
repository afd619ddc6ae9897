"""All the French text of the package, in one file for each feature."""

from . import (
    course,
    drawing,
    engine_reports,
    explanation,
    explorer,
    lessons,
    module_reports,
    playground,
    plot,
)

FRENCH = {
    **course.CATALOG,
    **drawing.CATALOG,
    **engine_reports.CATALOG,
    **explanation.CATALOG,
    **explorer.CATALOG,
    **lessons.CATALOG,
    **module_reports.CATALOG,
    **playground.CATALOG,
    **plot.CATALOG,
}
