"""glmmTMB through rpy2. R runs in a child process, so that a broken or crashing R costs nothing but its own answer."""

import json
import os
import shutil
import subprocess
import sys
from importlib.util import find_spec
from typing import Any

from aaii.resources import shipped

REMEDY = (
    'Install R with glmmTMB and a matching rpy2. On Debian: apt-get install r-base-core r-cran-glmmtmb, then '
    'RPY2_CFFI_MODE=ABI pip install rpy2==3.5.17. With conda: conda install -c conda-forge r-glmmtmb rpy2.'
)  # fmt: skip
_LONGEST_S = 1_800
_MARK = "aaii-answer:"


class RError(RuntimeError):
    """R could not be used. The message gives the cause and the remedy."""


def r_is_installed() -> bool:
    return find_spec("rpy2") is not None and bool(shutil.which("R") or os.environ.get("R_HOME"))


def fit_in_r(requests: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """What ``fit_model`` gives for each request's ``data``, ``family``, ``fixed`` and ``random``, or its ``error``."""
    if not r_is_installed():
        raise RError(f"R or rpy2 is not installed. {REMEDY}")
    try:
        done = subprocess.run(
            [sys.executable, "-P", "-m", __name__], input=json.dumps(requests), capture_output=True, encoding="utf-8",
            errors="replace", timeout=_LONGEST_S, check=False,
        )  # fmt: skip
    except subprocess.TimeoutExpired as error:
        raise RError(f"R did not finish in {_LONGEST_S // 60} minutes.") from error
    if done.returncode or _MARK not in done.stdout:
        cause = (done.stderr.strip().splitlines() or [f"exit status {done.returncode}"])[-1]
        raise RError(f"R could not be used ({cause[:300]}). {REMEDY}")
    return json.loads(done.stdout.split(_MARK)[-1].splitlines()[0])


def _serve() -> None:
    from rpy2 import robjects
    from rpy2.rinterface_lib.embedded import RRuntimeError

    robjects.r('invisible(suppressWarnings(loadNamespace("glmmTMB")))')
    robjects.r["source"](str(shipped("r") / "mixed_models.R"), encoding="UTF-8")
    answers: list[dict[str, Any]] = []
    for request in json.load(sys.stdin):
        data = robjects.DataFrame({name: robjects.FloatVector(values) for name, values in request["data"].items()})
        try:
            fit = robjects.r["fit_model"](
                data, request["family"], *(robjects.StrVector(request[part]) for part in ("fixed", "random"))
            )
            answers.append(
                {name: [item if isinstance(item, str) else float(item) for item in part] for name, part in fit.items()}
            )
        except RRuntimeError as error:
            answers.append({"error": str(error).strip()})
    print(f"\n{_MARK}{json.dumps(answers)}")


if __name__ == "__main__":
    _serve()
