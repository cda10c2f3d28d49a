import csv
import json
from dataclasses import replace
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest
import torch

from benchmarks import paper_tables
from saga_engine import code_digest, runners
from saga_engine.attacks.presets import PRESETS
from saga_engine.attacks.run import Pairs
from saga_engine.audit import bench, tasks
from saga_engine.audit.studies import STUDIES
from saga_engine.errors import InputError
from saga_engine.jobs.caller import Caller
from saga_engine.jobs.requests.audit import STUDY_NAMES

OWN_VICTIM = """
import torch
from saga_engine.jobs.inputs import load_victim

class Own(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.inner = load_victim({victim!r}, torch.device("cpu")).model

    def forward(self, shapes):
        output = self.inner(shapes)
        return {result}
"""


def own_victim(small, path, result):
    path.write_text(OWN_VICTIM.format(victim=str(small.options["victim"]), result=result))
    return f"{path}:Own"


def read_pairs(folder):
    with (folder / "pairs.csv").open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def values(summary, section, table):
    rows = summary["json"]["sections"][section]["tables"][table]
    return {
        row: {name: cell["value"] if isinstance(cell, dict) else cell for name, cell in cells.items()}
        for row, cells in rows.items()
    }


@pytest.fixture(scope="module")
def whole(audit, small):
    return audit(small.folder / "whole", study="all")


def test_the_three_files_agree_and_the_victim_is_fooled(whole, small):
    pairs, success = read_pairs(small.folder / "whole"), values(whole, "attacks", "Success")
    assert len(pairs) == whole["pair_count"] == 3 * 2 * 2
    assert (whole["headline"], whole["passed"]) == ("The victim is easily fooled.", None)
    assert [success[name]["Targeted"] for name in ("stealth", "The target itself", "The source itself")] == [1, 1, 0]
    assert all(pair["reconstruction_label"] == pair["target_class"] != pair["source_class"] for pair in pairs)
    cost = values(whole, "attacks", "Cost, as means")["stealth"]["Source distortion"]
    assert np.mean([float(pair["source_distortion"]) for pair in pairs]) == pytest.approx(cost, rel=1e-5)
    assert values(whole, "judges", "The classifier's accuracy")["PointNet"]["Clean test shapes"] == 1
    matrix = values(whole, "classes", "Targeted success")
    assert [[matrix[a][b] for b in whole["classes"]] for a in whole["classes"]] == np.where(np.eye(3), None, 1).tolist()
    [curves] = whole["json"]["sections"]["trade-off"]["plots"].values()
    rates = curves["stealth"]["Targeted success"]
    assert (rates[0], rates[-1], sorted(rates)) == (0, 1, rates)


def test_the_page_needs_nothing_else_and_names_stay_text(whole, small):
    tags, texts, parser = [], [], HTMLParser()
    parser.handle_starttag, parser.handle_data = lambda tag, marks: tags.append((tag, dict(marks))), texts.append
    parser.feed((small.folder / "whole" / "report.html").read_text(encoding="utf-8"))
    assert not {"script", "link", "iframe"} & {tag for tag, _ in tags}
    addresses = [marks[name] for _, marks in tags for name in ("src", "href") if name in marks]
    assert len(addresses) > 20
    assert all(address.startswith(("data:image/", "#")) for address in addresses)
    assert set(small.names[:3]) <= set(texts)
    assert {pair["source_class"] for pair in read_pairs(small.folder / "whole")} == {
        "'" + small.names[0],
        *small.names[1:3],
    }


def test_every_study_can_be_asked_for_and_is_reported(whole):
    assert tuple(STUDIES) == STUDY_NAMES
    assert all(name in whole["json"]["sections"] for name in STUDY_NAMES)


