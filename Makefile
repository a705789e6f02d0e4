# make demo, test, integration, lint, conformance, bench, overhead, install, dist, bundle, kaldi, arm, header, format.
# Targets install the system packages that they need, and put all other tools in TOOLS.

PREFIX ?= /usr/local
LIBDIR ?= $(PREFIX)/lib
TOOLS ?= $(CURDIR)/build/tools
# conda and mamba take the same arguments.
CONDA ?= micromamba

VERSION := $(shell sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)
# Cargo's name for the library, and the one that programs look for.
SYSTEM := $(shell uname -s)
SHARED := $(if $(filter Darwin,$(SYSTEM)),librowcl.dylib,librowcl.so)
SONAME := $(SHARED:.so=.so.1)
# Cargo leaves out link-time optimisation if it also builds the rlib.
BUILD_LIBRARY := cargo rustc --release --locked --lib --crate-type cdylib,staticlib
NEED := scripts/need-packages
PYTHON := $(TOOLS)/venv/bin/python
WITH_TORCH := $(TOOLS)/torch/bin/python
PYTEST := -m pytest --numprocesses=auto --maxprocesses=4
KALDI := $(TOOLS)/kaldi
C_SOURCES = $(filter-out include/rowcl.h tests/consumers/frozen/%, \
  $(shell git ls-files '*.c' '*.cc' '*.h' '*.hpp' '*.cl'))

WARNINGS := -Wall -Wextra -pedantic -Werror
WITH_ROWCL := -O2 -Iinclude build/lib/$(SONAME) -Wl,-rpath,$(CURDIR)/build/lib
WITH_KALDI = -O2 -std=c++17 -DHAVE_OPENBLAS -DOPENFST_VER=10804 -DKALDI_DOUBLEPRECISION=0 \
  -isystem $(KALDI)/include/kaldi -isystem $(KALDI)/include -L$(KALDI)/lib -Wl,-rpath,$(KALDI)/lib \
  $(patsubst %,-lkaldi-%,nnet3 cudamatrix matrix util base) -lcblas -pthread

export PYTHONPATH := $(CURDIR)/python
export TOOLS
# The extension takes Python's symbols from the interpreter that loads it.
export PYO3_BUILD_EXTENSION_MODULE := 1

.PHONY: clang library extension package tools device demo test integration lint-rust lint format header conformance bench overhead kaldi kaldi-cuda torch-scatter arm install dist bundle

clang:
	@clang -dumpversion 2>/dev/null | grep -qE '^(1[5-9]|[2-9][0-9])' || $(NEED) clang-15

library: clang
	$(BUILD_LIBRARY)
	mkdir -p build/lib
	install target/release/$(SHARED) build/lib/$(SONAME)

# It has a folder of its own, since it and the library would each outdate the other's core.
extension: clang
	cargo build --release --locked --package rowcl-python --target-dir target/python
	install target/python/release/$(SHARED:librowcl%=lib_rowcl%) python/rowcl/_rowcl.abi3.so

# Makes python/ importable where it is.
package: library extension

tools: $(patsubst %,$(TOOLS)/%/ready,venv torch go pocl7 nvidia $(if $(filter --quick,$(ARGS)),,intel mesa cross oldest))

