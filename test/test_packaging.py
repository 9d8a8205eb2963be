"""The package as colcon and pip install it, with its bundled files."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


@pytest.fixture
def source(tmp_path):
    excluded = shutil.ignore_patterns(".*", "__pycache__", "*.egg-info", "build", "install")
    return shutil.copytree(ROOT, tmp_path / "src", ignore=excluded)


def test_pip_install_has_executable_for_ros2_run(source, tmp_path):
    prefix = tmp_path / "prefix"
    options = ["--quiet", "--no-deps", "--no-build-isolation", "--no-compile", "--no-index", "--ignore-installed"]
    subprocess.run([sys.executable, "-m", "pip", "install", *options, "--prefix", prefix, source], check=True)
    assert (prefix / "share/ament_index/resource_index/packages/bt_agent").is_file()
    command, environment = [prefix / "lib/bt_agent/agent_node", "--help"], os.environ | {"PATH": os.defpath}
    assert "as a ROS 2 node" in subprocess.check_output(command, env=environment, text=True)


def test_colcon_build_without_source_runs_from_installed_files(source, tmp_path):
    subprocess.run(
        [sys.executable, "-m", "colcon", "build", "--paths", source],
        cwd=tmp_path,
        stdout=subprocess.DEVNULL,
        check=True,
    )
    shutil.rmtree(source)
    (tmp_path / "tree.yaml").write_text("grasp: {label: cup, color: red}")

    script = "command -v bt-agent && bt-agent manifest check tabletop && bt-agent run --tree tree.yaml -m tabletop"
    shell = ["sh", "-c", f". install/local_setup.sh && {script}"]
    environment = {name: value for name, value in os.environ.items() if name != "COLCON_CURRENT_PREFIX"}
    process = subprocess.run(shell, cwd=tmp_path, env=environment, capture_output=True, text=True, check=False)

    assert process.returncode == 0, process.stdout + process.stderr
    prefix = tmp_path / "install" / "bt_agent"
    assert f"{prefix}/lib/bt_agent/bt-agent" in process.stdout
    assert f"{prefix}/share/bt_agent/manifests/tabletop.yaml" in process.stdout
    assert os.access(prefix / "lib" / "bt_agent" / "agent_node", os.X_OK)
    assert (prefix / "share" / "bt_agent" / "launch" / "agent.launch.py").is_file()
