"""After save and load a model gives the same outputs, or an error names the attribute."""

import copy
import functools
import logging
import math
import operator
import random
import re
import threading
import time
import unicodedata
from collections import Counter, OrderedDict, UserDict, defaultdict, deque
from datetime import date, timedelta
from decimal import Decimal
from enum import Flag, IntEnum
from fractions import Fraction
from pathlib import Path
from types import MappingProxyType, SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import micrograd_fr as mg
from micrograd_fr import Value, nn, optim
from tests.nn.models import (
    FunctionModule,
    build_model_with_plain_values,
    build_model_with_unregistered_layer,
)
from tests.nn.saved_models import Centerer, Config, Pair, Reduction, X

Level = IntEnum("Level", "LOW HIGH")
Option = Flag("Option", "A B")
GLOBAL_MODEL = nn.MLP(2, [2, 1])
FIRST_SENTINEL, SECOND_SENTINEL = object(), object()
FIRST_CENTERER, SECOND_CENTERER = Centerer(1.0), Centerer(2.0)


class Square(nn.Module):
    def forward(self, xs):
        return [x * x for x in xs]


class Cube(nn.Module):
    def forward(self, xs):
        return [x * x * x for x in xs]


class Scaler:
    def __init__(self, scale):
        self.scale = scale
        self.function = self.apply

    def apply(self, x):
        return self.scale * x


class Meters(float):
    pass


class Row(list):
    pass


def call_function(function):
    return Value(0.0) + function(Value(0.75))


def call_on_float(function):
    return function(0.75)


def build_cycle(k):
    obj = SimpleNamespace(number=k)
    obj.parent = obj
    return obj


def build_cyclic_list(k):
    items = [k]
    items.append(items)
    return SimpleNamespace(items=items)


def read_first(items):
    return next(iter(items))


def read_key(mapping):
    return mapping["key"]


