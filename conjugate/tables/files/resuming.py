"""The command's saved fits: which may be resumed, and where one may be written."""

from __future__ import annotations

import os

from conjugate.tables.files.request import Request
from conjugate.tables.posteriors import Posteriors
from conjugate.tables.saving import load


def load_fit(path: str | os.PathLike[str], request: Request) -> Posteriors:
    """A saved fit, which nothing in the request contradicts."""
    saved = load(path)
    if not isinstance(saved, Posteriors):
        raise ValueError(f"{path} holds a {type(saved).__name__} alone, not a fit with its columns")
    request.require_agreement(saved.state.layout)
    return saved


def require_free(path: str, read: str | None, resumed: str | None, *, overwrite: bool) -> None:
    """Raise unless a fit can be saved there without the loss of data or of another fit."""
    if not os.path.isdir(os.path.dirname(path) or "."):
        raise ValueError(f"--save {path}: there is no such folder")
    if not os.path.exists(path) or (resumed and os.path.samefile(path, resumed)):
        return
    if read and os.path.exists(read) and os.path.samefile(path, read):
        raise ValueError(f"--save {path} is the input file: choose another name")
    try:
        load(path)
    except ValueError:
        raise ValueError(
            f"--save {path} exists, and is no saved fit: choose another name"
        ) from None
    if not overwrite:
        raise ValueError(
            f"--save {path} would lose the fit that is saved there: add to it with "
            f"--resume {path}, or replace it with --overwrite"
        )
