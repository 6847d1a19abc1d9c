"""Cortex-M flash and time a row of int16 risks and numbers, beside a forest by emlearn and a boosted model by m2cgen.

Each peer is the smallest of its kind that is as good, or else the best. A risk gives its probability. A column
marked x is the better peer's figure over ours.
"""

import emlearn
import m2cgen
import numpy as np

import treeforge
from common import REGRESSION_SETS, RISK_SETS, first_fold, geometric_mean, header, load, parser, row
from compiled import CORES, Program, integer_program, measure, whole_numbers
from ensembles import as_numbers, boosted, forest, quality, smallest_equal, targets_of
from treeforge.quantization.integers import quantize_inputs


def ours(train, test):
    model = treeforge.train(train)
    model = quantize_inputs(model, train.inputs_for(model), {})
    if train.classes:
        risk = "uint16_t p[2]; model_predict_proba(x, p); return p[1];"
        return f"{model.n_terms} terms", measure(integer_program(model, test, risk))
    found = measure(integer_program(model, test))
    return f"{model.n_terms} terms", found._replace(answers=model.output.offset + model.output.scale * found.answers)


def by_emlearn(train, test):
    (estimator, equal), (x, rows) = smallest_equal(train, forest), whole_numbers(*as_numbers(train, test))
    source = emlearn.convert(estimator.fit(x, targets_of(train)), method="inline", dtype="int16_t").save(name="trees")
    program = Program(source, f"return trees_predict(x, {x.shape[1]});", rows, "float")
    return f"{estimator.n_estimators} x {estimator.max_leaf_nodes}{'' if equal else '*'}", measure(program)


def by_m2cgen(train, test):
    (estimator, equal), (x, rows) = smallest_equal(train, boosted), as_numbers(train, test)
    source = m2cgen.export_to_c(estimator.fit(x, targets_of(train)))
    body = "double p[2]; score(x, p); return p[1];" if train.classes else "return score(x);"
    program = Program(source, body, rows.astype(float), "double")
    return f"{estimator.n_estimators} x {estimator.num_leaves}{'' if equal else '*'}", measure(program)


def table(folder, names, figure):
    titles = [f"{what}, {who}" for what in (figure, "size") for who in ("ours", "emlearn", "m2cgen")]
    titles += [
        "M0 bytes",
        "M0 instructions",
        *(f"{core} flash, x" for core in CORES),
        "instructions, x",
        "host time, x",
    ]
    header("set", *titles)
    ratios = []
    for name in names:
        train, test = first_fold(load(folder, name))
        sizes, found = zip(*(entrant(train, test) for entrant in (ours, by_emlearn, by_m2cgen)), strict=True)
        own, *peers = (np.array([*one.flash, one.instructions, one.nanoseconds]) for one in found)
        ratios.append(np.min(peers, axis=0) / own)
        qualities = (f"{quality(test, one.answers):.3f}" for one in found)
        row(name, *qualities, *sizes, int(own[0]), int(own[-2]), *(f"{ratio:.1f}" for ratio in ratios[-1]))
    row("geometric mean", *[""] * 8, *(f"{geometric_mean(column):.1f}" for column in np.transpose(ratios)))


if __name__ == "__main__":
    np.seterr(all="warn", under="ignore")  # importing a peer turns these into errors
    data = parser(__doc__).parse_args().data
    table(data, RISK_SETS, "AUC")
    table(data, REGRESSION_SETS, "R2")