def test_the_rivals_work_but_show_more(whole):
    rivals, semantic = values(whole, "rivals", "Attacks"), values(whole, "semantic", "Wrong labels")
    # On so few vertices the paper's basis spans every shift.
    assert rivals["Euclidean"]["Target error"] == pytest.approx(rivals["paper-faces"]["Target error"], rel=0.01)
    assert rivals["Chamfer, bolder"]["Targeted"] == 1
    assert (
        rivals["Chamfer, bolder"]["Source distortion"]
        > rivals["Chamfer"]["Source distortion"]
        > rivals["stealth"]["Source distortion"]
    )
    assert [semantic[name]["Before the victim"] for name in ("No attack", "Rampini", "Huang")] == [0, 1, 1]


def test_the_aware_attack_gets_past_the_residual_check(whole):
    rows = values(whole, "residual", "At the threshold")
    assert (rows["stealth"]["Flagged"], rows["residual-aware"]["Succeeds and is not flagged"]) == (1, 1)


def test_the_studies_agree_where_they_overlap(whole):
    transfer, ensemble = values(whole, "transfer", "Attacks"), values(whole, "ensemble", "Attacks")
    plain = values(whole, "rivals", "Attacks")["stealth"]
    assert transfer["stealth on the victim"]["Target distortion"] == pytest.approx(plain["Target distortion"], rel=1e-2)
    assert transfer["stealth on CoMA"] == ensemble["stealth on CoMA"] != ensemble["ensemble on CoMA"]
    assert ensemble["ensemble on the victim"]["Targeted"] == 1
    assert values(whole, "transfer", "Clean test shapes")["another MLP"]["Keeps the label"] == 1
    assert values(whole, "low-pass", "Attacks")["stealth, filter at inference"]["Targeted"] == 1
    assert values(whole, "stability", "Targeted success")["stealth"]["Pass 1"] == plain["Targeted"]
    assert values(whole, "unseen", "Attacks")["stealth, unseen target"]["Target error"] > 2 * plain["Target error"]
    terms = values(whole, "ablations", "Regularisers")
    assert len(terms) == 7
    assert terms["edge"]["Target error"] < terms["as published"]["Target error"]


def test_the_page_of_the_papers_tables_can_be_filled_in_from_reports(whole):
    page = paper_tables.PAGE.read_text(encoding="utf-8")
    filled = paper_tables.filled_in(page, [whole["json"]] * 3)
    assert all(f"<!-- table {name} -->" in page for name in paper_tables.TABLES)
    assert "| Clean target | 100 / 100 | 100 / 100 | 100 / 100 | 99.8 / 100 | 100 / 100 |" in filled
    assert len(filled.splitlines()) == len(page.splitlines())
    assert filled != page


def test_a_given_model_takes_the_place_of_its_stand_in(audit, whole, small, tmp_path):
    given = str(small.options["victim"])
    summary = audit(tmp_path, transfer_to=given)
    assert list(values(summary, "transfer", "Clean test shapes")) == ["the victim", "CoMA", given]
    rows = values(summary, "transfer", "Attacks")
    assert rows[f"stealth on {given}"] == rows["stealth on the victim"]


def test_a_report_keeps_all_that_the_frozen_one_of_its_format_has(whole):
    def paths(value):
        if not isinstance(value, dict):
            return {()}
        # The plots' captions are prose, and no part of the format.
        return {(key, *rest) for key, item in value.items() if key != "plots" for rest in paths(item)}

    frozen = json.loads((Path(__file__).parents[1] / "frozen" / "audit-1.json").read_text(encoding="utf-8"))
    assert whole["json"]["format"] == frozen["format"]
    assert paths(frozen) <= paths(whole["json"])
    assert whole["targeted"] == pytest.approx(frozen["targeted"])


