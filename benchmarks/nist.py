"""Correct digits on NIST's linear regression sets, beside the peers'. Writes docs/accuracy.md."""

import json
import re
import shutil
import subprocess
import warnings
from importlib.metadata import version
from pathlib import Path

import numpy as np

from tests.in_process import fit, slopes

ROOT = Path(__file__).parents[1]
SETS = ROOT / "tests/data/nist"
CERTIFIED = json.loads((SETS / "certified.json").read_text())


def load(name):
    table = np.loadtxt(SETS / f"{name}.csv", delimiter=",", skiprows=1)
    return table[:, 1:], table[:, 0].copy()


def correct_digits(got, certified):
    """NIST's log relative error of the worst value; absolute where the certified value is 0."""
    wanted = np.array(certified, float)
    errors = np.abs(np.array(got, float) - wanted) / np.where(wanted == 0, 1, np.abs(wanted))
    return float(np.clip(-np.log10(max(np.nan_to_num(errors, nan=1).max(), 1e-15)), 0, 15)) + 0.0


def raw_powers(X, degree):
    return X if degree == 1 else X ** np.arange(1, degree + 1)


def leastwise(X, y, degree, intercept):
    model = fit(X, y, degree=degree, fit_intercept=intercept)
    rows = [model.inference.intercept, *model.inference.coefficients.values()][not intercept :]
    return [model.intercept, *slopes(model)][not intercept :], [row.std_error for row in rows]


def scikit_learn(X, y, degree, intercept):
    from sklearn.linear_model import LinearRegression

    model = LinearRegression(fit_intercept=intercept).fit(raw_powers(X, degree), y)
    return [model.intercept_, *model.coef_][not intercept :], None


def statsmodels(X, y, degree, intercept):
    import statsmodels.api as sm

    design = raw_powers(X, degree)
    result = sm.OLS(y, sm.add_constant(design) if intercept else design).fit(method="qr")
    return result.params, result.bse


def r_lm(X, y, degree, intercept):
    script = (
        f"d <- read.table(file('stdin')); m <- lm(V1 ~ . + {int(intercept)}, d);"
        "cat(sprintf('%.17g', c(coef(m), sqrt(diag(vcov(m))))))"
    )
    rows = "\n".join(" ".join(map(float.hex, row)) for row in np.c_[y, raw_powers(X, degree)])
    printed = subprocess.run(
        ["Rscript", "-e", script], input=rows, capture_output=True, text=True, check=True
    )
    return np.split(np.array(printed.stdout.replace("NA", "nan").split(), float), 2)


def cell(solver, name):
    wanted = CERTIFIED[name]
    estimates, errors = solver(*load(name), wanted["degree"], wanted["intercept"])
    if np.isnan(estimates).any():
        return "drops a term"
    digits = f"{correct_digits(estimates, wanted['coefficients']):.1f}"
    return digits + (
        "" if errors is None else f" ({correct_digits(errors, wanted['std_errors']):.1f})"
    )


def main():
    warnings.simplefilter("ignore")  # the peers warn of the ill conditioning
    solvers = {
        "Leastwise": leastwise,
        f"scikit-learn {version('scikit-learn')}": scikit_learn,
        f"statsmodels {version('statsmodels')}, QR": statsmodels,
    }
    if shutil.which("Rscript"):
        number = subprocess.check_output(["Rscript", "-e", "cat(format(getRversion()))"], text=True)
        solvers[f"R {number} `lm`"] = r_lm
    rows = [["Set", *solvers], ["---"] * (len(solvers) + 1)]
    rows += [[name, *(cell(solver, name) for solver in solvers.values())] for name in CERTIFIED]
    table = "\n".join(f"| {' | '.join(row)} |" for row in rows)
    print(table)
    page = ROOT / "docs/accuracy.md"
    page.write_text(re.sub(r"(?m)^\| Set \|.*\n(\|.*\n)*", table + "\n", page.read_text()))


if __name__ == "__main__":
    main()
