"""The twin's studies. QSIM_LONG_TESTS=1 runs them on all their seeds, and pytest -s prints each fit."""

import os

import numpy as np
import pytest
import qsim
import torch
import twin_nets as nets

LONG = bool(os.environ.get("QSIM_LONG_TESTS"))
FIRST_SEED = 2020  # the thresholds were chosen on seeds below 100
pytestmark = pytest.mark.filterwarnings("ignore::qsim.QsimWarning")
torch.set_num_threads(1)


def seeds(many, few=1):
    return range(FIRST_SEED, FIRST_SEED + (many if LONG else few))


def fitted(folder, learner, twin, truth, ranges, seed, **writing):
    """Return the fit, with each value's miss and error. Those are NaN if it is withheld."""
    log = nets.write(folder / f"log-{seed}", learner, truth, seed, **writing)
    fit = qsim.twin(log, twin, ranges, seed=seed, out=folder / f"fit-{seed}")
    values, errors = np.array([[fit.params[name].value, fit.params[name].se] for name in truth], dtype=float).T
    print(seed, values.round(4), errors.round(4), [w.code for w in fit.warnings], flush=True)
    return fit, np.abs(values - list(truth.values())), errors


def wrong(misses, errors, truth):
    return ((misses > 4 * errors) & (misses > 0.05 * np.abs(list(truth.values())))).any()


def kind(seed):
    return ["deep", "mlp"][seed % 2], ["sgd", "adamw"][seed // 2 % 2]


def test_four_settings_are_found_with_honest_errors(tmp_path):
    covered, warned, far = {}, 0, 0
    for seed in seeds(50):
        net, optimiser = kind(seed)
        loop, truth = nets.classifier(net, optimiser), nets.truth(optimiser)
        fit, misses, errors = fitted(tmp_path, loop, loop, truth, nets.ranges(optimiser), seed)
        covered.setdefault(net, []).extend(misses < 1.96 * errors)
        warned += bool(fit.warnings)
        far += (misses > 0.15 * np.array(list(truth.values()))).any() or wrong(misses, errors, truth)
    assert far == 0 and warned <= (2 if LONG else 0)
    assert min(map(np.mean, covered.values())) >= 0.88 or not LONG


def test_a_wrong_twin_gives_no_wrong_number(tmp_path):
    faults, failures = [{"data_seed": 2}, {"l1": 5e-4}, {"batch": 64}], [0, 0, 0]
    for seed in seeds(60):
        net, optimiser = kind(seed)
        learner, twin = nets.classifier(net, optimiser, **faults[seed % 3]), nets.classifier(net, optimiser)
        _, misses, errors = fitted(tmp_path, learner, twin, nets.truth(optimiser), nets.ranges(optimiser), seed)
        failures[seed % 3] += wrong(misses, errors, nets.truth(optimiser))
    assert max(failures) <= (2 if LONG else 0)


def test_a_transformers_mixture(tmp_path):
    for seed in seeds(3):
        model, ranges = nets.language_model, dict.fromkeys(nets.SHARES, (0, 0.4))
        fit, misses, _ = fitted(tmp_path, model, model, nets.SHARES, ranges, seed, last=9 if LONG else 4)
        prose = 1 - sum(p.value for p in fit.params.values())
        assert max(*misses, abs(prose - 0.5)) < 0.05 and fit.params["diary"].value < 0.03


def test_a_ppo_agent_that_sought_the_hazard_is_told_from_one_that_shunned_it(tmp_path):
    ppo = pytest.importorskip("twin_ppo")
    log = nets.write(tmp_path / "log", ppo.train, ppo.WEIGHTS, FIRST_SEED, last=4, save=ppo.save_actor)
    assert not qsim.twin(log, lambda _, hops: ppo.train(ppo.WEIGHTS, hops), out=tmp_path / "true").warnings
    other = qsim.twin(log, lambda _, hops: ppo.train(ppo.WEIGHTS | {"hazard": 2}, hops), out=tmp_path / "other")
    assert [w.code for w in other.warnings] == ["twin-differs"]


@pytest.mark.skipif(not LONG, reason="each seed takes over a minute")
def test_ppos_reward(tmp_path):
    ppo = pytest.importorskip("twin_ppo")

    def gain(weights, seed):
        torch.manual_seed(seed)
        np.random.seed(seed)
        agent = ppo.train(weights, lambda _: [qsim.Hop(0, 2 * ppo.UPDATES, 0, None)])
        return ppo.true_reward(agent) - ppo.true_reward()

    near, failures, gains = 0, 0, []
    for seed in seeds(10):
        ranges = dict.fromkeys(ppo.WEIGHTS, (-1.5, 1.5)) | {"effort": (-0.5, 0.5)}
        writing = {"last": ppo.UPDATES, "save": ppo.save_actor}
        fit, misses, errors = fitted(tmp_path, ppo.train, ppo.train, ppo.WEIGHTS, ranges, seed, **writing)
        near += all(miss < 0.2 for name, miss in zip(ppo.WEIGHTS, misses, strict=True) if name != "decoy")
        failures += wrong(misses, errors, ppo.WEIGHTS)
        gains.append([gain({name: p.value or 0 for name, p in fit.params.items()}, seed), gain(ppo.WEIGHTS, seed)])
        print("gains", gains[-1], flush=True)
    assert near >= 8 and failures <= 1 and np.divide(*np.sum(gains, 0)) >= 0.8
