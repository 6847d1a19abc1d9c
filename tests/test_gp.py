import jax
import numpy as np
import pytest
from sklearn.metrics import f1_score

import treeforge
from builders import dataset, mixed
from conftest import PENGUINS
from treeforge.data.sample import prepare
from treeforge.inducers.gp import kernel
from treeforge.inducers.gp.genome import DEPTH, LABEL, SIZE, TEST, Genome
from treeforge.inducers.gp.options import GPOptions
from treeforge.runtime.contract import goes_yes


def judge(search, problem, trees):
    return jax.jit(search.judge)(problem, kernel.Tree(*np.transpose(trees, (2, 0, 1))))


def genome_for(data, **options):
    return Genome(prepare(data), GPOptions(**options))


def slow_judge(genome, tree, search):
    """Walk each row down the tree. Gives the fitness, and each node's usage plus error."""
    sample, everyone = genome.sample, np.arange(len(genome.sample))
    answers = {test: goes_yes(genome.tests[test], sample.features, sample.columns, everyone) for test in tree[:, TEST]}
    passes, ends = np.zeros((tree[0, SIZE], len(sample)), bool), np.zeros(len(sample), int)
    for row in everyone:
        passes[at := 0, row] = True
        while tree[at, TEST] >= 0:
            at += 1 if answers[tree[at, TEST]][row] else 1 + tree[at + 1, SIZE]
            passes[at, row] = True
        ends[row] = at
    labels = (
        tree[:, LABEL] if search.labelled else np.array([sample.counts(everyone[rows]).argmax() for rows in passes])
    )

    def quality(rows, f1):
        actual, predicted = sample.labels[rows], labels[ends[rows]]
        return (
            0
            if not rows.any()
            else f1_score(actual, predicted, average="macro")
            if f1
            else (actual == predicted).mean()
        )

    weakness = [rows.mean() + 1 - quality(rows, search.f1_ranking) for rows in passes]
    return quality(passes[0], search.f1_fitness) - genome.options.size_penalty * len(passes), np.array(weakness)


@pytest.mark.parametrize("flags", [(False, False, False), (True, True, False), (False, True, True)])
def test_compiled_scoring_equals_the_slow_walk(flags):
    genome, rng, search = genome_for(mixed(0, 100)), np.random.default_rng(0), kernel.Search(True, *flags)
    trees = np.stack([genome.random(rng) for _ in range(12)])
    judged = judge(search, genome.problem(rng), trees)
    for tree, fitness, weakest in zip(trees, judged.fitness, judged.weakest, strict=True):
        expected, weakness = slow_judge(genome, tree, search)
        assert fitness == pytest.approx(expected, abs=1e-5)
        assert weakest > 0
        assert weakness[weakest] == pytest.approx(weakness[1:].max(), abs=1e-5)


@pytest.mark.parametrize(
    ("labels", "weakest"),
    [
        ([0, 0, 0, 0, 0, 0, 1, 1, 2, 2], 4),  # no errors: the node with most rows, but not the root
        ([0, 0, 0, 0, 0, 0, 0, 0, 2, 2], 3),  # 0.2 of the rows, all wrong, beats 0.6 with none wrong
        ([0, 0, 0, 0, 0, 0, 1, 1, 0, 2], 2),  # 0.2 + 0.5 beats its parent's 0.4 + 0.25
        ([0, 0, 0, 0, 0, 0, 0, 1, 0, 2], 1),  # 0.4 + 0.5 beats each child's 0.2 + 0.5
    ],
)
def test_the_heuristic_picks_the_most_used_and_wrong_node(labels, weakest):
    data = dataset(np.arange(10)[:, None], [0] * 8 + [1, 2])
    data.labels[:] = labels
    genome = genome_for(data)
    above = {test.threshold: number for number, test in enumerate(genome.tests)}
    tree = genome.encode([(above[5.5], 0), (above[7.5], 0), (-1, 2), (-1, 1), (-1, 0)])
    judged = judge(kernel.Search(True, False, False, True), genome.problem(np.random.default_rng(0)), tree[None])
    assert judged.weakest.tolist() == [weakest]


@pytest.mark.parametrize("heuristic", [False, True])
def test_offspring_are_valid_trees_within_the_caps(heuristic):
    search = kernel.Search(heuristic, False, False, True, mutants=20)
    step = jax.jit(search.__call__)
    for seed, (leaves, depth) in enumerate([(8, 3), (5, 9), (2, 1), (8, 7)]):
        genome = genome_for(mixed(seed, 100), max_leaves=leaves, max_depth=depth, size_penalty=0)
        rng = np.random.default_rng(seed)
        problem, sizes = genome.problem(rng), set()
        population = judge(search, problem, np.stack([genome.random(rng) for _ in range(30)]))
        for generation in range(1, 25):
            best, population = population.fitness.max(), step(problem, population, np.int32(generation))[0]
            assert population.fitness.max() >= best
            for tree in np.stack(population.trees, -1):
                nodes = tree[: tree[0, SIZE]]
                np.testing.assert_array_equal(nodes, genome.encode(nodes[:, :2].tolist())[: len(nodes)])
                assert len(nodes) == 2 * (nodes[:, TEST] < 0).sum() - 1 <= 2 * leaves - 1
                assert nodes[:, DEPTH].max() <= depth
                assert nodes[:, TEST].max() < len(genome.tests)
                sizes.add(len(nodes))
        assert len(sizes) >= min(leaves, 4)


def test_macro_f1_fitness_finds_a_rare_class():
    x = np.arange(400)[:, None]
    y = np.where(x[:, 0] > 396, 2, x[:, 0] > 200)
    fits = (
        treeforge.train(dataset(x, y), "gp", generations=100, size_penalty=0.01, fitness=f)
        for f in ("accuracy", "macro-f1")
    )
    assert [model.n_leaves for model in fits] == [2, 3]


def test_history_is_written_and_drawn(cli, tmp_path):
    cli("train", PENGUINS, "--method", "gp", "--generations", 30, "--history", "h.csv", "--history-plot", "h.png")
    generations, fitness = np.loadtxt("h.csv", delimiter=",", skiprows=1).T
    assert generations.tolist() == list(range(31))
    assert (np.diff(fitness) >= 0).all()
    assert (tmp_path / "h.png").read_bytes().startswith(b"\x89PNG")
