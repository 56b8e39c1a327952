"""Users' words as LaTeX text, which needs no package."""

import unicodedata

_GREEK = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau "
    "upsilon phi chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega"
)


def _letter(name: str) -> str:
    case = "CAPITAL" if name[0].isupper() else "SMALL"
    return unicodedata.lookup(f"GREEK {case} LETTER {name.upper().replace('LAMBDA', 'LAMDA')}")


_ESCAPES = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    | {_letter(name): f"$\\{name}$" for name in _GREEK.split()}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "±": r"$\pm$",
        "\N{MINUS SIGN}": "$-$",
        # After the end of a row, these would be read as its options.
        "[": "{[}",
        "*": "{*}",
    }
)


def escaped(text: str) -> str:
    return text.translate(_ESCAPES)
