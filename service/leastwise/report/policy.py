"""The report's stylesheet, and a content security policy that allows nothing else."""

from base64 import b64encode
from hashlib import sha256
from pathlib import Path

TEMPLATES = Path(__file__).with_name("templates")
STYLESHEET = (TEMPLATES / "report.css").read_text("utf-8")
STYLESHEET_HASH = f"'sha256-{b64encode(sha256(STYLESHEET.encode()).digest()).decode()}'"
REPORT_POLICY = (
    f"default-src 'none'; style-src {STYLESHEET_HASH}; base-uri 'none'; form-action 'none'"
)
