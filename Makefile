# Each target installs what it needs. docs/development.md describes them.
PYTHON := .venv/bin/python
PYTEST := $(PYTHON) -m pytest -q
ISAS := $(if $(filter aarch64 arm64,$(shell uname -m)),neon,baseline avx2 avx512)
OTHER_ARCHITECTURE := $(if $(filter neon,$(ISAS)),amd64,arm64)
C_FILES = $(shell git ls-files -co --exclude-standard '*.c' '*.h' '*.cc' '*.hpp' '*.inc' '*.cu' '*.cuh')
KERNEL_TESTS = $(shell grep -rl --include='test_*.py' --exclude-dir=cuda pytest.mark.kernels tests)

# With no bytecode, each import of a framework takes three times as long.
unexport PYTHONDONTWRITEBYTECODE
export CCACHE_BASEDIR := $(CURDIR)
export PYTHONPATH := $(CURDIR)/build/dev/python
export FLEXOR_BUILD := $(CURDIR)/build/dev

# $(call build,NAME,CMake's options)
build = @test -f build/$(1)/build.ninja || cmake -S . -B build/$(1) -G Ninja --log-level=WARNING $(2); ninja -C build/$(1)
CACHED := -DCMAKE_C_COMPILER_LAUNCHER=ccache -DCMAKE_CXX_COMPILER_LAUNCHER=ccache
FOR_TESTS := -DFLEXOR_TESTS=ON -DFLEXOR_WERROR=ON -DFLEXOR_PYTHON=ON -DPython_EXECUTABLE=$(CURDIR)/$(PYTHON) $(CACHED)

.PHONY: all install dist demo tools dev asan tsan clang cross fuzzers fuzz test test-cuda pack-cuda test-full \
  bench reference lint format clean

all:
	@scripts/install-packages.sh build
	@scripts/make-archives.sh
	$(call build,release)

install: all
	cmake --install build/release $(if $(PREFIX),--prefix $(PREFIX))

dist:
	scripts/make-dist.sh dist

demo: all
	build/release/flexor show examples/graph_network/model
	build/release/flexor run examples/graph_network/model --inputs examples/graph_network/inputs.npz

tools:
	@scripts/install-packages.sh build test wheel
	@scripts/install-python.sh
	@scripts/make-archives.sh

dev: tools
	$(call build,dev,$(FOR_TESTS))

asan: tools
	$(call build,asan,$(FOR_TESTS) '-DFLEXOR_SANITIZE=address$(COMMA)undefined')

tsan: tools
	$(call build,tsan,$(FOR_TESTS) -DFLEXOR_PYTHON=OFF -DFLEXOR_SANITIZE=thread)

clang: tools
	@scripts/install-packages.sh clang
	$(call build,clang,$(FOR_TESTS) -DCMAKE_C_COMPILER=clang -DCMAKE_CXX_COMPILER=clang++)
	ctest --test-dir build/clang --output-on-failure -j2

cross: tools
	@scripts/install-packages.sh $(OTHER_ARCHITECTURE)
	@scripts/make-sysroot.sh $(OTHER_ARCHITECTURE) build/sysroot
	$(call build,cross,$(FOR_TESTS) -DFLEXOR_PYTHON=OFF -DCMAKE_TOOLCHAIN_FILE=cmake/cross.cmake)
	ctest --test-dir build/cross --output-on-failure -j2

FUZZ_TARGETS ?= graph text checkpoint example wav image tokeniser hlo objects npy json body records message connection \
  config lines ops scope blocks
FUZZ_FLAGS ?= -seed=1 -runs=3000
FUZZ_SEEDS := build/fuzz/fuzz/seeds

