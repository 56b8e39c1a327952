"""Which runs can be set against each other, where the solvers did not all make the same ones.

A function is a `function` in one dimension, and its problems are its instances. A run that was
never made says nothing of its solver, so it is not a failure: solvers meet on what they share.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from essaim.study.run import Run, counted

Function = tuple[str, int]


def function_of(run: Run) -> Function:
    return run.function or run.problem, run.dim


class Pairing:
    """`shared` are the runs on instances that all the solvers of their function ran, and
    `common` those of them on functions that every solver ran. `labels` names each function.
    """

    def __init__(self, runs: Sequence[Run], solvers: Sequence[str]) -> None:
        ran: dict[Function, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
        for run in runs:
            ran[function_of(run)][run.problem].add(run.solver)
        self.instances = {function: list(problems) for function, problems in ran.items()}
        self.labels = {
            (name, dim): problems[0] if len(problems) == 1 else f"{name}-{dim}d" if dim else name
            for (name, dim), problems in self.instances.items()
        }
        unknown = {run.problem for run in runs if run.optimum is None}
        self._left_out: set[str] = set()
        self._lacking: dict[Function, list[str]] = {}
        pooled: set[str] = set()
        for function, problems in ran.items():
            present = set().union(*problems.values())
            unshared = {problem for problem, names in problems.items() if names != present}
            if len(unshared) == len(problems) and not unshared & unknown:
                pooled |= unshared
            else:
                self._left_out |= unshared
            if len(present) < len(solvers):
                self._lacking[function] = [name for name in solvers if name not in present]
        self.shared = self.common = runs
        if self._left_out or pooled:
            self.shared = self.common = [
                self._as_repetition(run, place) if run.problem in pooled else run
                for place, run in enumerate(runs)
                if run.problem not in self._left_out
            ]
        if self._lacking:
            self.common = [run for run in self.shared if function_of(run) not in self._lacking]

    def problems_of(self, names: Sequence[str]) -> list[str]:
        """The names, with that of a function replaced by those of its instances."""
        rows = {label: self.instances[function] for function, label in self.labels.items()}
        return [problem for name in names for problem in rows.get(name, [name])]

    def left_out_instances(self) -> list[str]:
        if not self._left_out:
            return []
        count = counted(len(self._left_out), "instance")
        return [f"Solvers are compared on the instances that all ran, which leaves out {count}."]

    def left_out_functions(self) -> list[str]:
        if not self._lacking:
            return []
        function, solvers = next(iter(self._lacking.items()))
        return [
            f"The ranking and profiles leave out {counted(len(self._lacking), 'problem')} that "
            f"some solver did not run, such as {self.labels[function]}, which {solvers[0]} lacks."
        ]

    def _as_repetition(self, run: Run, seed: int) -> Run:
        """With no instance in common, gaps to the optimum are still repetitions of a function."""
        optimum = run.optimum or 0.0
        return replace(
            run,
            problem=self.labels[function_of(run)],
            seed=seed,
            f0=run.f0 - optimum,
            history_fun=run.history_fun - optimum,
            optimum=0.0,
            target=None if run.target is None else run.target - optimum,
        )
