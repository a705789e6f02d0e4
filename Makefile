# make demo, test, lint, conformance, bench, overhead, install, bundle, kaldi, header, format.
# Targets install the system packages that they need, and put all other tools in TOOLS.

PREFIX ?= /usr/local
LIBDIR ?= $(PREFIX)/lib
TOOLS ?= $(CURDIR)/build/tools
# conda and mamba take the same arguments.
CONDA ?= micromamba

VERSION := $(shell sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)
SONAME := librowcl.so.1
NEED := scripts/need-packages
PYTHON := $(TOOLS)/venv/bin/python
KALDI := $(TOOLS)/kaldi
C_SOURCES = $(filter-out include/rowcl.h tests/consumers/frozen/%, \
  $(shell git ls-files '*.c' '*.cc' '*.h' '*.hpp' '*.cl'))

WARNINGS := -Wall -Wextra -pedantic -Werror
WITH_ROWCL := -O2 -Iinclude build/lib/$(SONAME) -Wl,-rpath,$(CURDIR)/build/lib
WITH_KALDI := -O2 -std=c++17 -DHAVE_OPENBLAS -DOPENFST_VER=10804 -DKALDI_DOUBLEPRECISION=0 \
  -isystem $(KALDI)/include/kaldi -isystem $(KALDI)/include -L$(KALDI)/lib -Wl,-rpath,$(KALDI)/lib \
  $(patsubst %,-lkaldi-%,nnet3 cudamatrix matrix util base) -lcblas -pthread

export PYTHONPATH := $(CURDIR)/python
export TOOLS

.PHONY: library tools device demo test lint-rust lint format header conformance bench overhead kaldi install bundle

library:
	cargo build --release --locked
	install -D target/release/librowcl.so build/lib/$(SONAME)
	ln -sf ../../target/release/librowcl.so python/rowcl/librowcl.so

tools: $(patsubst %,$(TOOLS)/%/ready,venv go pocl7 intel)

device:
	@$(NEED) clinfo
	@clinfo --list | grep -q Device || \
	  { echo "There is no OpenCL device, so rowcl will use PoCL on the CPU."; $(NEED) pocl-opencl-icd; }

demo: device library
	$(CC) -std=c11 $(WARNINGS) examples/demo.c $(WITH_ROWCL) -lm -o build/demo
	build/demo

test: device library $(TOOLS)/venv/ready $(TOOLS)/go/ready
	@$(NEED) ocl-icd-opencl-dev libclblast-dev pkg-config cmake g++
	cargo test --locked
	$(PYTHON) -m pytest --numprocesses=auto --maxprocesses=4

lint-rust:
	cargo fmt --check
	cargo clippy --all-targets --locked -- -D warnings
	cargo test --locked --test header

lint: lint-rust $(TOOLS)/venv/ready $(TOOLS)/go/ready
	@$(NEED) clang-format-15 shellcheck
	clang-format-15 --dry-run -Werror $(C_SOURCES)
	test -z "$$($(TOOLS)/go/bin/gofmt -l examples/go)"
	shellcheck .ci/run $(NEED) packaging/check
	$(PYTHON) -m ruff format --check
	$(PYTHON) -m ruff check
	$(PYTHON) -m mypy

format: $(TOOLS)/venv/ready
	@$(NEED) clang-format-15
	cargo fmt
	clang-format-15 -i $(C_SOURCES)
	$(PYTHON) -m ruff format

header:
	ROWCL_WRITE_HEADER=1 cargo test --test header

conformance: bundle $(TOOLS)/venv/ready $(TOOLS)/pocl7/ready $(TOOLS)/intel/ready
	@$(NEED) pocl-opencl-icd oclgrind clang-15 libclc-15 intel-opencl-icd
	cargo test --locked --lib -- --ignored
	$(PYTHON) conformance/check.py $(ARGS)

# NumPy would otherwise load the system's C++ library first, which is too old for this Kaldi.
bench: device library $(TOOLS)/venv/ready $(KALDI)/ready
	$(CXX) -shared -fPIC bench/kaldi_peer.cc $(WITH_KALDI) -o build/lib/libkaldi_peer.so
	KALDI_PEER=build/lib/libkaldi_peer.so LD_PRELOAD=$(KALDI)/lib/libstdc++.so.6 \
	  $(PYTHON) bench/run.py $(ARGS)

