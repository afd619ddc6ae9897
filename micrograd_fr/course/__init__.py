"""Tools for teachers: grade a class's submissions, and print worksheets."""

from .grading.grade import grade_submissions
from .grading.result import Grade
from .worksheets.generate import generate_worksheets

__all__ = ["Grade", "generate_worksheets", "grade_submissions"]
