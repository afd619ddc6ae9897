"""Data and accessors shared by the tests of the checkers."""

import numpy as np

from tests.modular.students import make_random_array

X = make_random_array(5, 4)
ONE_HOT_TARGETS = np.eye(4)[[0, 3, 1, 1, 2]]
SIGN_TARGETS = np.sign(make_random_array(5, 1))


def get_mistakes(report):
    return [fault.mistake for fault in report.faults]


def get_remarks(report):
    return [remark.mistake for remark in report.remarks]


def get_method_mistakes(report):
    return [(fault.method, fault.mistake) for fault in report.faults]
