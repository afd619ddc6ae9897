"""`save` refuses a model that uses weights outside its file, and accepts every other model."""

import sys
from textwrap import dedent
from types import ModuleType

import pytest

import micrograd_fr as mg
from micrograd_fr import nn, optim

X = [[1.0, 2.0], [-0.5, 0.25]]

PRELUDE = """
import collections, dataclasses, functools, logging, types
import numpy as np
import micrograd_fr as mg
from micrograd_fr import Value, nn

layer = nn.Linear(2, 2, seed=seed)

class Base(nn.Module):
    def __init__(self):
        self.head = nn.Linear(2, 1, seed=seed)
    def forward(self, xs):
        return self.head.forward(self.encode(xs))
    def encode(self, xs):
        return xs
"""


def define_model(expression, setup="", members=""):
    """Return a script whose class `Model` passes `expression` to its last layer."""
    return (
        f"{dedent(setup)}\nclass Model(Base):\n    {members}\n"
        f"    def encode(self, xs):\n        return {expression}\n"
    )


def define_init(statement):
    return f"def __init__(self):\n        super().__init__()\n        {statement}"


# For each script: the path that the error must name.
EXTERNAL_CASES = {
    "global": (define_model("layer(xs)"), "layer"),
    "global's method": (define_model("layer.forward(xs)"), "layer"),
    "global's array": (define_model("list(layer.weight @ xs)"), "layer.weight"),
    "global's floats": (define_model("list(w @ xs)", "w = layer.weight.data"), "w"),
    "frozen global": (define_model("layer(xs)", "layer.requires_grad = False"), "layer"),
    "Parameter": (define_model("[gain * x for x in xs]", "gain = nn.Parameter(seed)"), "gain"),
    "assigned Value": (define_model("[w[0], xs[1]]", "w = [Value(0)]; w[0].data = seed"), "w[0]"),
    "parameters()": (define_model("[ps[0], xs[1]]", "ps = layer.parameters()"), "ps"),
    "generator": (define_model("list(layer(xs)[i] for i in range(2))"), "layer"),
    "list": (define_model("[f(xs) for f in layers][0]", "layers = [layer]"), "layers"),
    "dict": (define_model("table['a'](xs)", "table = {'a': layer}"), "table['a']"),
    "UserDict": (define_model("table['a'](xs)", "table = collections.UserDict(a=layer)"), "table"),
    "proxy": (define_model("t['a'](xs)", "t = types.MappingProxyType({'a': layer})"), "t"),
    "namespace": (define_model("ns.a(xs)", "ns = types.SimpleNamespace(a=layer)"), "ns.a"),
    "named tuple": (define_model("p.a(xs)", "p = collections.namedtuple('P', 'a')(layer)"), "p"),
    "helper": (
        define_model("f(xs)", "def f(xs): return g(xs)\ndef g(x): return layer(x)"),
        "layer",
    ),
    "bound method": (define_model("f(xs)", "f = layer.forward"), "f"),
    "partial": (define_model("f(xs)", "f = functools.partial(nn.Linear.forward, layer)"), "f"),
    "cache": (define_model("get()(xs)", "get = functools.cache(lambda: nn.Linear(2, 2))"), "get"),
    "bounded cache": (
        define_model("get()(xs)", "get = functools.lru_cache(lambda: nn.Linear(2, 2))"),
        "get",
    ),
    "globals()": (define_model("globals()['layer'](xs)"), "layer"),
    "computed global name": (define_model("globals()['LAYER'.lower()](xs)"), "layer"),
    "constructor": (
        define_model("Box().f(xs)", "class Box:\n    def __init__(self): self.f = layer"),
        "layer",
    ),
    "callable object": (
        define_model("f(xs)", "class F:\n    def __call__(self, xs): return layer(xs)\nf = F()"),
        "layer",
    ),
    "class attribute": (define_model("self.shared(xs)", members="shared = layer"), "Model.shared"),
    "class by name": (define_model("Model.shared(xs)", members="shared = layer"), "Model.shared"),
    "inherited attribute": (define_model("self.shared(xs)", "Base.shared = layer"), "Base.shared"),
    "shadowed attribute": (
        define_model("type(self).head(xs)", members="head = layer"),
        "Model.head",
    ),
    "computed attribute name": (
        define_model("getattr(self, f'block{len(xs)}')(xs)", members="block2 = layer"),
        "Model.block2",
    ),
    "property": (define_model("self.f(xs)", members="f = property(lambda _: layer)"), "layer"),
    "static method": (
        define_model("self.f(xs)", members="f = staticmethod(lambda xs: layer(xs))"),
        "layer",
    ),
    "class method": (
        define_model("Model.f(xs)", members="a = layer; f = classmethod(lambda c, xs: c.a(xs))"),
        "Model.a",
    ),
    "super()": (
        define_model("super().encode(xs)", "Base.encode = lambda self, xs: layer(xs)"),
        "layer",
    ),
    "default": (
        define_model("self.f(xs)", members="def f(self, xs, g=layer): return g(xs)"),
        "Model.f.__defaults__",
    ),
    "keyword default": (
        define_model("self.f(xs)", members="def f(self, xs, *, g=layer): return g(xs)"),
        "Model.f.__defaults__",
    ),
    "closure": (
        define_model("self.f(xs)", members="f = (lambda inner: lambda _, xs: inner(xs))(layer)"),
        "inner",
    ),
    "function attribute": (
        define_model("self.f(xs)", members=define_init("self.f = lambda xs: layer(xs)")),
        "layer",
    ),
    "activation": (
        "Model = lambda: nn.MLP(2, [2, 1], activation=lambda x: x * layer.weight[0][0])",
        "layer.weight",
    ),
    "submodule": (
        define_model("layer(xs)") + "Inner = Model\nModel = lambda: nn.Sequential(Inner())",
        "layer",
    ),
    "global of which load makes a copy": (
        define_model("layer(xs)", members=define_init("self.ns = types.SimpleNamespace(a=layer)")),
        "layer",
    ),
}

