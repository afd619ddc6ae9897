"""Sample answers, keyed by (lesson, exercise).

Each entry has two typical wrong answers, then a correct one that differs from the solution.
"""


def define_functions(signature, *bodies):
    """Return one function definition per body. A single-line body is the returned expression."""
    definitions = []
    for body in bodies:
        statements = body if "\n" in body else f"return {body}"
        definitions.append(f"def {signature}:\n    {statements}")
    return definitions


def define_variables(name, *expressions):
    """Return one assignment to `name` per expression."""
    return [f"{name} = {expression}" for expression in expressions]


DESCENT_PREFIX = (
    "w = Value(0.0)\n    for _ in range(100):\n        (w.exp() - 3 * w).backward()\n        "
)
CROSS_TEMPLATE = (
    "[[(-{0}, -1), ({0}, -1), ({0}, 1), (-{0}, 1)], [(-1, -{0}), (1, -{0}), (1, {0}), (-1, {0})]]"
)
FIT_TEMPLATE = (
    "m = nn.MLP(10, [20, 10], seed=1)\n    mg.fit(m, codes, etiquettes, {})\n    return m"
)
BACKWARD_TEMPLATE = (
    "order = []\n    def visit(n):\n        if n not in order:\n"
    "            [*map(visit, n.parents)]\n            order.append(n)\n"
    "    visit(y)\n    y.grad = 1\n    for n in order[::{}]:\n"
    "        for i, p in enumerate(n.parents):\n            p.grad {} n._local_grads[i] * n.grad"
)
TRAINING_TEMPLATE = (
    "for _ in range(300):\n        for x, y in zip(X, t):\n"
    "            ((sortie(w, *x) - y) ** 2).backward()\n"
    "        for p in w.values():\n            p.data, p.grad = p.data {} * p.grad / len(X), 0"
)
TANH_TEMPLATE = "\ndef tanh(a):\n    return Valeur(math.tanh(a.data), [a], [{}])"
RSUB_TEMPLATE = "\ndef rsub(a, b):\n    return {}"

ANSWERS = {
    (1, 1): define_variables("reponse", "[7, 2]", "9", "(2 * 2 + 5, 2.0)"),
    (1, 2): define_functions(
        "derivees_du_quotient(a, b)", "1 / b, a / b**2", "1 / b, -a / b^2", "[b**-1, -a / b / b]"
    ),
    (1, 3): define_functions(
        "descendre()",
        DESCENT_PREFIX + "w.data -= 0.1 * w.grad\n    return w",
        DESCENT_PREFIX + "w.data, w.grad = w.data - 0.1 * w.grad, 0",
        DESCENT_PREFIX + "w = Value(w.data - 0.1 * w.grad)\n    return w",
    ),
    (2, 1): define_functions(
        "rayonnante(x1, x2)", "[x1 * x2]", "[x1**2]", "[__import__('math').sqrt(np.hypot(x1, x2))]"
    ),
    (2, 2): define_functions(
        "pente_charniere(z, y)", "-y", "-y * (y * z < 0)", "np.where(y * z < 1, -y, 0)"
    ),
    (2, 3): define_functions(
        "xor_a_la_main(a, b)",
        "mg.sign(a + b)",
        "mg.sign(a * b)",
        "mg.sign(mg.sign(a - b - 1) + mg.sign(b - a - 1) + 1)",
    ),
    (3, 1): define_variables(
        "reponse", "δ1 * w['w11']", "δ1 + δ2", "round(δ2 * w['w12'] + δ1 * 0.8, 3)"
    ),
    (3, 2): define_functions(
        "delta3_lineaire(a, y)", "a - y", "2 * (a - y) * (1 - a**2)", "-2 * y + 2 * a"
    ),
    (3, 3): define_variables("erreurs", "[0, 0, 2]", "[0, 0, 0]", "(0.0, 0.0, 2 * (0 - 1))"),
    (4, 1): define_functions(
        "erreurs(z, W, d)",
        "W @ d",
        "(1 - z**2) * (d @ W)",
        "[(1 - s * s) * sum(row * d) for s, row in zip(z, W)]",
    ),
    (4, 2): define_variables("borne", "0.25", "0", "9.54e-7"),
    (5, 1): define_functions(
        "a_retourner()", "['w11', 'w13']", "['w21', 'w01', 'w31']", "('w13', 'w01', 'w21')"
    ),
    (5, 2): define_functions(
        "pas_avec_inertie(w, v, g, e, mu)",
        "w - e * v, mu * v + g",
        "w - e * (mu * v + g)",
        "[w - e * mu * v - e * g, g + mu * v]",
    ),
    (5, 3): define_variables("pas_limite", "0,2", "0.1", "1 / 5"),
    (6, 1): define_functions(
        "au_moins_deux(xs)",
        "mg.sign(sum(xs) - 2)",
        "mg.sign(sum(xs) + 1)",
        "np.sign(np.sum(xs) + 1.5)",
    ),
    (6, 2): define_functions(
        "croix()",
        CROSS_TEMPLATE.format(9),
        CROSS_TEMPLATE.format(3) + "[:1]",
        f"np.array({CROSS_TEMPLATE.format(3)})[::-1, ::-1]",
    ),
    (6, 3): define_functions(
        "bosse(x)",
        "(mg.tanh(x - 1) - mg.tanh(x - 2)) / 2",
        "mg.tanh(50 * (x - 1)) - mg.tanh(50 * (x - 2))",
        "0.5 * np.tanh(9 * x - 9) + 0.5 * np.tanh(18 - 9 * x)",
    ),
    (7, 1): define_functions(
        "retour_softmax(s, d)",
        "d * s * (1 - s)",
        "s * (d - (d * s).sum())",
        "[(np.diag(p) - np.outer(p, p)) @ e for p, e in zip(s, d)]",
    ),
    (7, 2): define_functions(
        "gradient_du_gain(z, d)", "z.T @ d", "(z * d).mean()", "np.trace(z.T @ d)"
    ),
    (8, 1): define_variables(
        "nombre", "pixels * 100 + 1012 + 100", "pixels * 100 + 1000", "100.0 * pixels + 1110"
    ),
    (8, 2): define_functions(
        "gradient_des_scores(p, k)", "p - 1", "np.eye(3)[k] - p", "p[k] -= 1\n    return p"
    ),
    (8, 3): define_functions(
        "classer(codes, etiquettes)",
        "nn.MLP(10, [10], seed=0)",
        "nn.MLP(10, [10])\n    pass",
        FIT_TEMPLATE.format("loss=losses.cross_entropy, epochs=60, batch_size=16"),
    ),
    (9, 1): define_functions("pente(x)", "2 * x", "abs(x)", "np.where(x > 0, 2 * x, -2 * x)"),
    (9, 2): define_functions(
        "hessienne_fois(f, w, v)",
        "mg.jvp(mg.grad(f), w, v)[0]",
        "mg.jvp(f, w, v)[1]",
        "mg.grad(lambda p: mg.jvp(f, p, v)[1])(w)",
    ),
    (10, 1): define_functions(
        "backward(y)",
        BACKWARD_TEMPLATE.format(1, "+="),
        BACKWARD_TEMPLATE.format(-1, "="),
        BACKWARD_TEMPLATE.format(-1, "+="),
    ),
    (10, 2): define_functions(
        "multiplier(a, b)",
        *(
            f"b = en_valeur(b)\n    return Valeur(a.data * b.data, {parents_and_grads})"
            for parents_and_grads in (
                "(a, b), (a.data, b.data)",
                "(a, b), (b, a)",
                "[b, a], [a.data, b.data]",
            )
        ),
    ),
    (10, 3): define_functions(
        "soustraire(a, b)",
        "return a + -1 * b" + RSUB_TEMPLATE.format("a - b"),
        "return a + b" + RSUB_TEMPLATE.format("b + -1 * a"),
        "return -1 * b + a" + RSUB_TEMPLATE.format("en_valeur(b) - a"),
    ),
    (10, 4): define_functions(
        "puissance(a, k)",
        *(
            f"return Valeur(a.data**k, [a], [{power_grad}])" + TANH_TEMPLATE.format(tanh_grad)
            for power_grad, tanh_grad in [
                ("k * a.data**k", "math.cosh(a.data) ** -2"),
                ("k * a.data ** (k - 1)", "1 - a.data**2"),
                ("a.data ** (k - 1) * k", "math.cosh(a.data) ** -2"),
            ]
        ),
    ),
    (10, 5): define_functions(
        "entrainer(w, X, t)",
        TRAINING_TEMPLATE.format("+ 0.5"),
        TRAINING_TEMPLATE.format("- 0.0005"),
        TRAINING_TEMPLATE.format("- 0.5"),
    ),
}