# Each kind has a function that builds variant k (1 or 2), and one that reduces it to a number.
RESTORED_KINDS = {
    "int": (lambda k: k, float),
    "large int": (lambda k: 10**5000 + k, lambda n: n % 10),
    "signed zero": (lambda k: [0.0, -0.0][k - 1], lambda x: math.copysign(1, x)),
    "infinity": (lambda k: [math.inf, math.nan][k - 1], math.isinf),
    "bool or int": (lambda k: [1, True][k - 1], lambda x: x is True),
    "optional": (lambda k: [None, np.ones(2)][k - 1], lambda x: x is None),
    "str": (lambda k: "é" * k, len),
    "bytes": (lambda k: b"\xff" * k, len),
    "bytearray": (bytearray, len),
    "complex": (lambda k: complex(0, k), abs),
    "Fraction": (lambda k: Fraction(1, k + 1), float),
    "Decimal": (lambda k: Decimal(k) / 3, float),
    "Path": (lambda k: Path("a" * k), lambda path: len(path.name)),
    "date": (lambda k: date(2000, 1, k), lambda day: day.day),
    "timedelta": (timedelta, timedelta.total_seconds),
    "slice": (lambda k: slice(0, k), lambda key: sum([1, 2, 3][key])),
    "range": (range, len),
    "list": (lambda k: [k] * k, sum),
    "set": (lambda k: {k, 10}, sum),
    "frozenset": (lambda k: frozenset([k, 10]), sum),
    "deque": (lambda k: deque([1], maxlen=k), lambda queue: queue.maxlen),
    "dict order": (lambda k: {k: 0, 3 - k: 0}, read_first),
    "tuple keys": (lambda k: {(np.int64(0), 1): k}, lambda table: table[0, 1]),
    "frozendict": (lambda k: frozendict(key=k), read_key),
    "mappingproxy": (lambda k: MappingProxyType({"key": k}), read_key),
    "OrderedDict": (lambda k: OrderedDict(key=k), read_key),
    "Counter": (lambda k: Counter(key=k), lambda counts: counts["key"] + counts["absent"]),
    "defaultdict": (lambda k: defaultdict(lambda: k), lambda table: table.default_factory()),
    "UserDict": (lambda k: UserDict(key=k), read_key),
    "named tuple": (lambda k: Pair(0, k), lambda pair: pair.second),
    "list subclass": (lambda k: Row([k]), lambda row: row[0] * isinstance(row, Row)),
    "array": (lambda k: np.arange(2 * k, dtype=np.int8).reshape(k, 2).T, np.sum),
    "0-d array": (np.array, lambda array: array + isinstance(array, np.ndarray)),
    "NumPy scalar": (lambda k: np.float32(k / 3), float),
    "string array": (lambda k: np.array(["a" * k]), lambda array: len(array[0])),
    "object array": (lambda k: np.array([[None, k]]), lambda array: array[0, 1]),
    "poly1d": (lambda k: np.poly1d([k] * (k + 1)), call_on_float),
    "Generator": (np.random.default_rng, lambda rng: copy.deepcopy(rng).random()),
    "Random": (random.Random, lambda rng: copy.copy(rng).random()),
    "Enum": (lambda k: list(Reduction)[k - 1], lambda member: member is Reduction.SUM),
    "IntEnum": (Level, lambda member: member is Level.LOW),
    "sentinel": (lambda k: [FIRST_SENTINEL, SECOND_SENTINEL][k - 1], lambda x: x is FIRST_SENTINEL),
    "constant": (lambda k: [FIRST_CENTERER, SECOND_CENTERER][k - 1], lambda x: x is FIRST_CENTERER),
    "dataclass": (Config, lambda config: config.scale),
    "namespace": (lambda k: SimpleNamespace(inner=Config(k)), lambda obj: obj.inner.scale),
    "cycle": (build_cycle, lambda obj: obj.parent.number),
    "own bound method": (Scaler, lambda obj: obj.function(1.0)),
    "bound method": (lambda k: Centerer(k).apply, call_function),
    "closure": (lambda k: lambda x: k * x, call_function),
    "default argument": (lambda k: lambda x, *, gain=k: gain * x, call_function),
    "partial": (lambda k: functools.partial(mg.leaky_relu, -1.0, k), lambda function: function()),
    "vectorize": (lambda k: np.vectorize(lambda x: k * x), call_on_float),
    "computed Value": (lambda k: Value(k) * 2, lambda value: value),
    "layer in a closure": (lambda k: nn.Neuron(1, seed=k).__call__, call_function),
    "Dropout": (lambda k: nn.Dropout(k / 4), lambda module: module.p),
}
COMPARED_KINDS = {
    "built-in function": (lambda k: [mg.relu, mg.tanh][k - 1], call_function),
    "lambda": (lambda k: [lambda x: 2 * x, lambda x: 3 * x][k - 1], call_function),
    "C function": (lambda k: [math.sin, math.cos][k - 1], call_on_float),
    "ufunc": (lambda k: [np.sin, np.cos][k - 1], call_on_float),
    "cached function": (lambda k: functools.cache(lambda x: k * x), call_on_float),
    "primitive": (lambda k: mg.primitive(lambda x: k * x, lambda x: k), call_function),
    "grad": (lambda k: [mg.grad, mg.hessian][k - 1](mg.tanh), call_on_float),
    "jacobian": (lambda k: mg.jacobian([mg.tanh, mg.exp][k - 1]), call_on_float),
    "class": (lambda k: [int, float][k - 1], call_on_float),
    "Python module": (lambda k: [math, np][k - 1], lambda module: module is math),
    "module class": (lambda k: [Square, Cube][k - 1](), call_function),
    "Flag": (lambda k: [Option(0), Option.A | Option.B][k - 1], lambda flag: flag.value),
    "itemgetter": (operator.itemgetter, lambda getter: getter([5, 6, 7])),
    "pattern": (lambda k: re.compile("a" * k), lambda pattern: len(pattern.findall("aa"))),
    "float subclass": (Meters, float),
    "struct_time": (time.gmtime, lambda moment: moment.tm_sec),
    "dtype": (lambda k: np.dtype(f"i{k}"), lambda dtype: dtype.itemsize),
    "masked array": (lambda k: np.ma.array([1.0, 2.0], mask=[k == 1, False]), np.ma.sum),
    "Series": (lambda k: pd.Series([k, 5.0], ["key", "other"]), read_key),
    "DataFrame": (lambda k: pd.DataFrame({k: [1.0], "b": ["text"]}), read_first),
    "logger": (lambda k: logging.getLogger("a" * k), lambda logger: len(logger.name)),
    "list in itself": (build_cyclic_list, lambda obj: obj.items[1][0]),
}
KINDS = RESTORED_KINDS | COMPARED_KINDS
WRAPPERS = [
    (lambda obj: obj, lambda obj: obj),
    (lambda obj: [obj], read_first),
    (lambda obj: {"key": obj}, read_key),
    (lambda obj: deque([obj]), read_first),
    (Config, lambda config: config.scale),
    (lambda obj: lambda: obj, lambda function: function()),
    (lambda obj: FunctionModule(None, item=obj), lambda module: module.item),
]


class Holder(nn.Module):
    def __init__(self, seed=0, **attributes):
        self.layer = nn.Linear(2, 1, seed=seed)
        vars(self).update(attributes)

    def forward(self, xs):
        return self.layer.forward(xs)


