"""Easy valleys with one hard feature each, to try a local refiner. The optimum is always 0."""

from collections.abc import Callable

import numpy as np

from suites.task import Floats, Task, box, stream

Objective = Callable[[Floats], Floats]


def tasks(instance: int, dim: int) -> list[Task]:
    rng = stream("edges", instance, dim)
    solution = rng.uniform(-3, 3, dim)
    rotation = np.linalg.qr(rng.standard_normal((dim, dim))).Q
    axes = rotation * np.logspace(0, 2, dim)
    oblique = np.linalg.qr(rng.standard_normal((dim, 3))).Q
    upright = np.eye(dim)[:, :3]

    def stretched(points: Floats) -> Floats:
        return (points - solution) @ axes

    def ellipsoid(points: Floats) -> Floats:
        return (stretched(points) ** 2).sum(axis=1)

    def leaning(depth: Objective, outside: float) -> Objective:
        """The ellipsoid, tilted to press on walls: a point is inside if every depth is >= 0."""

        def fun(points: Floats) -> Floats:
            depths = depth(points)
            inside = depths.min(axis=1) >= 0
            return np.where(inside, ellipsoid(points) + 30 * depths.sum(axis=1), outside)

        return fun

    def planes(normals: Floats) -> Objective:
        return lambda points: (points - solution) @ normals

    def ball(points: Floats) -> Floats:
        return 8 - np.linalg.norm(points - solution - 8 * oblique[:, 0], axis=1, keepdims=True)

    def ridge(points: Floats) -> Floats:
        z = (points - solution) @ rotation
        return z[:, 0] ** 2 + 30 * np.linalg.norm(z[:, 1:], axis=1)

    def task(name: str, group: str, fun: Objective, noise: float = 0, faces: int = 0) -> Task:
        bounds = box(-5, 5, dim)
        bounds[:faces, 0] = solution[:faces]
        return Task(name, group, bounds, fun, optimum=0, noise=noise)

    walls = {
        "upright wall": planes(upright[:, :1]),
        "oblique wall": planes(oblique[:, :1]),
        "oblique corner": planes(oblique),
        "round wall": ball,
    }
    return [
        *(
            task(f"{name}, {group}", group, leaning(depth, outside))
            for group, outside in {"1e10": 1e10, "NaN": np.nan}.items()
            for name, depth in walls.items()
        ),
        task("1-norm", "kinks", lambda points: abs(stretched(points)).sum(axis=1)),
        task("max-norm", "kinks", lambda points: abs(stretched(points)).max(axis=1)),
        task("sharp ridge", "kinks", ridge),
        task("noise 1e-6", "noise", ellipsoid, noise=1e-6),
        task("noise 1e-2", "noise", ellipsoid, noise=1e-2),
        task("single precision", "noise", lambda x: ellipsoid(x.astype(np.float32))),
        task("on a face", "box", leaning(planes(upright[:, :1]), np.nan), faces=1),
        task("on three faces", "box", leaning(planes(upright), np.nan), faces=3),
        task("flat at a corner", "box", ellipsoid, faces=dim),
    ]
