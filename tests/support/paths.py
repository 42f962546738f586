from pathlib import Path

ROOT = Path(__file__).parents[2]
PACKAGES = (ROOT / "layers/core/eksid_core", ROOT / "src/eksid")
