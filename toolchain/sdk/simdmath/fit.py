#!/usr/bin/env python3
"""Prints include/simdmath/generic/coefficients.h. Needs mpmath."""

import textwrap
from collections.abc import Callable

from mpmath import asin, atan, cbrt, cos, cosh, erf, erfc, exp, log, loggamma, lu_solve, matrix, mp, mpf, pi, sin, sinh, sqrt

mp.prec = 400
NODES = 96

Function = Callable[[mpf], mpf]


def rounded(value: mpf, bits: int) -> mpf:
    with mp.workprec(bits):
        return +value


def fit(target: Function, scale: Function, low: mpf, high: mpf, bits: int, tolerance: mpf) -> list[mpf]:
    """The shortest polynomial p for which |p - target| * scale stays under the tolerance."""
    nodes = [(low + high + (high - low) * cos(pi * (i + 0.5) / NODES)) / 2 for i in range(NODES)]
    points = [(x, target(x), scale(x)) for x in nodes]
    gram = [sum(w * w * x**k for x, _, w in points) for k in range(64)]
    moments = [sum(w * w * y * x**k for x, y, w in points) for k in range(32)]

    def solve(fixed: list[mpf], terms: int) -> list[mpf]:
        free = range(len(fixed), terms)
        right = [moments[i] - sum(c * gram[i + j] for j, c in enumerate(fixed)) for i in free]
        return list(lu_solve(matrix([[gram[i + j] for j in free] for i in free]), right))

    for terms in range(2, 32):
        exact = solve([], terms)
        if max(abs((mp.polyval(exact[::-1], x) - y) * w) for x, y, w in points) < tolerance:
            fixed: list[mpf] = []
            while len(fixed) < terms:
                fixed.append(rounded(solve(fixed, terms)[0], bits))
            return fixed
    raise ValueError("no polynomial is close enough")


def of_root(function: Function) -> Function:
    return lambda z: function(sqrt(z))


def stirling(a: mpf) -> mpf:
    return loggamma(a) - (a - 0.5) * log(a) + a - log(2 * pi) / 2


def scaled_erfc(t: mpf) -> mpf:
    a = 3 * (1 + t) / (1 - t)
    return erfc(a) * exp(a * a) * (a + 0.5)


def polynomials(bits: int) -> list[tuple[str, str, Function, Function, float, float, float]]:
    """Name, what it approximates, that as a function, its weight in the result, interval, and tolerance in units of 2^-bits."""
    last = 10.5 if bits == 24 else 27.5
    return [
        ("exp", "(exp(r) - 1 - r) / r^2", lambda r: (exp(r) - 1 - r) / r**2, abs, -0.35, 0.35, 0.3),
        ("sinh", "(sinh(r) - r) / r^3, in r^2", of_root(lambda r: (sinh(r) - r) / r**3), abs, 0, 0.1225, 0.3),
        ("cosh", "(cosh(r) - 1) / r^2, in r^2", of_root(lambda r: (cosh(r) - 1) / r**2), abs, 0, 0.1225, 0.3),
        ("log", "(log(1 + f) - f) / f^2", lambda f: (log(1 + f) - f) / f**2, abs, -0.294, 0.415, 0.3),
        (
            "log_ratio",
            "(log((1 + s) / (1 - s)) - 2s - 2s^3/3) / s^5, in s^2",
            of_root(lambda s: (log((1 + s) / (1 - s)) - 2 * s - 2 * s**3 / 3) / s**5),
            lambda z: z * z / 2,
            0,
            0.0295,
            0.0004,
        ),
        ("sin", "(sin(r) - r) / r^3, in r^2", of_root(lambda r: (sin(r) - r) / r**3), abs, 0, 0.63, 0.3),
        ("cos", "(cos(r) - 1) / r^2, in r^2", of_root(lambda r: (cos(r) - 1) / r**2), abs, 0, 0.63, 0.2),
        ("sin_pi", "(sin(pi f) / pi - f) / f^3, in f^2", of_root(lambda f: (sin(pi * f) / pi - f) / f**3), abs, 0, 0.25, 0.2),
        ("asin", "(asin(s) - s) / s^3, in s^2", of_root(lambda s: (asin(s) - s) / s**3), abs, 0, 0.25, 0.2),
        ("atan", "(atan(t) - t) / t^3, in t^2", of_root(lambda t: (atan(t) - t) / t**3), abs, 0, 1, 0.3),
        ("rcbrt", "1 / cbrt(m)", lambda m: 1 / cbrt(m), cbrt, 1, 2, 2 ** (bits - 16)),
        ("erf", "erf(x) / x - 1, in x^2", of_root(lambda x: erf(x) / x - 1), lambda z: 1, 0, 1, 0.3),
        (
            "erfc",
            "erfc(a) exp(a^2) (a + 1/2), in (a - 3) / (a + 3)",
            scaled_erfc,
            lambda t: 2,
            -0.72,
            (last - 3) / (last + 3),
            0.5,
        ),
        ("lgamma", "lgamma(2 + t) / t", lambda t: loggamma(2 + t) / t, lambda t: 4, -0.5, 0.5, 0.5),
        (
            "stirling",
            "a (lgamma(a) - (a - 1/2) log(a) + a - log(2 pi) / 2), in 1 / a^2",
            of_root(lambda u: stirling(1 / u) / u),
            sqrt,
            0,
            0.16,
            0.05,
        ),
    ]


