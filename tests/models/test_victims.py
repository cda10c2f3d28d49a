import os
import textwrap

import numpy as np
import pytest
import torch

import saga_engine
from saga_engine import InputError, jobs
from saga_engine.jobs.inputs import load_victim
from saga_engine.jobs.requests import AttackRequest
from saga_engine.models.pointnet import PointNet

CPU = torch.device("cpu")
TEMPLATE = """
import torch
from saga_engine.models.mlp import MlpAutoencoder

class Mine(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.net, self.drop = MlpAutoencoder(torch.load({weights!r})), torch.nn.Dropout(0.5)

    def forward(self, x):
        {body}

def load():
    return Mine(){suffix}
"""


@pytest.fixture
def factory(blob_files, tmp_path):
    def write(body, suffix=""):
        path = tmp_path / "my modèle.py"
        path.write_text(TEMPLATE.format(weights=str(blob_files / "AE_1999.h5"), body=body, suffix=suffix), "utf-8")
        return f"{path}:load"

    return write


@pytest.fixture
def pair(blob_files):
    return blob_files / "source.obj", blob_files / "target.obj"


def test_the_authors_layout_means_what_their_network_does(blob_files, blobs):
    state, shapes = torch.load(blob_files / "AE_1999.h5"), torch.from_numpy(blobs.mesh.poses[:3])
    values = shapes.flatten(1)
    for layer in ("E_lins.0", "E_lins.1", "E_lins.2", "D_lins.0"):
        values = (values @ state[f"{layer}.weight"].T + state[f"{layer}.bias"]).tanh()
    expected = (values @ state["D_last.weight"].T + state["D_last.bias"]).view(shapes.shape)
    torch.testing.assert_close(load_victim(blob_files / "AE_1999.h5", CPU).model(shapes), expected)


def test_an_old_style_or_nested_checkpoint_loads_too(blob_files, tmp_path):
    state = torch.load(blob_files / "AE_1999.h5")
    torch.save(state, tmp_path / "old.h5", _use_new_zipfile_serialization=False)
    torch.save({"epoch": 3, "state_dict": {f"module.{k}": v.double() for k, v in state.items()}}, tmp_path / "a.pt")
    for name in ("old.h5", "a.pt"):
        torch.testing.assert_close(load_victim(tmp_path / name, CPU).model.outward.bias, state["D_last.bias"])


def test_pickled_code_is_never_run(tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    torch.save({"E_lins.0.weight": MakesAFolder()}, tmp_path / "victim.pt")
    (tmp_path / "code.py").write_text(f"import os; os.mkdir({str(tmp_path / 'ran')!r})")
    for name, words in (("victim.pt", "pickled code"), ("code.py", "name the function")):
        with pytest.raises(InputError, match=words):
            load_victim(tmp_path / name, CPU)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("body", "suffix"),
    [
        ("return self.net(x), self.net.encode(x)", ""),
        ("return {'code': self.net.encode(x), 'loss': x.sum(), 'out': self.net(x).flatten(1)}", ""),
        ("x -= 3; return self.net(x + 3)", ""),
        ("return self.net(x)", ".double()"),
        ("return self.net(x.view(16, -1, 3)).view(16, 432, 3)", ""),
        ("return self.net(self.drop(x))", ".train()"),
    ],
    ids=["tuple", "dict", "in place", "float64", "fixed batch", "left in training mode"],
)
def test_modules_as_people_write_them(factory, blob_files, pair, body, suffix):
    known = saga_engine.attack(*pair, victim=blob_files / "AE_1999.h5").measures
    found = saga_engine.attack(*pair, victim=factory(body, suffix)).measures
    assert found["reached"]
    for name in ("source_distortion", "target_error"):
        assert found[name] == pytest.approx(known[name], rel=0.25)


