"""Cortex-M flash and time a row of our C, beside a scikit-learn tree exported by m2cgen and emlearn.

The peers get a tree pruned by cross-validation. Ours is the smallest whose accuracy on a fifth of the training rows
beats theirs by a margin, so the test rows choose nothing. Flash is the linked program less an empty one.
"""

import subprocess
import tempfile
from pathlib import Path

import emlearn
import m2cgen
import numpy as np

import treeforge
from common import PAPER_SETS, accuracy, first_fold, header, load, parser, pruned_cart, row
from treeforge.runtime.contract import values

ARM = "arm-none-eabi-gcc -mthumb -Os -ffunction-sections -fdata-sections -Wl,--gc-sections -nostartfiles -e entry"
CORES = {"M0": "-mcpu=cortex-m0plus", "M4F": "-mcpu=cortex-m4 -mfloat-abi=hard -mfpu=fpv4-sp-d16"}
TIMER = """
#include <stdio.h>
#include <time.h>
static ELEMENT rows[ROWS][WIDTH];
int main(void)
{
    double best = 1e9;
    if (!fread(rows, sizeof rows, 1, stdin)) return 1;
    for (int repeat = 0; repeat < 20; repeat++) {
        clock_t began = clock();
        for (int r = 0; r < ROWS; r++) entry(rows[r]);
        double taken = (double)(clock() - began) / CLOCKS_PER_SEC;
        best = taken < best ? taken : best;
    }
    printf("%f", best / ROWS * 1e9);
    for (int r = 0; r < ROWS; r++) printf(" %d", entry(rows[r]));
}
"""
MARGIN = 0.01
TIMED_ROWS = 100_000


def program(source, element, call):
    entry = f"__attribute__((noipa)) int entry(ELEMENT *x) {{ {call} }}"
    return f"#include <stdint.h>\n{source}\n#define ELEMENT {element}\n{entry}\n"


def flash(text, core, folder):
    (folder / "arm.c").write_text(text)
    subprocess.run(f"{ARM} {core} -I{emlearn.includedir} arm.c -o arm.elf", shell=True, cwd=folder, check=True)
    sizes = subprocess.check_output(["arm-none-eabi-size", folder / "arm.elf"], text=True).splitlines()[1].split()
    return int(sizes[0]) + int(sizes[1])


def measure(text, rows, labels, folder):
    """Accuracy as the compiled code gives it, flash on each core, and nanoseconds a row on this machine."""
    (folder / "host.c").write_text(text + TIMER)
    sizes = f"-DROWS={TIMED_ROWS} -DWIDTH={rows.shape[1]}"
    subprocess.run(f"gcc -O2 {sizes} -I{emlearn.includedir} host.c -o host", shell=True, cwd=folder, check=True)
    order = np.random.default_rng(0).permutation(TIMED_ROWS) % len(rows)
    nanoseconds, *answers = map(float, subprocess.check_output(folder / "host", input=rows[order].tobytes()).split())
    empty = program("", "int", "return *x;")
    used = [flash(text, core, folder) - flash(empty, core, folder) for core in CORES.values()]
    return 100 * float(np.mean(answers == labels[order])), *used, nanoseconds


def smallest_rival(train):
    """Of some caps on leaves and terms, those that give the smallest tree that beats the peers' by a margin."""
    inner, held = first_fold(train)
    wanted = pruned_cart(inner).score(held.columns.T, held.labels) + MARGIN
    caps = [{"max_leaves": len(train.classes) + more, "max_terms": terms} for more in (2, 4, 7) for terms in (3, 5, 8)]
    tried = [(treeforge.train(inner, **cap), cap) for cap in caps]
    _, cap = min(tried, key=lambda one: (max(0, wanted - accuracy(one[0], held)), one[0].n_terms))
    return treeforge.train(train, **cap)


def programs(train, test):
    x, tree, model = test.columns.T, pruned_cart(train), smallest_rival(train)
    small, width, classes = treeforge.quantize(model, train.columns.T), x.shape[1], len(test.classes)
    best = f"double p[{classes}]; int k = 0; score(x, p);"
    best += f"for (int i = 1; i < {classes}; i++) if (p[i] > p[k]) k = i; return k;"
    yield "m2cgen", tree.get_n_leaves(), program(m2cgen.export_to_c(tree), "double", best), x.astype(float)
    inline = emlearn.convert(tree, method="inline", dtype="float").save(name="tree")
    yield "emlearn, float", tree.get_n_leaves(), program(inline, "float", f"return tree_predict(x, {width});"), x
    unit = 2.0 ** np.floor(np.log2(32767 / abs(train.columns).max(1)))
    whole = tree.fit((train.columns.T * unit).round(), train.labels)
    for method in ("inline", "loadable"):
        source = emlearn.convert(whole, method=method, dtype="int16_t").save(name="tree")
        text = program(source, "int16_t", f"return tree_predict(x, {width});")
        yield (
            f"emlearn, int16 {method}",
            whole.get_n_leaves(),
            text,
            (x * unit).round().clip(-32767, 32767).astype(np.int16),
        )
    yield (
        "treeforge, float",
        model.n_leaves,
        program(treeforge.export(model, "c"), "float", "return model_predict(x);"),
        x,
    )
    text = program(treeforge.export(small, "c"), "int16_t", "return model_predict(x);")
    yield "treeforge, int16", small.n_leaves, text, values(small, test.columns).T.astype(np.int16)


def quantizing_cost(folder):
    losses = []
    for name in PAPER_SETS:
        train, test = first_fold(load(folder, name))
        model = treeforge.train(train)
        losses.append(100 * (accuracy(model, test) - accuracy(treeforge.quantize(model, train.columns.T), test)))
    print(
        f"\nQuantizing costs {np.mean(losses):.3f} points on average over the 20 sets, and {max(losses):.3f} at most."
    )


if __name__ == "__main__":
    np.seterr(all="warn", under="ignore")  # importing a peer turns these into errors
    folder = parser(__doc__).parse_args().data
    header("set and exporter", "leaves", "accuracy, %", *(f"{core} flash, bytes" for core in CORES), "ns a row")
    for name in ("pendigits", "satimage", "magic"):
        train, test = first_fold(load(folder, name))
        with tempfile.TemporaryDirectory() as temporary:
            for exporter, leaves, text, rows in programs(train, test):
                row(f"{name}, {exporter}", leaves, *measure(text, rows, test.labels, Path(temporary)))
    quantizing_cost(folder)