def constants(bits: int) -> list[tuple[str, mpf, list[int]]]:
    """Name, value, and the bits in each of its parts. A short part can be multiplied by an exponent exactly."""
    short = 16 if bits == 24 else 42
    return [
        ("LN2", log(2), [bits, bits]),
        ("LN2_SHORT", log(2), [short, bits]),
        ("LOG10_2_SHORT", log(2, 10), [short, bits]),
        ("LOG2_E", 1 / log(2), [bits, bits]),
        ("LOG10_E", 1 / log(10), [bits, bits]),
        ("HALF_PI", pi / 2, [bits, bits, bits]),
        ("TWO_OVER_PI", 2 / pi, [bits]),
        ("TWO_THIRDS", mpf(2) / 3, [bits, bits]),
        ("STIRLING", (log(2 * pi) - 1) / 2, [bits, bits]),
    ]


def wrapped(text: str) -> str:
    return textwrap.fill(text, 120, subsequent_indent="    ", break_on_hyphens=False)


print("""/* Constants and polynomials for each precision. Made by fit.py, in cell-spe's toolchain/sdk/simdmath.

   Each polynomial is a least-squares fit at 96 Chebyshev nodes, weighted by its share of the result. Its coefficients,
   lowest first, were rounded one at a time, and the rest fitted again. A constant is the sum of its numbered parts.
   Every literal is exact in its precision, because the SPU's compiler would truncate it otherwise. */
""")
for bits, directive in (24, "#if !SM_DOUBLE"), (53, "#else"):
    print(directive)
    for name, value, parts in constants(bits):
        for index, width in enumerate(parts):
            part = rounded(value, width)
            value -= part
            print(f"SM_CONSTANT({name}_{index}, {float(part)!r})")
    for name, meaning, target, scale, low, high, tolerance in polynomials(bits):
        terms = fit(target, scale, mpf(low), mpf(high), bits, tolerance * mpf(2) ** -bits)
        print(f"/* {meaning}, from {low:.4g} to {high:.4g} */")
        print(wrapped(f"SM_POLYNOMIAL({name}, {', '.join(repr(float(term)) for term in terms)})"))
print("#endif\n\n/* The bits of 2 / pi, 32 at a time, after 96 zeros. */")
with mp.workprec(1400):
    words = [f"0x{int(2 / pi * mpf(2) ** (32 * i)) % 2**32:08x}" for i in range(-2, 39)]
print(wrapped("#define SM_TWO_OVER_PI_WORDS " + ", ".join(words)).replace("\n", " \\\n"))