@pytest.mark.parametrize(("batch", "dtype"), [(None, torch.float32), (1, torch.float32), (4, torch.float64)])
def test_exported_programs(blob_files, pair, tmp_path, batch, dtype):
    model = saga_engine.models.mlp.MlpAutoencoder(torch.load(blob_files / "AE_1999.h5")).to(dtype)
    dynamic = None if batch else ({0: torch.export.Dim("batch")},)
    program = torch.export.export(model, (torch.zeros(batch or 2, 432, 3, dtype=dtype),), dynamic_shapes=dynamic)
    torch.export.save(program, tmp_path / "victim.pt2")
    known = saga_engine.attack(*pair, victim=blob_files / "AE_1999.h5").measures
    found = saga_engine.attack(*pair, victim=tmp_path / "victim.pt2").measures
    with pytest.raises(InputError, match="must end in"):
        load_victim((tmp_path / "victim.pt2").rename(tmp_path / "AE_1999.h5"), CPU)
    assert found["reached"] and found["source_distortion"] == pytest.approx(known["source_distortion"], rel=0.25)


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("return self.net(x).detach()", "gradients are missing"),
        ("return torch.from_numpy(self.net(x.detach()).cpu().numpy()).to(x)", "gradients are missing"),
        ("return self.net((x * 1000).round() / 1000)", "gradients are zero"),
        ("return self.net(x + 1e-3 * torch.randn_like(x))", "output is random"),
        ("return self.net(x).detach() + (x - x.detach()) * torch.randn_like(x)", "gradients are random"),
        ("return self.net(x).detach() + (x - x.detach()).flip(1)", "random or wrong"),
        ("return self.net(x) / 0", "not finite"),
        ("return self.net(x)[:, :5]", "nothing of the input's shape"),
        ("return self.net(x[:, :5])", "fails on a mesh of 432 vertices"),
        ("return (", "SyntaxError"),
    ],
)
def test_a_broken_victim_is_reported_and_never_called_robust(factory, pair, body, words):
    with pytest.raises(InputError, match=words) as caught:
        saga_engine.attack(*pair, victim=factory(body))
    assert "my modèle.py" in str(caught.value)


def test_a_factory_may_import_its_neighbours_and_names_the_line_that_failed(tmp_path):
    (tmp_path / "saga_test_neighbour.py").write_text("WIDTH = 7")
    code = "from saga_test_neighbour import WIDTH\ndef load():\n    raise KeyError(WIDTH)\n"
    (tmp_path / "net.py").write_text(textwrap.dedent(code))
    with pytest.raises(InputError, match=r"KeyError: 7 \(line 3\)"):
        load_victim(f"{tmp_path / 'net.py'}:load", CPU)


def test_a_callers_module_is_left_as_it_was(blob_files, pair):
    module = saga_engine.models.mlp.MlpAutoencoder(torch.load(blob_files / "AE_1999.h5")).requires_grad_().train()
    assert saga_engine.attack(*pair, victim=module).measures["reached"]
    assert module.training and all(weight.requires_grad and weight.grad is None for weight in module.parameters())


def test_the_authors_classifier_loads_and_labels_the_result(blob_files, blobs, pair, tmp_path):
    torch.manual_seed(0)
    classifier = PointNet(12).eval()
    state = classifier.state_dict()
    expected = {
        "enc.transformers.0.conv_layers.1.0.weight": (64, 64, 1),
        "enc.transformers.0.conv_layers.1.1.running_var": (64,),
        "enc.transformers.0.fc_layers.0.0.weight": (32, 64),
        "enc.transformers.0.fc_layers.1.weight": (9, 32),
        "enc.conv_layers.3.0.weight": (512, 256, 1),
        "enc.fc_layers.2.0.weight": (128, 256),
        "enc.fc_layers.3.weight": (128, 128),
        "cla.0.weight": (64, 128),
        "cla.2.weight": (12, 64),
    }
    assert {name: tuple(state[name].shape) for name in expected} == expected
    torch.save(state, tmp_path / "CLS_999.h5")
    files = {"source": pair[0], "target": pair[1], "classifier": tmp_path / "CLS_999.h5", "out": tmp_path / "out"}
    summary = jobs.run(AttackRequest(**files, victim=str(blob_files / "AE_1999.h5"), picture=False))
    reconstruction = torch.from_numpy(np.load(tmp_path / "out" / "result.npz")["reconstruction"])
    assert summary["pairs"][0]["reconstruction_label"] == classifier(reconstruction).argmax()
    with pytest.raises(InputError, match="--classifier"):
        load_victim(tmp_path / "CLS_999.h5", CPU)


@pytest.mark.parametrize("name", ["victim.safetensors", "AE_1999.h5"])
def test_a_damaged_victim_loads_or_gives_one_message(blob_files, tmp_path, name):
    whole, rng = (blob_files / name).read_bytes(), np.random.default_rng(0)
    refused = 0
    for trial in range(24):
        place = int(rng.integers(2500 if trial % 2 else len(whole)))
        path = tmp_path / f"{trial}-{name}"
        path.write_bytes(whole[:place] + (b"" if trial % 3 == 0 else rng.bytes(2) + whole[place + 2 :]))
        try:
            assert load_victim(path, CPU).model.vertex_count == 432
        except InputError as error:
            refused += 1
            assert path.name in str(error)
    assert refused >= 8