$(FUZZ_SEEDS): $(wildcard fuzz/*.py tests/tf/ops/*.py tests/support/*.py) | dev
	rm -rf $@ && PYTHONPATH=$(PYTHONPATH):tests TF_CPP_MIN_LOG_LEVEL=3 $(PYTHON) fuzz/make_seeds.py $@

fuzzers: tools
	@scripts/install-packages.sh clang
	$(call build,fuzz,$(CACHED) -DFLEXOR_FUZZ=ON -DCMAKE_C_COMPILER=clang \
	  -DCMAKE_CXX_COMPILER=clang++ '-DFLEXOR_SANITIZE=address$(COMMA)undefined') fuzz/all

fuzz: $(FUZZ_SEEDS) fuzzers
	for target in $(FUZZ_TARGETS); do fuzz/run.sh $$target -verbosity=0 -print_funcs=0 $(FUZZ_FLAGS) || exit; done

test: dev asan
	ctest --test-dir build/dev --output-on-failure -j2 -LE cuda
	ctest --test-dir build/asan --output-on-failure -j2 -LE cuda
	printf '%s\n' $(filter-out $(lastword $(ISAS)),$(ISAS)) | \
	  xargs -P2 -I% env FLEXOR_ISA=% $(PYTEST) -m 'kernels and not slow' $(KERNEL_TESTS)
	$(PYTEST) -n2
	FLEXOR_SERVER=build/asan/flexor $(PYTEST) -n2 -m 'not slow and not measures' tests/serve

CUDA_SAMPLES := build/cuda/samples
CUDA_SAMPLE_SOURCES := tests/cuda/make_samples.py bench/workloads.py tests/report/test_random_graphs.py \
  $(wildcard tests/tf/ops/*.py tests/support/*.py)
make_samples = PYTHONPATH=$(PYTHONPATH):tests $(PYTHON) tests/cuda/make_samples.py $(CUDA_SAMPLES) $(1) \
  2>build/make_samples.log || { cat build/make_samples.log; false; }

$(CUDA_SAMPLES)/some: $(CUDA_SAMPLE_SOURCES) | dev
	$(call make_samples,models some)

$(CUDA_SAMPLES)/all: $(CUDA_SAMPLE_SOURCES) | dev
	$(call make_samples,all)

test-cuda: dev asan $(CUDA_SAMPLES)/some
	ctest --test-dir build/asan --output-on-failure -j2 -L cuda
	scripts/test-cuda.sh

pack-cuda: dev $(CUDA_SAMPLES)/some $(CUDA_SAMPLES)/all
	scripts/pack-cuda.sh build/dev $(CUDA_SAMPLES) build/cuda/pack

test-full: test tsan clang cross dist $(CUDA_SAMPLES)/some $(CUDA_SAMPLES)/all
	@scripts/install-packages.sh full
	ctest --test-dir build/tsan --output-on-failure -j2 -R 'cache|lock|threads|watch|deadline|kernel'
	FLEXOR_SERVER=build/tsan/flexor $(PYTEST) -m 'not measures' tests/serve
	$(PYTEST) -n2 -m slow
	scripts/with-asan.sh $(PYTEST) -n2 tests/tf tests/hlo
	ctest --test-dir build/asan --output-on-failure -j2 -L cuda
	scripts/test-cuda.sh --slow

bench: dev
	@scripts/install-packages.sh bench
	@scripts/install-peers.sh
	env -u OPENBLAS_NUM_THREADS -u OPENBLAS_CORETYPE build/peers/bin/python bench/run.py $(ARGS)

# Only the extension is built, since tests of a new op need the new header.
reference: tools
	$(call build,dev,$(FOR_TESTS)) _native flexor
	$(PYTHON) scripts/refresh_reference.py
	$(PYTHON) scripts/list_missing_ops.py build/dev/flexor

lint: dev
	@scripts/install-packages.sh lint
	@clang-format --dry-run --Werror $(C_FILES)
	$(PYTHON) scripts/check_layers.py
	.venv/bin/ruff check
	.venv/bin/ruff format --check
	.venv/bin/mypy
	@scripts/tidy.sh $(filter %.c %.cc,$(C_FILES))

format: tools
	@clang-format -i $(C_FILES)
	.venv/bin/ruff format
	.venv/bin/ruff check --fix

clean:
	rm -rf build

COMMA := ,