def read_number(read, obj):
    result = read(obj)
    return result.data if isinstance(result, Value) else float(result)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.json"


@pytest.mark.parametrize("kind", RESTORED_KINDS)
@pytest.mark.parametrize(("saved_variant", "built_variant"), [(1, 2), (2, 1)])
def test_attribute_is_restored_without_changing_the_original(
    kind, saved_variant, built_variant, path
):
    build, read = KINDS[kind]
    expected, initial = (read_number(read, build(k)) for k in (saved_variant, built_variant))
    assert expected != initial
    Holder(item=build(saved_variant)).save(path)
    original = build(built_variant)
    assert read_number(read, Holder(item=original).load(path).item) == expected
    if not isinstance(original, nn.Module):  # a submodule is part of the model
        assert read_number(read, original) == initial


@pytest.mark.parametrize("kind", COMPARED_KINDS)
def test_attribute_that_cannot_be_restored_must_be_equal(kind, path):
    build, read = KINDS[kind]
    saved = Holder(seed=1, item=build(1))
    read(saved.item)  # this fills its caches
    saved.save(path)
    equal = build(1)
    assert Holder(item=equal).load(path).item is equal
    different = Holder(item=build(2))
    with pytest.raises(ValueError, match="`item"):
        different.load(path)
    assert (different.layer.weight == Holder().layer.weight).all()


@pytest.mark.parametrize("seed", range(40))
def test_random_model_is_restored_or_refused_and_nothing_else_changes(seed, path):
    rng = random.Random(seed)
    names = rng.sample(sorted(RESTORED_KINDS.keys() - {"Dropout"}), 5)
    names += rng.sample(sorted(COMPARED_KINDS), 2)
    wrappers = {name: rng.choices(WRAPPERS, k=rng.randrange(4)) for name in names}

    def build_model(seed):
        items = {name: KINDS[name][0](rng.choice([1, 1, 2])) for name in names}
        attributes = {}
        for name, item in items.items():
            for wrap, _ in wrappers[name]:
                item = wrap(item)
            attributes[name] = item
        return Holder(seed, **attributes), items

    def read_outputs(model):
        outputs = [model([1.0, 2.0]).data]
        for name in names:
            item = getattr(model, name)
            for _, unwrap in reversed(wrappers[name]):
                item = unwrap(item)
            outputs.append(read_number(KINDS[name][1], item))
        return outputs

    (saved, _), (loaded, originals) = build_model(1), build_model(2)
    expected, initial = read_outputs(saved), read_outputs(loaded)
    saved.save(path)
    try:
        loaded.load(path)
    except ValueError as error:
        refused = re.search("`([^.`]*)", str(error))[1]
        position = names.index(refused) + 1
        assert refused in COMPARED_KINDS
        assert expected[position] != initial[position]
        assert read_outputs(loaded) == initial
    else:
        assert read_outputs(loaded) == expected
    assert [read_number(KINDS[name][1], originals[name]) for name in names] == initial[1:]
    assert read_outputs(saved) == expected


@pytest.mark.parametrize(
    "build_model", [build_model_with_plain_values, build_model_with_unregistered_layer]
)
def test_weights_that_parameters_does_not_find_are_restored(build_model, path):
    model = build_model(offset=1.0)
    model.save(path)
    assert (build_model().load(path).predict(X) == model.predict(X)).all()


def test_plain_values_are_updated_in_place_for_an_optimizer(path):
    build_model_with_plain_values(offset=1.0).save(path)
    model = build_model_with_plain_values()
    optimizer = optim.SGD(model.w)
    model.load(path)
    assert [value.data for value in optimizer.parameters] == [1.5, -0.5]


def test_aliases_and_views_are_restored(path):
    def build_model(fill, is_shared):
        items, array = [fill], np.full((2, 2), fill, order="F")
        if is_shared:
            return Holder(first=items, second=items, array=array, view=array.T[1])
        return Holder(first=items, second=[fill], array=array, view=np.full(2, fill))

    for is_shared in (True, False):
        for fill in (1.0, 2.0):
            build_model(1.0, is_shared).save(path)
            model = build_model(fill, not is_shared).load(path)
            assert (model.first is model.second) == is_shared
            model.array[0, 1] = 5.0
            assert model.view.tolist() == [5.0 if is_shared else 1.0, 1.0]


