"""`conjugate check`."""

from __future__ import annotations

import json
import sys
from argparse import Namespace
from contextlib import nullcontext, redirect_stdout
from pathlib import Path
from typing import Any

from conjugate.cli.common import (
    METHOD_HELP,
    REPORT_HELP,
    SEED_HELP,
    UsageError,
    exit_code,
    family_named,
    reading_input,
    require_seed,
)
from conjugate.families import FAMILIES, Family
from conjugate.validation.claim_kinds import CLAIMS

_DEFAULT = ("BetaBernoulli", "DirichletMultinomial", "NormalNormal", "NormalInverseWishart")
_REFERENCE = "FILE.py:NAME"


def add_parser(subparsers: Any) -> None:
    parser = subparsers.add_parser(
        "check",
        help="check the closed forms, or your own derivation, against PyMC",
        description="Check the closed forms, or your own derivation, against PyMC. "
        f"{_REFERENCE} stands for the object called NAME in that Python file, which is run.",
        epilog="Example: conjugate check notes.py:model --conditionals notes.py:steps",
    )
    add = parser.add_argument
    add(
        "subjects",
        nargs="*",
        metavar="SUBJECT",
        help=f"check this family, or the PyMC model, function that builds one, or family of your "
        f"own at {_REFERENCE} (default: {', '.join(_DEFAULT)})",
    )
    add("--all", action="store_true", help="check every family")
    add(
        "--inputs",
        metavar=_REFERENCE,
        help="call the function that builds the model with this dict of values or domains",
    )
    for keyword, kind in CLAIMS.items():
        add(f"--{keyword}", metavar=_REFERENCE, help=f"check your {kind.about}")
    add(
        "--collapsed",
        default="",
        metavar="A,B",
        help="name the unknowns that your steps integrate out",
    )
    add("--factors", metavar=_REFERENCE, help="give the form of factors that have no update")
    add("--method", choices=["both", "density", "mcmc"], default="both", help=METHOD_HELP)
    add("--seed", type=int, default=0, help=SEED_HELP)
    add("--json", action="store_true", help="print the results as JSON")
    add("--report", type=Path, metavar="DIR", help=REPORT_HELP)
    parser.set_defaults(run=run)


def run(arguments: Namespace) -> int:
    keys = ("inputs", *CLAIMS, "factors")
    references = {key: text for key in keys if (text := getattr(arguments, key))}
    if arguments.all and arguments.subjects:
        raise UsageError("give either the names of families or --all, but not both")
    if references and len(arguments.subjects) != 1:
        raise UsageError(f"--{next(iter(references))} needs exactly one family or model")
    require_seed(arguments.seed)
    named = (s if ":" in s else family_named(s) for s in arguments.subjects or _DEFAULT)
    subjects = FAMILIES if arguments.all else list(named)

    from conjugate.reporting import report
    from conjugate.validation.loading import Loader

    # What users' code prints must not mix with the results.
    with reading_input(), redirect_stdout(sys.stderr):
        load = Loader()
        options = {keyword: load(reference) for keyword, reference in references.items()}
        if arguments.collapsed:
            options["collapsed"] = [name.strip() for name in arguments.collapsed.split(",")]
        loaded = [load(s) if isinstance(s, str) else s for s in subjects]
        if arguments.report:
            arguments.report.mkdir(parents=True, exist_ok=True)
    results = []
    for given, subject in zip(subjects, loaded, strict=True):
        users = references or isinstance(given, str)
        with reading_input() if users else nullcontext(), redirect_stdout(sys.stderr):
            results.append(_check(subject, options, method=arguments.method, seed=arguments.seed))
        if not arguments.json:
            print(results[-1], end="\n\n", flush=True)
    if arguments.json:
        checks = [result.to_dict() for result in results]
        print(json.dumps({"checks": checks, "versions": report.library_versions()}, indent=2))
    else:
        print(report.tally(results))
    if arguments.report:
        try:
            page = report.write_report(results, arguments.report)
        except OSError as error:
            raise UsageError(f"cannot write the report: {error}") from None
        print(f"Wrote {page}", file=sys.stderr)
    return exit_code(result.verdict for result in results)


def _check(subject: Any, options: dict[str, Any], **settings: Any) -> Any:
    from conjugate.validation.checking import check

    if options or not (isinstance(subject, type) and issubclass(subject, Family)):
        return check(subject, **options, **settings)
    case = subject.example()
    return check(case.prior, *case.data, **case.covariates, **settings)
