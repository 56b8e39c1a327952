"""What the names of a table's columns and rows say about them."""

import re

_SPELLINGS = {
    "problem": "problem problems problemname prob name function func fid funcid functionid",
    "instance": "instance iid instanceid",
    "n": "n dim dims dimension dimensions nvar nvars variables",
    "seed": "seed run runid rep repetition trial",
    "f0": "f0 fx0",
    "reference": "reference optimum fopt fstar f* fl bestknown bks fx* fref globalminimum",
    "solver": "solver solvername algorithm algorithmname algo alg method optimiser optimizer",
    "settings": "settings setting config configuration variant",
}
_ROLES = {word: role for role, words in _SPELLINGS.items() for word in words.split()}

# These names are a solver's or a result's as often as not, so the column's cells decide.
MAY_BE_DIMENSION = re.compile(r"d|(problem)?size|n?dim(s|ension.*)?|(n|no\.?|num|number)(of)?var.*")
MAY_BE_OPTIMUM = re.compile(
    r"(f|global|true|known|theoretical)?(min|minimum|opt|optimum|optimal)(f|fx|x|val|value)?"
    r"|.*bestknown.*|knownbest.*"
)
SAYS_FAILURE = re.compile(r".*(fail|timeout|timedout|crash|infeasible|invalid|unsolved|not).*")
SAYS_SUCCESS = re.compile(r".*(found|success|succeeded|solved|converged|feasible|valid|optimal)|ok")
SAYS_STATUS = re.compile(r".*(status|flag|outcome)|(exit|ret|return)(code)?|termination.*|state")
VIOLATION = re.compile(r"maxcv|(max|total|sum|mean)?(con.*)?viol(ations?)?|infeasibility")
NEGLIGIBLE_VIOLATION = 1e-6

VALUES = ("value", "fun", "fval", "f", "best", "cost")
"""In a long table with several columns of numbers, the first of these that it has is read."""
OBJECTIVE = re.compile(r"f|fx|fun|fval|fmin|best|bestf|fbest|obj.*|fitness|error|gap")
COST = re.compile(r".*time.*|cpu.*|sec(ond)?s?|n[fg]ev.*|.*evals?|evaluations|fes|n?iter.*|nit")
COST_SUFFIX = re.compile(r"(?<=.)(cpu|run)?(times?|nfev|evals)\[?s?]?$")
GAIN = re.compile(r"(test|val|mean)?(accuracy|acc|auc|reward|profit|hypervolume|successrate)")
"""Results of which more is usually better."""
COUNTER = re.compile(r"|#|id|index|no\.?|level0|unnamed:[\d.]+")
"""A column that only numbers the rows, such as the index that pandas writes."""
_STATISTIC = (
    r"(arithmetic|geometric|geo|overall|grand)?(mean|average|avg|median|sum|totals?)\.?"
    r"|std\.?(dev\.?)?|sd|stdev|standarddeviation|variance|best|worst"
    r"|(mean|average|avg\.?|friedman|final|overall|total|sumof)?rank(s|ing)?"
)
STATISTIC = re.compile(_STATISTIC)
SUMMARY_ROW = re.compile(
    rf"(#|no\.?|number)?(of)?({_STATISTIC}|min|max|count|wins?|losses|ties|score|solved"
    r"|successrate|p-?value"
    r"|[-+=~\u2212\u2248wtl](/[-+=~\u2212\u2248wtl]){1,2}|wins?/.*):?"
)
NO_SOLVER = re.compile(
    rf"{_STATISTIC}|.+(std|stdev)|m|ncon|nnz|date|year|remarks?|notes?|comments?|group|type|class"
    r"|category|range|bounds|lb|ub|budget|maxfes|maxevals"
    r"|(cpu|run|wall|elapsed|total)?time\[?(m?s|sec|seconds)?]?|seconds|nfev|evaluations|iterations"
)
"""In a wide table, a column that says something else of a problem or of the results."""


def plain(name: str) -> str:
    """A name without its letter case, spaces, underscores and brackets."""
    return re.sub(r"[\s_()]", "", name.lower())


def role_of(name: str) -> str | None:
    """What a column so named says of a run, such as "problem" or "f0"; None for results."""
    return _ROLES.get(plain(name).replace("-", ""))


def violation_message(name: object) -> str:
    return (
        f"the column {name!r} shows runs that broke their constraints, and they must not win; "
        "add a column feasible that says which runs count, or leave this one out"
    )


def holds_words(name: str) -> bool:
    """Whether the column's cells must be kept as they were typed, even if they are numbers."""
    is_status = any(
        says.fullmatch(plain(name)) for says in (SAYS_SUCCESS, SAYS_FAILURE, SAYS_STATUS)
    )
    is_label = role_of(name) not in (None, "n", "f0", "reference")
    return is_status or is_label or COUNTER.fullmatch(plain(name)) is not None
