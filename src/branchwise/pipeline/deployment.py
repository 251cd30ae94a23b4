"""The lines that solve with a policy at the options that it was learned at."""

import shlex

from branchwise.scip.solve_options import SolveOptions, format_gap
from branchwise.storage.filesystem import PathLike


def format_deploy_lines(policy_path: PathLike, options: SolveOptions) -> list[str]:
    """Return a shell command and a Python call, each with the user's text quoted."""
    parameters, keywords = dict(options.parameters), dict[str, object]()
    if parameters.pop("limits/gap", None):
        keywords["gap"] = format_gap(options.gap)
    if parameters.pop("limits/time", None):
        keywords["time_limit"] = f"{options.parameters['limits/time']:.12g}s"
    if options.threads > 1:
        keywords["threads"] = options.threads
    command = ["branchwise", "solve", "MODEL", "--policy", str(policy_path)]
    for name, value in keywords.items():
        command += [f"--{name.replace('_', '-')}", str(value)]
    for name, value in parameters.items():
        command += ["--param", f"{name}={value}"]
    keywords |= {"params": parameters} if parameters else {}
    arguments = "".join(f", {name}={value!r}" for name, value in keywords.items())
    return [shlex.join(command), f"branchwise.solve(model, {str(policy_path)!r}{arguments})"]
