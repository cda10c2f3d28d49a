"""Our renderer beside Mitsuba's `direct` at 4 samples a pixel: forward and backward to the vertices, at 224 px.

Only ours differentiates silhouettes. Mitsuba needs LLVM 16 or newer; name the library in DRJIT_LIBLLVM_PATH.
"""

import argparse
import statistics
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import drjit
import igl
import mitsuba
import numpy as np
import torch

from saga_engine.files.meshes import read_mesh
from saga_engine.meshadv.studio import CLAY, Viewpoint, framed, studio
from saga_engine.meshadv.subject import subdivided
from saga_engine.render.camera import Camera, Lens, upright
from saga_engine.render.path_tracer import describe
from saga_engine.render.renderer import render
from saga_engine.render.scene import Body, Paint, Scene, Smoothing

FACE_COUNTS, SIZE = (6_000, 70_000), 224


def body_of(path: Path, count: int) -> Body:
    mesh = read_mesh(path)
    while len(mesh.faces) < count:
        mesh = subdivided(mesh)
    points, faces = igl.decimate(mesh.vertices.astype(np.float64), mesh.faces.astype(np.int32), count)[:2]
    vertices = torch.tensor(points @ np.transpose(upright("y")), dtype=torch.float32)
    corners = torch.tensor(faces.T.copy(), dtype=torch.int64)
    return Body(vertices, corners, Paint(torch.tensor([CLAY])), Smoothing.of(vertices, corners, corners))


def ours(scene: Scene, camera: Camera) -> Callable[[], object]:
    def step() -> torch.Tensor:
        vertices = scene.subject.vertices.clone().requires_grad_()
        image = render(scene.with_subject(replace(scene.subject, vertices=vertices)), camera)
        return torch.autograd.grad(image.square().mean(), vertices)[0]

    return step


def theirs(scene: Scene, camera: Camera) -> Callable[[], object]:
    body, properties = scene.subject, mitsuba.Properties()
    properties["bsdf"] = mitsuba.load_dict({"type": "diffuse", "reflectance": {"type": "rgb", "value": list(CLAY)}})
    mesh = mitsuba.Mesh("body", len(body.vertices), body.corners.shape[1], properties, True)
    values, positions = mitsuba.traverse(mesh), body.vertices.numpy().ravel()
    values["vertex_positions"], values["faces"] = positions, body.corners.T.numpy().astype(np.uint32).ravel()
    values.update()
    loaded = mitsuba.load_dict(describe(mitsuba, scene, camera, {"type": "direct"}) | {"body": mesh})
    values = mitsuba.traverse(loaded)
    key = next(name for name, _ in values if name.endswith("vertex_positions"))

    def step() -> object:
        vertices = mitsuba.Float(positions)
        drjit.enable_grad(vertices)
        values[key] = vertices
        values.update()
        drjit.backward(drjit.mean(drjit.square(mitsuba.render(loaded, values, spp=4)), axis=None))
        return np.array(drjit.grad(vertices))

    return step


def milliseconds(step: Callable[[], object], repeats: int) -> float:
    """The median, after two runs in which Mitsuba compiles its kernels."""
    times = []
    for _ in range(repeats + 2):
        start = time.perf_counter()
        gradient = step()
        times.append(1000 * (time.perf_counter() - start))
        assert np.asarray(gradient).any()
    return statistics.median(times[2:])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mesh", type=Path, help="a Y-up manifold mesh, which is brought to each number of faces")
    parser.add_argument("--repeats", type=int, default=15)
    given = parser.parse_args()
    mitsuba.set_variant("llvm_ad_rgb")
    drjit.set_thread_count(torch.get_num_threads())
    print(f"{torch.get_num_threads()} threads\n\n| faces | ours, ms | Mitsuba, ms | ratio |\n|---|---|---|---|")
    for count in FACE_COUNTS:
        body, viewpoint = body_of(given.mesh, count), Viewpoint(35, 18)
        scene, camera = studio(body, viewpoint), framed(body, viewpoint, Lens(SIZE, SIZE))
        own, other = (milliseconds(renderer(scene, camera), given.repeats) for renderer in (ours, theirs))
        print(f"| {body.corners.shape[1]} | {own:.1f} | {other:.1f} | {own / other:.2f} |", flush=True)


if __name__ == "__main__":
    main()
