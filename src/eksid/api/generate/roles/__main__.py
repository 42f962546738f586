"""`python -m eksid.api.generate.roles docs/presets.md` brings that page's reference up to date."""

import sys
from pathlib import Path

from eksid.api.generate.roles.reference import refreshed

page = Path(sys.argv[1])
page.write_text(refreshed(page.read_text(encoding="utf-8")), encoding="utf-8")
