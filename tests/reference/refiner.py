"""The refiner's descent in a box of width 1: BFGS in factored form, on finite differences."""

import math

import numpy as np
from numpy.linalg import norm

MARGIN = 0.05


def fold(u, lower, upper):
    """Reflect u into the box and its margins, then bend the margins onto the walls."""
    start, end = lower - MARGIN, upper + MARGIN
    period = 2 * (end - start)
    reflected = start + abs((u - start + period / 2) % period - period / 2)
    u = np.where((start <= u) & (u <= end), u, reflected)
    bent = [lower + (u - start) ** 2 / (4 * MARGIN), upper - (end - u) ** 2 / (4 * MARGIN)]
    return np.select([u < lower + MARGIN, u > upper - MARGIN], bent, u)


def unfold(x, lower, upper):
    low = lower - MARGIN + np.sqrt(4 * MARGIN * (x - lower))
    high = upper + MARGIN - np.sqrt(4 * MARGIN * (upper - x))
    return np.select([x < lower + MARGIN, x > upper - MARGIN], [low, high], x)


def line_search(along, value, factor=1, length=0, batches=5):
    """The best length and its value, from batches of four. The length is 0 if none gains."""
    for _ in range(batches):
        lengths = factor * np.array([1, 0.3, 3, 0.1])
        values = [along(alpha) for alpha in lengths]
        if min(values) < value:
            length, value = lengths[np.argmin(values)], min(values)
        if length and (length != max(lengths) or factor < 1):
            break
        factor *= 100 if length else 0.01
    return length, value


def interpolation(along, value, expected):
    """The model's own step, and the least of a parabola if that gains too little or too much."""
    whole = along(1)
    ratio = (value - whole) / expected
    if 0.4 <= ratio < 1.4:
        return 1, whole
    other = max(1 / max(2 - ratio, 1 / 5), 0.1)
    least, length = min((value, 0), (whole, 1), (along(other), other))
    if length in (0, 5):
        return line_search(along, least, other * (10 if length else 0.1), length, batches=3)
    return length, least


def descend(search, x, iterations):
    """M M' is the inverse Hessian. Gradients g and steps s are along the columns of M."""
    unit = 2.0 ** -math.floor(math.log2(abs(search.fun(x))))
    u, value = unfold(x, search.lower, search.upper), unit * search.fun(x)
    dim = search.dim
    M, h, s, old, has_failed = np.eye(dim), 1e-6, None, None, False
    failures = 0

    def f(u):
        return unit * search.evaluate(fold(u, search.lower, search.upper))

    for iteration in range(iterations):
        central = has_failed or (iteration >= 12 and iteration % 4 == 1)
        if central:
            ahead, behind = np.array([(f(u + h * m), f(u - h * m)) for m in M.T]).T
            g, curvature = (ahead - behind) / (2 * h), ahead + behind - 2 * value
            if has_failed:
                f(u + 1e-3 * h * M[:, 0])  # It gauges noise, of which there is none here.
        else:
            short = max(1e-3 * h, math.sqrt(1e-15 * abs(value)))
            g, curvature = np.array([f(u + short * m) - value for m in M.T]) / short, np.zeros(dim)
            if iteration == 0:
                f(u + 2 * short * M[:, 0])

        if iteration == 0:
            k = 1 / math.sqrt(norm(g))
            h /= k
        else:
            k, curved = np.ones(dim), curvature > 1e-13 * abs(value)
            k[curved] = np.clip(h / np.sqrt(curvature[curved]), 1, 1.5)
        M, g = M * k, g * k

        if s is not None:
            s, y = s / k, g - old * k
            if s @ y > 0:
                w = s / math.sqrt((s @ y) * (s @ s)) - y / (s @ y)
                M, g = M + np.outer(M @ s, w), g + w * (s @ g)

        line = -M @ g

        def along(alpha, u=u, line=line):
            return f(u + alpha * line)

        if iteration and not has_failed:
            length, value = interpolation(along, value, g @ g / 2)
        else:
            length, value = line_search(along, value)
        if length:
            u, s, old, failures = u + length * line, -length * g, g, 0
            h = max(0.01 * norm(s), math.sqrt(1e-15 * abs(value)))
        else:
            s, has_failed = None, True
            if central:
                h, failures = h / 10, failures + 1
            if failures == 3:
                return
