# `sam build` runs this from the repository's root. The top-level `make build` installs its tools.

UV := .tools/uv/bin/uv
PYTHON := .tools/bin/python3.13
TARGET = $(ARTIFACTS_DIR)/python

.PHONY: build-CoreLayer
build-CoreLayer:
	@test -x $(UV) -a -x $(PYTHON) || { echo "Run 'make build' once first." >&2; exit 1; }
	$(UV) export --quiet --frozen --only-group layer --output-file "$(ARTIFACTS_DIR)/requirements.txt"
	$(UV) pip install --quiet --python $(PYTHON) --python-platform x86_64-manylinux_2_34 \
		--only-binary :all: --require-hashes --link-mode copy \
		--requirements "$(ARTIFACTS_DIR)/requirements.txt" --target "$(TARGET)"
	cp -R layers/core/eksid_core "$(TARGET)/eksid_core"
	rm "$(ARTIFACTS_DIR)/requirements.txt"
	cd "$(TARGET)" && rm -rf bin .lock
	find "$(TARGET)" -name __pycache__ -prune -exec rm -rf {} +
# A RECORD holds the hashes of the scripts in bin/, which name the path of this checkout.
	rm "$(TARGET)"/*.dist-info/RECORD
# SAM's zip resets every file's date, which would void bytecode that is checked against it.
# One process with a fixed seed writes the same bytes every time.
	PYTHONHASHSEED=0 $(PYTHON) -m compileall -q --invalidation-mode unchecked-hash -d /opt/python "$(TARGET)"
