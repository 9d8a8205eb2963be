# Each target does its own set-up, in .venv.
SHELL := bash
.SHELLFLAGS := -o pipefail -c
BIN := .venv/bin
# Passes on whole lines as they come, so that concurrent jobs do not mix their output.
BY_LINE := | grep --line-buffered ''
PIP_OPTIONS = --quiet --disable-pip-version-check $(PINS)
# Tests start hundreds of Python processes. Without cached bytecode, each compiles the package again.
unexport PYTHONDONTWRITEBYTECODE
# More than the cores of a small machine, since many tests mostly wait for ROS.
TEST_WORKERS ?= 4
GOAL ?= Pick up the red cup and put it to the right of the laptop

ifdef ROS_DISTRO
# A sourced ROS install brings rclpy and colcon. The ROS wheels must not be installed beside it,
# and its own Python packages, such as numpy, keep their versions.
PYTHON ?= python3
VENV_FLAGS := --system-site-packages
EXTRAS := dev,fleet,mcp,pyrobosim,rosbridge,web
IN_ROS := . .venv/local_setup.sh &&
else
# The newest Python for which the ROS wheels are built, if it is installed.
PYTHON ?= $(or $(shell command -v python$(file < .python-version)),python3)
EXTRAS := all,dev,ros-build
PINS := --constraint constraints.txt
endif

.PHONY: demo test test-with-models test-without-models lint bench bench-quick interfaces

demo: .venv/.core
	$(BIN)/bt-agent run "$(GOAL)" -m tabletop

# The model's tests run last and alone: beside the others, each starves the other into timeouts.
test:
	@$(MAKE) --no-print-directory --jobs=2 lint test-without-models
	@$(MAKE) --no-print-directory test-with-models

test-with-models: .venv/.test-interfaces
	$(IN_ROS) $(BIN)/pytest -m model $(BY_LINE)

# A file stays on one worker, which shares its fixtures. In path order, the slow files start first.
test-without-models: .venv/.test-interfaces
	$(IN_ROS) $(BIN)/pytest -m "not model" --durations=10 \
		-p xdist --numprocesses=$(TEST_WORKERS) --dist=loadfile --no-loadscope-reorder $(BY_LINE)

lint: .venv/.all
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Every module of benchmarks/ that can be run, or only some: make bench TOPICS="executor frontends"
bench: .venv/.test-interfaces
	$(IN_ROS) $(BIN)/python -m benchmarks $(TOPICS)

bench-quick: .venv/.test-interfaces
	$(IN_ROS) $(BIN)/python -m benchmarks --quick $(TOPICS)

interfaces: .venv/.interfaces

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV_FLAGS) .venv

# After a change to setup.py: uv pip compile setup.py --all-extras --no-header --no-annotate -o constraints.txt
.venv/.core: setup.py constraints.txt | $(BIN)/pip
	$(BIN)/python -m bt_agent.bootstrap $(PIP_OPTIONS)
	@touch $@

.venv/.all: setup.py constraints.txt | $(BIN)/pip
	$(BIN)/pip install $(PIP_OPTIONS) --editable '.[$(EXTRAS)]'
	@touch $@ .venv/.core

.venv/.interfaces: $(wildcard interfaces/* interfaces/*/*) | .venv/.all
	MAKEFLAGS= interfaces/build-into-venv .venv
	@touch $@

.venv/.test-interfaces: $(wildcard test/interfaces/* test/interfaces/*/*) | .venv/.interfaces
	MAKEFLAGS= interfaces/build-into-venv .venv test/interfaces
	@touch $@