def test_references_to_the_model_and_its_weights_stay_live(path):
    def build_model(k):
        model = Holder(seed=k)
        weight = model.layer.weight
        model.read = lambda: (k, model, weight)
        model.numbers = weight.data
        return model

    build_model(1).save(path)
    model = build_model(2).load(path)
    k, captured_model, captured_weight = model.read()
    assert (k, captured_model) == (1, model)
    assert captured_weight is model.layer.weight
    assert np.shares_memory(model.numbers, model.layer.weight.data)


def test_renamed_submodule_class_loads(path):
    class Squared(nn.Module):
        def forward(self, xs):
            return [x * x for x in xs]

    Holder(item=Square()).save(path)
    assert isinstance(Holder(item=Squared()).load(path).item, Squared)


def test_classes_that_differ_only_in_a_class_attribute_are_distinguished(path):
    def define_class(name, function):
        return type(name, (Square,), {"function": function})

    Holder(item=define_class("First", mg.relu)()).save(path)
    with pytest.raises(ValueError, match="`item` is First in the file, but Second"):
        Holder(item=define_class("Second", mg.tanh)()).load(path)


def test_compiled_predictions_use_the_loaded_attributes(path):
    def build_model(k):
        def forward(module, xs):
            return [k * module.config.scale * xs[0] + module.offsets[0]]

        return FunctionModule(forward, config=Config(k), offsets=[k])

    build_model(2.0).save(path)
    model = build_model(1.0)
    assert model.predict([1.0], compiled=True).tolist() == [[2.0]]
    assert model.load(path).predict([1.0], compiled=True).tolist() == [[6.0]]


def test_function_from_a_script_matches_the_same_function_in_a_notebook_cell(path):
    source = "function = lambda x: mg.relu(x) if x else mg.tanh(x)"
    script, cell = {}, {"mg": mg}
    exec(f"import micrograd_fr as mg\n{source}", script)
    exec(source, cell)
    Holder(item=script["function"]).save(path)
    assert Holder(item=cell["function"]).load(path).item is cell["function"]


@pytest.mark.parametrize("item", [threading.Lock(), (x for x in "ab")], ids=["lock", "generator"])
def test_unreadable_attribute_is_refused_unless_it_is_transient(item, path):
    model = Holder(helper=SimpleNamespace(item=item))
    with pytest.raises(TypeError, match=r"`helper\.item`.*transient_attributes"):
        model.save(path)
    model.transient_attributes = ["helper"]
    model.save(path)
    assert Holder(helper="kept").load(path).helper == "kept"


def test_attribute_on_one_side_only(path):
    shared = [1.0]
    Holder(log=[mg.relu, shared], added=shared).save(path)
    with pytest.raises(ValueError, match=r"`log\.0` is relu in the file, but is missing"):
        Holder().load(path)
    assert Holder(transient_attributes=["log"]).load(path).added == [1.0]
    with pytest.raises(ValueError, match="`extra` is in the model, but not in the file"):
        Holder(log=[mg.relu], extra=2).load(path)


def test_deeply_nested_attribute_is_refused(path):
    Holder(item=functools.reduce(lambda inner, _: (inner,), range(140), 1)).save(path)
    Holder().load(path)
    chain = functools.reduce(lambda inner, _: Config(inner), range(5000), None)
    with pytest.raises(TypeError, match=r"`item\.scale.*levels deep"):
        Holder(item=chain).save(path)


@pytest.mark.slow
def test_jitted_function_is_compared_without_its_cache(path):
    def build_model(k):
        return Holder(item=mg.jit(lambda x: k * x))

    saved = build_model(2)
    saved.item(1.0)
    saved.save(path)
    assert build_model(2).load(path).item(1.0) == 2
    with pytest.raises(ValueError, match="`item`"):
        build_model(3).load(path)


@pytest.mark.slow
def test_fitted_scaler_is_restored_into_an_unfitted_one(path):
    preprocessing = pytest.importorskip("sklearn.preprocessing")
    fitted, unfitted = preprocessing.StandardScaler().fit(X), preprocessing.StandardScaler()
    Holder(scaler=fitted).save(path)
    assert (Holder(scaler=unfitted).load(path).scaler.transform(X) == fitted.transform(X)).all()
    assert not hasattr(unfitted, "mean_")


def test_decomposed_column_names_are_restored_on_submodules(path):
    names = [unicodedata.normalize("NFD", "durée"), "b"]
    frame = pd.DataFrame(X, columns=names)
    saved = nn.Sequential(nn.Standardise(frame), nn.Linear(2, 1))
    saved.save(path)
    loaded = nn.Sequential(nn.Standardise(X + 1), nn.Linear(2, 1)).load(path)
    assert (loaded.predict(frame[names[::-1]]) == saved.predict(X)).all()