COMPLETE_CASES = {
    "unrelated global": define_model("xs"),
    "global with an attribute's name": define_model("xs", "head = layer"),
    "global that is an attribute": define_model("layer(xs)", members=define_init("self.a = layer")),
    "tied global": define_model(
        "list(layer.weight.T @ xs)", members=define_init("self.w = layer.weight")
    ),
    "global used by __init__": define_model(
        "super(Model, self).encode(xs)", members=define_init("self.head.bias = layer.bias.data[:1]")
    ),
    "global used by another method": define_model(
        "[getattr(self, 'scale', 2) * x for x in xs]",
        members="def distill(s, xs): return layer(xs)",
    ),
    "global used by __repr__": define_model("xs", members="def __repr__(s): return repr(layer)"),
    "global used by an unrelated attribute": define_model(
        "xs", members=define_init("self.compare = lambda xs: layer(xs)")
    ),
    "overridden method": define_model("xs", "Base.encode = lambda self, xs: layer(xs)"),
    "shadowed class attribute": define_model("xs", members="head = layer"),
    "unused class attribute": define_model("xs", members="registry = [layer]"),
    "setting beside a layer": define_model(
        "[ns.k * table['k'] * x for x in xs]",
        "ns = types.SimpleNamespace(k=2, head=layer); table = vars(ns)",
    ),
    "method cached for another instance": define_model(
        "[self.f() * self.g() * x for x in xs]",
        members="f = functools.cache(lambda _: 2); g = functools.lru_cache(lambda _: 3)",
    )
    + "Model()([1, 2])",
    "shape of a global": define_model("xs[: layer.weight.shape[1]]"),
    "constant Value": define_model("[two * x for x in xs]", "two = Value(2.0)"),
    "log": define_model("log.append(xs) or xs", "log = [layer]"),
    "logger": define_model("log.debug('call') or xs", "log = logging.getLogger('model')"),
    "data": define_model("[x - data.mean() for x in xs]", "data = np.arange(5.0)"),
    "closure that is an attribute": define_model(
        "self.f(xs)", members=define_init("inner = layer; self.f = lambda xs: inner(xs)")
    ),
    "default that is an attribute": define_model(
        "self.f(xs)", members=define_init("self.f = lambda xs, g=layer: g(xs)")
    ),
    "namespace that is an attribute": define_model(
        "self.ns.a(xs)", members=define_init("self.ns = types.SimpleNamespace(a=layer)")
    ),
}


def build_model(script, seed, filename="script.py"):
    """Run `script` in new globals, as another process would, and return its model."""
    namespace = {"__name__": "script", "seed": seed}
    exec(compile(PRELUDE + script, filename, "exec"), namespace)
    return namespace["Model"]()


def compute_outputs(model):
    return [model(x).data for x in X]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.json"


@pytest.mark.parametrize("case", EXTERNAL_CASES)
def test_model_with_external_weights_is_refused(case, path):
    script, expected_path = EXTERNAL_CASES[case]
    model = build_model(script, seed=1)
    compute_outputs(model)
    with pytest.raises(ValueError, match="attribute of the model") as error:
        model.save(path)
    assert f"`{expected_path}" in str(error.value)
    assert not path.exists()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("case", COMPLETE_CASES)
def test_model_without_external_weights_is_restored(case, path):
    saved, loaded = (build_model(COMPLETE_CASES[case], seed) for seed in (1, 2))
    expected = compute_outputs(saved)
    assert compute_outputs(loaded) != expected
    saved.save(path)
    assert compute_outputs(loaded.load(path)) == expected


@pytest.mark.parametrize(
    "statement", ["import zoo; f = zoo.layer", "from zoo import layer as f", "f = imported.layer"]
)
def test_layer_in_another_python_module_is_refused(statement, path, monkeypatch):
    zoo = ModuleType("zoo")
    zoo.layer = nn.Linear(2, 2)
    monkeypatch.setitem(sys.modules, "zoo", zoo)
    members = f"def f(self, xs):\n        {statement}\n        return f(xs)"
    model = build_model(define_model("self.f(xs)", "import zoo as imported", members), seed=1)
    with pytest.raises(ValueError, match=r"`(zoo|imported)\.layer"):
        model.save(path)


def test_model_from_an_installed_library_is_checked(path):
    model = build_model(define_model("layer(xs)"), 1, filename=pytest.__file__)
    with pytest.raises(ValueError, match="`layer"):
        model.save(path)


def test_plain_value_is_a_weight_once_an_optimizer_has_updated_it(path):
    gain = mg.Value(2.0)

    class Scaled(nn.Module):
        def forward(self, xs):
            return [gain * xs[0]]

    Scaled().save(path)
    Scaled()(1.0).backward()
    optim.SGD([gain], lr=0.1).step()
    with pytest.raises(ValueError, match="`gain`"):
        Scaled().save(path)


def test_load_into_a_model_with_external_weights_warns(path):
    saved = build_model(define_model("xs"), seed=1)
    saved.save(path)
    model = build_model(define_model("layer(xs)"), seed=2)
    with pytest.warns(RuntimeWarning, match="only part of the model.*`layer") as record:
        model.load(path)
    assert record[0].filename == __file__
    assert (model.head.weight == saved.head.weight).all()