overhead: device library
	@$(NEED) ocl-icd-opencl-dev
	$(CC) -std=c11 $(WARNINGS) bench/overhead.c $(WITH_ROWCL) -lOpenCL -o build/overhead
	build/overhead

kaldi: device library $(KALDI)/ready
	$(CXX) examples/kaldi/compare.cc $(WITH_ROWCL) $(WITH_KALDI) -o build/kaldi-compare
	build/kaldi-compare examples/kaldi/nets/*.config

# One object that shows only rowcl's symbols, so that it links beside any other Rust library.
build/lib/librowcl.a: target/release/librowcl.a
	mkdir -p $(@D)
	$(LD) -r --force-group-allocation -o build/lib/rowcl.o $< \
	  $$(nm -Dj --defined-only target/release/librowcl.so | sed 's/^/-u/')
	objcopy --wildcard --keep-global-symbol='rowcl_*' --remove-section='.llvm*' --strip-debug build/lib/rowcl.o
	$(AR) rcs $@ build/lib/rowcl.o

# Builds only if it must, since `sudo make install` seldom finds Cargo.
target/release/librowcl.a: Cargo.toml Cargo.lock $(shell find src kernels-cl -type f)
	cargo build --release --locked

FILL := sed 's|@VERSION@|$(VERSION)|; s|@PREFIX@|$(PREFIX)|; s|@LIBDIR@|$(LIBDIR)|'
install: build/lib/librowcl.a
	install -Dm644 -t $(DESTDIR)$(PREFIX)/include include/*
	install -Dm644 -t $(DESTDIR)$(LIBDIR) $<
	install target/release/librowcl.so $(DESTDIR)$(LIBDIR)/$(SONAME).$(VERSION)
	ln -sf $(SONAME).$(VERSION) $(DESTDIR)$(LIBDIR)/$(SONAME)
	ln -sf $(SONAME) $(DESTDIR)$(LIBDIR)/librowcl.so
	install -d $(DESTDIR)$(LIBDIR)/pkgconfig $(DESTDIR)$(LIBDIR)/cmake/rowcl
	$(FILL) packaging/rowcl.pc > $(DESTDIR)$(LIBDIR)/pkgconfig/rowcl.pc
	$(FILL) packaging/rowcl-config.cmake > $(DESTDIR)$(LIBDIR)/cmake/rowcl/rowcl-config.cmake
	$(FILL) packaging/rowcl-config-version.cmake > $(DESTDIR)$(LIBDIR)/cmake/rowcl/rowcl-config-version.cmake

bundle: library
	@$(NEED) ocl-icd-opencl-dev
	cargo test --locked --test c_suite -- --ignored
	rm -rf build/bundle
	install -D -t build/bundle packaging/check LICENSE build/ctest/suite build/ctest/*.txt build/lib/$(SONAME)
	install -Dm644 -t build/bundle/rowcl python/rowcl/*.py python/rowcl/librowcl.so
	install -Dm644 -t build/bundle/bench bench/*.py bench/*.gz
	install -Dm644 -t build/bundle/loader "$$($(CC) -print-file-name=libOpenCL.so.1)"
	cp /usr/share/doc/ocl-icd-libopencl1/copyright build/bundle/loader
	du -sh build/bundle

$(TOOLS)/venv/ready: scripts/requirements.txt
	@python3 -c 'import ensurepip' || $(NEED) python3-venv
	python3 -m venv $(@D)
	$(PYTHON) -m pip install --quiet --no-compile -r $<
	touch $@

conda_go := go-nocgo
conda_pocl7 := 'pocl-cpu=7'
conda_intel := intel-opencl-rt
conda_kaldi := 'kaldi=*=cpu*'
$(TOOLS)/%/ready:
	@command -v $(CONDA) >/dev/null || \
	  { echo "Install micromamba, or set CONDA=conda: $* comes from conda-forge."; false; }
	$(if $(filter kaldi,$*),@$(NEED) g++ libopenblas-dev liblapacke-dev)
	$(CONDA) create --quiet --yes --prefix $(@D) --channel conda-forge $(conda_$*)
	touch $@