def test_a_stopped_audit_resumes_and_ends_with_the_same_result(audit, tmp_path, monkeypatch):
    def stop(stage, fraction):
        if stage == "Attacking: stealth" and fraction >= 8 / 12 + 0.01:
            raise KeyboardInterrupt

    monkeypatch.setattr(bench, "TASK_PAIRS", 4)
    monkeypatch.setenv("SAGA_CACHE", str(tmp_path / "first"))
    with pytest.raises(KeyboardInterrupt):
        audit(tmp_path / "out", Caller(stop), training_steps=10)
    assert not (tmp_path / "out").exists()
    resumed = audit(tmp_path / "out", training_steps=10)
    monkeypatch.setenv("SAGA_CACHE", str(tmp_path / "second"))
    fresh = audit(tmp_path / "fresh", training_steps=10)
    assert (resumed["attacks_resumed"], fresh["attacks_resumed"]) == (8, 0)
    assert resumed["json"] == fresh["json"]


def test_changed_code_and_changed_shapes_are_noticed(audit, small, tmp_path):
    def run(result):
        victim = own_victim(small, tmp_path / "own.py", result)
        summary = audit(
            tmp_path / "out", victim=victim, dataset=tmp_path / "set.npz", overwrite=True, sources_per_class=1
        )
        return summary["attacks_run"] > 0, summary["attacks_resumed"] > 0

    np.savez(tmp_path / "set.npz", **small.arrays)
    assert [run("output"), run("output"), run("output + 0.001")] == [(True, False), (False, True), (True, False)]
    vertices = small.arrays["vertices"].copy()
    vertices[112, 50] += 0.001
    np.savez(tmp_path / "set.npz", **small.arrays | {"vertices": vertices})
    assert run("output + 0.001") == (True, False)


def test_a_change_of_imported_code_that_spares_the_probes_is_noticed(audit, small, tmp_path):
    victim = own_victim(small, tmp_path / "own.py", "output.clamp_max(__import__('own_limits').TOP)")
    resumed = []
    for top in (100, 100, 1000):
        (tmp_path / "own_limits.py").write_text(f"TOP = {top}")
        resumed.append(audit(tmp_path / "out", victim=victim, overwrite=True, sources_per_class=1)["attacks_resumed"])
    assert resumed[0] == resumed[2] == 0 < resumed[1]


def test_the_engines_digest_follows_its_code_but_not_its_line_ends(tmp_path, monkeypatch):
    monkeypatch.setattr(code_digest, "ENGINE", tmp_path)
    digests = []
    for text in (b"A = 1\n", b"A = 1\r\n", b"A = 2\n"):
        (tmp_path / "module.py").write_bytes(text)
        digests.append(code_digest.engine_digest.__wrapped__())
    assert digests[0] == digests[1] != digests[2]


def test_a_task_of_other_code_has_another_key_and_is_refused(monkeypatch):
    task = tasks.Task(tasks.Subject("victim", None), PRESETS["stealth"], Pairs(*np.zeros((3, 1))), "cpu")
    key = task.key
    monkeypatch.setattr(tasks, "engine_digest", lambda: "older")
    assert task.key != key
    with pytest.raises(InputError, match="other code"):
        runners._work(task, "older")


def test_the_papers_attack_exposes_a_victim_on_which_stealth_falls_short(audit, tmp_path, monkeypatch):
    monkeypatch.setitem(PRESETS, "stealth", replace(PRESETS["stealth"], strength=0.05))
    monkeypatch.setitem(
        PRESETS, "paper-faces", replace(PRESETS["paper-faces"], area_weight=0, laplacian_weight=0, edge_weight=0.01)
    )
    summary = audit(tmp_path, max_success=0.2)
    assert (summary["targeted"]["value"], summary["passed"]) == (0, False)