MEAN_TEMPLATE = (
    "for _ in range(300):\n"
    "        errors = [-t[i] + sortie(w, X[i, 0], X[i, 1]) for i in range(len(X))]\n"
    "        np.mean([error**2 for error in errors]).backward()\n"
    "        for p in w.values():\n            {}"
)
SCIKIT_LEARN_TEMPLATE = "from {} import {} as Model\n    return Model().fit(codes, etiquettes)"


def define_function(signature, body):
    return define_functions(signature, body)[0]


# Further answers, each with a part of the feedback that it must get.
FEEDBACK = {
    (1, 3): {
        define_function(
            "descendre()",
            DESCENT_PREFIX + "w = Value(w.data - 0.1 * w.grad)\n    return round(w.data, 3)",
        ): "✓",
    },
    (2, 1): {
        define_function("rayonnante(x1, x2)", "[x1**2, x2**2]"): "une seule caractéristique",
        define_function("rayonnante(x1, x2)", "['rayon']"): "renvoie ['rayon']",
    },
    (3, 1): {"reponse = 1.553 * 0.8 + 1.410 * 1.1": "✓"},
    (3, 3): {"erreurs = [0, 1, -2]": "À l'indice [1]"},
    (5, 1): {define_function("a_retourner()", "['w11', 'b1']"): "'b1'"},
    (8, 3): {
        define_function("classer(codes, etiquettes)", SCIKIT_LEARN_TEMPLATE.format(*names)): "✓"
        for names in [
            ("sklearn.neighbors", "KNeighborsClassifier"),
            ("micrograd_fr.estimators", "Classifier"),
        ]
    },
    (10, 5): {
        define_function("entrainer(w, X, t)", MEAN_TEMPLATE.format(update)): feedback
        for update, feedback in [
            ("p.data, p.grad = p.data - 0.5 * p.grad, 0", "✓"),
            ("p.data -= 0.5 * p.grad", "Remettez-les à zéro"),
            ("p -= 0.5 * p.grad", "Les poids n'ont pas changé"),
        ]
    },
}
