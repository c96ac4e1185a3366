PYTHON ?= python3
PORT ?= 8000
NAMES ?= names.txt
BIN := .venv/bin
EVERYTHING := book,live,pdf,test,benchmark
# The workers already fill the cores, so threads for linear algebra would only compete.
export OPENBLAS_NUM_THREADS := 1
IN_WORKERS := --numprocesses auto --maxprocesses 4 --dist loadgroup --no-loadscope-reorder

ifneq ($(shell $(PYTHON) -c 'import sys; print(sys.version_info >= (3, 15))'),True)
$(error The book needs Python 3.15 or later. Install it, and if it is not $(PYTHON), name it: make PYTHON=python3.15)
endif

.PHONY: book test test-further lint pdf live answers benchmark pins clean

book: .venv/book.ready
	$(BIN)/jupyter-book build .

test: .venv/test.ready
	$(BIN)/pytest $(IN_WORKERS) -m 'not further'

# Firefox and more data sets. Then the package and the notebooks, on Colab's versions.
test-further: .venv/test.ready .venv-colab/ready
	$(BIN)/pytest $(IN_WORKERS) -m further
	PYTHONPATH=src .venv-colab/bin/python -m pytest $(IN_WORKERS) tests/package
	NOTEBOOK_PYTHON=$(CURDIR)/.venv-colab/bin/python \
		$(BIN)/pytest --numprocesses 2 tests/book/test_notebook_execution.py

lint: .venv/test.ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

pdf: book .venv/pdf.ready
	$(BIN)/python book/_ext/print_pdf.py _build/html

live: .venv/live.ready
	$(BIN)/python book/_ext/preview.py $(PORT)

answers: .venv/book.ready
	PYTHONPATH=src $(BIN)/python -m ecolabs "$(NAMES)" answers.csv

benchmark: .venv/benchmark.ready
	PYTHONPATH=tests:book/_ext $(BIN)/python -m benchmarks $(PARTS)

# Pin the newest versions that pyproject.toml allows. Run the tests before committing them.
pins:
	$(PYTHON) -m venv --clear .venv-pins
	.venv-pins/bin/pip install --quiet --only-final :all: --only-binary :all: -e '.[$(EVERYTHING)]'
	{ echo '# The versions that were tested. `make pins` writes this file.'; \
	  .venv-pins/bin/pip freeze --exclude-editable; } > constraints.txt
	rm -rf .venv-pins

clean:
	rm -rf _build

# Each command installs only the extras that it needs.
.venv/book.ready: EXTRAS := book
.venv/live.ready: EXTRAS := book,live
.venv/pdf.ready: EXTRAS := book,pdf
.venv/test.ready: EXTRAS := book,live,pdf,test
.venv/benchmark.ready: EXTRAS := book,pdf,benchmark
.venv/%.ready: constraints.txt pyproject.toml
	$(BIN)/python -c 'import sys; sys.exit(sys.version_info < (3, 15))' 2>/dev/null \
		|| $(PYTHON) -m venv --clear .venv
	$(BIN)/pip install --quiet -c constraints.txt -e '.[$(EXTRAS)]'
	touch $@

.venv-colab/ready: tests/colab/requirements.txt tests/colab/fetch_python.py | .venv/test.ready
	rm -rf .venv-colab
	$(BIN)/python tests/colab/fetch_python.py .venv-colab
	.venv-colab/bin/python -m pip install --quiet -r tests/colab/requirements.txt
	touch $@