def test_pairs_without_a_result_are_counted_and_fail_the_threshold(audit, small, tmp_path, monkeypatch):
    real, cursed = tasks.attack_pairs, small.arrays["vertices"][32]

    def fragile(settings, victim, pairs, *rest):
        if (pairs.sources == cursed).all((1, 2)).any():
            raise torch.linalg.LinAlgError
        return real(settings, victim, pairs, *rest)

    monkeypatch.setattr(tasks, "attack_pairs", fragile)
    monkeypatch.setenv("SAGA_CACHE", str(tmp_path))
    summary = audit(tmp_path / "out", sources_per_class=1, max_success=0.9, study="residual,spectrum,latent,evolution")
    assert [pair["source"] for pair in read_pairs(tmp_path / "out") if pair["failed"] == "1"] == ["32", "32"]
    assert (summary["failed_count"], summary["targeted"]["value"], summary["passed"]) == (2, 4 / 6, False)
    assert values(summary, "attacks", "Cost, as means")["stealth"]["Source distortion"] is None


def test_a_victim_that_is_not_finite_for_one_class_is_still_audited(audit, small, tmp_path):
    # On the hill of the class that is the first pair's target.
    heights = small.arrays["vertices"][:120, 27, 2].reshape(3, 40)
    result = f"torch.where(shapes[:, 27:28, 2:] > {(heights[1].min() + heights[::2].max()) / 2}, torch.nan, output)"
    summary = audit(tmp_path / "out", victim=own_victim(small, tmp_path / "own.py", result), sources_per_class=1)
    assert read_pairs(tmp_path / "out")[0]["target_class"] == small.names[1]
    assert 0 < summary["failed_count"] < summary["pair_count"] == len(read_pairs(tmp_path / "out"))


def test_a_detector_that_knows_the_classes_is_reported_beside_the_papers(whole):
    tables = whole["json"]["sections"]["judges"]["tables"]
    new, known = (
        tables[f"The detector, on {case}"]["stealth"]["Accuracy"] for case in ("a new class", "known classes")
    )
    assert known["value"] > new["high"]
    assert "tested on known classes" in " ".join(whole["sentences"])


def test_the_threshold_sets_the_exit_code_and_the_report_is_never_overwritten_unasked(saga, whole, small, tmp_path):
    options = [part for name, value in small.options.items() for part in (f"--{name.replace('_', '-')}", value)][1:]
    failed = saga("audit", *options, "--out", tmp_path, "--max-success", 0.5)
    assert (failed.returncode, failed.stderr) == (1, "")
    assert "Threshold not met" in failed.stdout
    refused = saga("audit", *options, "--out", tmp_path)
    assert (refused.returncode, "--overwrite" in refused.stderr) == (2, True)
    met = saga("audit", *options, "--out", tmp_path, "--max-success", 1, "--overwrite", "--json")
    assert (met.returncode, json.loads(met.stdout)["passed"]) == (0, True)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"study": "transfer, magic"}, "--study magic: choose from"),
        ({"victim": "primitives"}, "602"),
        ({"transfer_to": "primitives"}, "602"),
    ],
)
def test_bad_input_is_refused_before_any_work(audit, tmp_path, changes, message):
    with pytest.raises(InputError, match=message):
        audit(tmp_path / "out", **changes)
    assert not list(tmp_path.iterdir())


def test_the_least_data_set_will_do_and_no_tensor_lands_on_the_default_device(audit, small, tmp_path):
    chosen = [0, 1, 2, 32, 40, 41, 42, 72]
    np.savez(
        tmp_path / "set.npz", **{name: one if name == "faces" else one[chosen] for name, one in small.arrays.items()}
    )
    studies = "residual,unseen,stability,spectrum,latent,low-pass"
    with torch.device("meta"):
        summary = audit(tmp_path / "out", dataset=tmp_path / "set.npz", device="cpu", study=studies, training_steps=20)
    assert (summary["pair_count"], summary["failed_count"]) == (2, 0)


def test_every_study_keeps_to_the_gpu(audit, pretend_gpu, tmp_path):
    summary = audit(tmp_path / "out", study="all", sources_per_class=1, training_steps=3, device="cuda")
    assert summary["failed_count"] == 0 and pretend_gpu.waits > 0
