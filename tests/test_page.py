"""The HTML page, in headless Chromium."""

import html
import json
import os
import re
import subprocess

import numpy as np
import pytest

import treeforge
from builders import HOSTILE, needs, random_model
from conftest import PENGUINS
from treeforge.evaluation import evidence
from treeforge.verification.probes import cells_of, probe_inputs
from treeforge.verification.runners.common import rows_of
from treeforge_schemas.errors import visible

QUIET = "--disable-gpu --no-first-run --disable-background-networking --disable-component-update --disable-sync"
TYPIST = """<script type="module">
const seen = [];
for (const row of %s) {
    for (const control of document.querySelectorAll("[data-feature]")) {
        control[control.options ? "selectedIndex" : "value"] = row[control.dataset.feature];
        control.dispatchEvent(new Event("input", { bubbles: true }));
    }
    const lit = [...document.querySelectorAll(".on > .node")].map((node) => +node.id.slice(5));
    seen.push([lit, document.querySelector("output").textContent]);
}
const names = [...document.querySelectorAll("label span")].map((span) => span.textContent);
const foreign = [...document.querySelectorAll("img, [src]"), ...performance.getEntriesByType("resource")].length;
document.body.innerHTML = "<pre></pre>";
document.querySelector("pre").textContent = JSON.stringify({ seen, names, foreign });
</script>"""


def in_browser(folder, page, rows):
    (folder / "page.html").write_text(page + TYPIST % json.dumps(rows))
    command = ["chromium", "--headless", *QUIET.split(), f"--user-data-dir={folder / 'profile'}", "--dump-dom"]
    command += ["--no-sandbox"] * (os.getuid() == 0)  # Chromium's own sandbox cannot start as root
    dom = subprocess.run(
        [*command, (folder / "page.html").as_uri()], capture_output=True, text=True, timeout=120
    ).stdout
    return json.loads(html.unescape(re.search("<pre>(.*)</pre>", dom, re.DOTALL)[1]))


@needs("chromium")
@pytest.mark.parametrize("quantized", [False, True])
def test_typing_lights_the_path_and_names_stay_text(tmp_path, quantized):
    model = random_model(1, 15, names=HOSTILE, classes=HOSTILE)
    model = treeforge.quantize(model) if quantized else model
    columns = probe_inputs(model)[:, :40]
    rows = rows_of(cells_of(model, columns))
    typed = [
        [
            (str(v) if v == v else "") if f.kind == "numeric" else (v + 1 if v == v else 0)
            for f, v in zip(model.features, row, strict=True)
        ]
        for row in columns.T.tolist()
    ]
    found = in_browser(tmp_path, treeforge.page(model, rows, treeforge.predict(model, rows)), typed)
    assert found["names"] == [visible(HOSTILE[i]) for i in model.used_features]
    assert found["foreign"] == 0
    assert [lit[-1] for lit, _ in found["seen"]] == treeforge.apply(model, rows).tolist()
    for (lit, answer), label in zip(found["seen"], treeforge.predict(model, rows), strict=True):
        assert answer.startswith(label)
        assert all(
            child in (model.nodes[at].yes, model.nodes[at].no)
            for at, child in zip([0, *lit[1:]], lit[1:], strict=False)
        )


@needs("chromium")
@pytest.mark.parametrize("output", ["risk", "number"])
def test_the_form_gives_a_scored_models_answer(tmp_path, output):
    model = random_model(0, 4, ("linear", "clamp"), ["choices", "form", "output"], output=output)
    rows = np.random.default_rng(0).normal(size=(20, 3)).round(2)
    answers = [answer for _, answer in in_browser(tmp_path, treeforge.export(model, "html"), rows.tolist())["seen"]]
    if output == "number":
        np.testing.assert_allclose(np.array(answers, float), treeforge.predict(model, rows), rtol=1e-6)
    else:
        assert [answer.split()[0] for answer in answers] == treeforge.predict(model, rows).tolist()


def test_histograms_put_each_row_on_its_side():
    model = random_model(4, 12)
    columns = np.nan_to_num(probe_inputs(model), nan=0)
    labels = np.arange(columns.shape[1]) % 3
    found = evidence.gather(model, columns, labels, model.classes)
    for index, histogram in found.histograms.items():
        if (below := found.histograms.get(model.nodes[index].no)) and not histogram.unplaced + below.unplaced:
            assert np.sum(histogram.counts[: histogram.no_bins], 0).tolist() == np.sum(below.counts, 0).tolist()
    assert np.sum(found.histograms[0].counts) == np.sum(found.confusion) == len(labels)


def test_data_adds_sections(cli):
    cli("train", PENGUINS)
    plain, full = (cli("export", "model.json", "--to", "html", *extra).stdout for extra in ([], ["--data", PENGUINS]))
    assert "Confusion matrix" not in plain
    assert "on the 344 rows" in full
    assert full.count("<figure>") == treeforge.load("model.json").n_leaves - 1
    assert not re.search("https?:", full)
