"""`python -m eksid.api.generate.roles docs/presets.md` brings that page's reference up to date."""

import sys
from pathlib import Path

from eksid.api.generate.roles.reference import refreshed
from eksid.api.writing import write_file

page = Path(sys.argv[1])
write_file(page, refreshed(page.read_text(encoding="utf-8")).encode(), replace=True)