# Runs PTX in place of NVIDIA's driver, for the tests.
STAND_IN := build/stand-in/libcuda.so.1
CUDA_HEADERS := -isystem $(TOOLS)/nvidia/nvidia/cuda_runtime/include
build/stand-in/%.o: ctest/stand_in/%.cc $(wildcard ctest/stand_in/*.h) | $(TOOLS)/nvidia/ready
	@$(NEED) g++
	mkdir -p $(@D)
	$(CXX) -std=gnu++17 -O2 -ftree-vectorize -march=native -ffp-contract=off -fno-math-errno -fno-strict-aliasing \
	  -fPIC -Wall -Wextra -Werror $(CUDA_HEADERS) -c $< -o $@
$(STAND_IN): $(patsubst %,build/stand-in/%.o,driver machine memory modules parser steps streams)
	$(CXX) -shared -Wl,-soname,$(@F) $^ -o $@

# An OpenCL device, for the gpu profile.
device:
	@$(NEED) pocl-opencl-icd

demo: library
	$(CC) -std=c11 $(WARNINGS) examples/demo.c $(WITH_ROWCL) -lm -o build/demo
	build/demo

test: device package $(STAND_IN) $(TOOLS)/venv/ready
	@$(NEED) ocl-icd-opencl-dev libclblast-dev pkg-config cmake g++
	cargo test --locked --features ndarray
	$(PYTHON) $(PYTEST)

integration: device package $(STAND_IN) $(TOOLS)/torch/ready $(TOOLS)/go/ready $(TOOLS)/venv/ready
	@$(NEED) pkg-config cmake g++
	$(WITH_TORCH) $(PYTEST) tests/integration

lint-rust: clang
	cargo fmt --all --check
	rustfmt --edition 2024 --check examples/rust/src/main.rs
	cargo clippy --workspace --all-targets --locked --features ndarray -- -D warnings
	RUSTDOCFLAGS="-D warnings" cargo doc --locked --no-deps --features ndarray
	cargo test --locked --features ndarray --test header

lint: lint-rust $(TOOLS)/venv/ready $(TOOLS)/torch/ready $(TOOLS)/go/ready
	@$(NEED) clang-format-15 shellcheck
	clang-format-15 --dry-run -Werror $(C_SOURCES)
	test -z "$$($(TOOLS)/go/bin/gofmt -l examples/go)"
	shellcheck .ci/run $(NEED) packaging/check packaging/dist packaging/install
	$(PYTHON) -m ruff format --check
	$(PYTHON) -m ruff check
	$(WITH_TORCH) -m mypy

format: $(TOOLS)/venv/ready
	@$(NEED) clang-format-15
	cargo fmt --all
	clang-format-15 -i $(C_SOURCES)
	$(PYTHON) -m ruff format

header: clang $(TOOLS)/venv/ready
	ROWCL_WRITE_HEADER=1 cargo test --features ndarray --test header
	$(PYTHON) scripts/declarations.py
	$(PYTHON) scripts/stubs.py

conformance: bundle tools $(STAND_IN)
	@$(NEED) pocl-opencl-icd oclgrind clang-15 libclc-15 intel-opencl-icd
	$(PYTHON) conformance/check.py $(ARGS)

# With rowcl held to AVX2, so are its rivals.
HELD_TO_AVX2 := NUMBA_CPU_NAME=haswell NUMBA_CPU_FEATURES=+avx2,+fma,+f16c,+bmi,+bmi2,+lzcnt,+popcnt \
  ATEN_CPU_CAPABILITY=avx2 FBGEMM_ENABLE_INSTRUCTIONS=AVX2 ONEDNN_MAX_CPU_ISA=AVX2 MKL_ENABLE_INSTRUCTIONS=AVX2 \
  NPY_DISABLE_CPU_FEATURES="X86_V4 AVX512_ICL AVX512_SPR" XLA_FLAGS=--xla_cpu_max_isa=AVX2
bench: package $(TOOLS)/torch/ready $(KALDI)/ready
	@$(NEED) valgrind
	$(CXX) -shared -fPIC bench/kaldi_peer.cc $(WITH_KALDI) -o build/lib/libkaldi_peer.so
	$(CC) -std=c11 $(WARNINGS) bench/tiny_gather.c $(WITH_ROWCL) -o build/tiny-gather
	$(CC) -std=c11 $(WARNINGS) bench/sparse_product.c $(WITH_ROWCL) -O3 -lm -o build/sparse-product
	$(WITH_TORCH) bench/paths.py
	build/sparse-product $(filter --floors,$(ARGS))
	$(if $(filter avx2,$(ROWCL_INSTRUCTIONS)),$(HELD_TO_AVX2)) LD_LIBRARY_PATH=build/lib \
	  KALDI_PEER=build/lib/libkaldi_peer.so PYTHONPATH=python:examples/ctypes $(WITH_TORCH) bench/run.py $(ARGS)
	$(WITH_TORCH) bench/call_cost.py build/tiny-gather $(filter --floors,$(ARGS))

overhead: device library
	@$(NEED) ocl-icd-opencl-dev
	$(CC) -std=c11 $(WARNINGS) bench/overhead.c $(WITH_ROWCL) -lOpenCL -o build/overhead
	build/overhead

arm: clang $(TOOLS)/cross/ready $(TOOLS)/venv/ready
	$(PYTHON) conformance/check.py Arm

kaldi: library $(KALDI)/ready $(TOOLS)/venv/ready
	mkdir -p build/kaldi
	$(CXX) -shared -fPIC examples/kaldi/cu_matrix.cc $(WITH_ROWCL) $(WITH_KALDI) -o build/kaldi/librowcl_kaldi.so
	$(CXX) -shared -fPIC examples/kaldi/meter.cc $(WITH_KALDI) -o build/kaldi/libmeter.so
	$(CXX) examples/kaldi/passes.cc $(WITH_KALDI) -o build/kaldi/passes
	$(CXX) examples/kaldi/compare.cc $(WITH_ROWCL) $(WITH_KALDI) -o build/kaldi/compare
	build/kaldi/compare examples/kaldi/nets/*.config
	$(PYTHON) examples/kaldi/preload.py $(KALDI)/bin build/kaldi examples/kaldi/nets/*.config

torch-scatter: package $(TOOLS)/scatter/ready $(TOOLS)/torch/ready
	$(TOOLS)/scatter/bin/python conformance/against_torch_scatter.py record build/torch_scatter.pt
	$(WITH_TORCH) conformance/against_torch_scatter.py compare build/torch_scatter.pt

# With no card, this shows only that the adapter compiles and links.
kaldi-cuda: KALDI := $(TOOLS)/kaldi_cuda
kaldi-cuda: library $(TOOLS)/kaldi_cuda/ready
	mkdir -p build/kaldi
	$(CXX) -shared -fPIC -DHAVE_CUDA=1 -isystem $(KALDI)/targets/x86_64-linux/include examples/kaldi/cu_matrix.cc \
	  $(WITH_ROWCL) $(WITH_KALDI) -lcudart -Wl,--no-undefined -o build/kaldi/librowcl_kaldi_cuda.so

# Builds only if it must, since `sudo make install` seldom finds Cargo.
target/release/built: Cargo.toml Cargo.lock $(shell find src build-script kernels-cl -type f)
	$(MAKE) clang
	$(BUILD_LIBRARY)
	touch $@

install: target/release/built
	VERSION=$(VERSION) PREFIX="$(PREFIX)" LIBDIR="$(LIBDIR)" DESTDIR="$(DESTDIR)" packaging/install target/release

dist: package $(patsubst %,$(TOOLS)/%/ready,venv cross arm_python)
	@$(NEED) pkg-config cmake g++
	$(PYTHON) -m pip install --quiet maturin ziglang
	PATH="$(TOOLS)/venv/bin:$(TOOLS)/cross/bin:$$PATH" VERSION=$(VERSION) packaging/dist
	$(MAKE) $(STAND_IN)
	$(PYTHON) -m pytest tests/dist

bundle: package
	@$(NEED) ocl-icd-opencl-dev
	cargo test --locked --features ndarray --test c_suite -- --ignored
	rm -rf build/bundle
	install -D -t build/bundle packaging/check packaging/on_cuda.py examples/captured_decoding.py LICENSE build/ctest/suite build/ctest/*.txt build/lib/$(SONAME)
	install -Dm644 -t build/bundle/rowcl python/rowcl/*.py python/rowcl/*.so
	cd python && for file in $$(find rowcl/torch_scatter -name '*.py'); do install -Dm644 $$file ../build/bundle/$$file; done
	install -Dm644 -t build/bundle/bench bench/*.py bench/*.gz
	install -Dm644 -t build/bundle/loader "$$($(CC) -print-file-name=libOpenCL.so.1)"
	cp /usr/share/doc/ocl-icd-libopencl1/copyright build/bundle/loader
	du -sh build/bundle

$(TOOLS)/venv/ready: scripts/requirements.txt
	@python3 -c 'import ensurepip' || $(NEED) python3-venv
	python3 -m venv $(@D)
	$(PYTHON) -m pip install --quiet --no-compile -r $<
	touch $@

$(TOOLS)/nvidia/ready: | $(TOOLS)/venv/ready
	$(PYTHON) -m pip install --quiet --upgrade --target $(@D) nvidia-cuda-nvcc-cu12 nvidia-cuda-runtime-cu12
	touch $@

# Debian 13, for its Mesa. Making it and entering it need root.
$(TOOLS)/mesa/ready:
	@$(NEED) debootstrap
	rm -rf $(@D)
	debootstrap --variant=minbase --include=mesa-opencl-icd trixie $(@D) >/dev/null
	touch $@

conda_torch := python=3.12 pytorch-cpu numpy matplotlib-base mypy pytest pytest-xdist \
  distributed pyopencl ocl-icd-system pytorch_geometric transformers numba pandas polars
conda_oldest := python=3.10 pytorch-cpu=2.10 numpy pytest
conda_scatter := python=3.12 pytorch-cpu numpy 'pytorch_scatter=*=cpu*'
conda_arm_python := --platform linux-aarch64 python numpy sysroot_linux-aarch64=2.28
conda_go := go-nocgo
conda_pocl7 := 'pocl-cpu=7'
conda_intel := intel-opencl-rt
conda_cross := rust=1.94 \
  $(patsubst %,rust-std-%=1.94,aarch64-unknown-linux-gnu aarch64-apple-darwin x86_64-pc-windows-msvc)
conda_kaldi := 'kaldi=*=cpu*'
conda_kaldi_cuda := 'kaldi=*=cuda12*' cuda-nvcc-impl $(patsubst %,%-dev,cuda-cudart cuda-nvtx libcublas libcurand libcusolver libcusparse)
$(TOOLS)/arm_python/ready: export CONDA_OVERRIDE_GLIBC := 2.28
$(TOOLS)/%/ready:
	@command -v $(CONDA) >/dev/null || \
	  { echo "Install micromamba, or set CONDA=conda: $* comes from conda-forge."; false; }
	$(if $(filter kaldi%,$*),@$(NEED) g++ libopenblas-dev liblapacke-dev)
	$(if $(filter cross,$*),@$(NEED) gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user llvm-15)
	CONDA_OVERRIDE_CUDA=12.9 $(CONDA) create --quiet --yes --prefix $(@D) --channel conda-forge $(conda_$*)
	@# conda-forge's JAX would hold PyTorch back.
	$(if $(filter torch,$*),$(WITH_TORCH) -m pip install --quiet --no-compile jax numbagg)
	touch $@
