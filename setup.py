"""Builds the Python SDK's extension with CMake, all in a temporary folder."""
import atexit
import os
import re
import shutil
import subprocess
import sysconfig
import tempfile
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.errors import CompileError

ROOT = Path(__file__).resolve().parent
SCRATCH = Path(tempfile.mkdtemp(prefix="plait-"))
atexit.register(shutil.rmtree, SCRATCH, ignore_errors=True)

NEEDS = """Plait's Python SDK is compiled from source. On Debian that takes:
  apt-get install g++ cmake ninja-build python3-dev libssl-dev libboost-dev \\
      flatbuffers-compiler libflatbuffers-dev libfmt-dev libxxhash-dev
On Debian 12, name libboost1.81-dev in place of libboost-dev."""


class BuildWithCMake(build_ext):
    def build_extension(self, extension):
        headers = Path(sysconfig.get_path("include"))
        if not shutil.which("cmake"):
            raise CompileError(f"there is no cmake. {NEEDS}")
        if not (headers / "Python.h").exists():
            raise CompileError(f"there is no Python.h in {headers}. {NEEDS}")

        # With the layout and the flags of the release preset, ccache has the objects of that build.
        source = SCRATCH / "source"
        build = source / "build/release"
        for folder in re.findall(r"^graft (\w+)", (ROOT / "MANIFEST.in").read_text(), re.M):
            shutil.copytree(ROOT / folder, source / folder, dirs_exist_ok=True)
        shutil.copy(ROOT / "CMakeLists.txt", source)
        configure = ["cmake", "-S", source, "-B", build, "-DCMAKE_BUILD_TYPE=Release",
                     "-DCMAKE_CXX_FLAGS_RELEASE=-O2", "-DCMAKE_UNITY_BUILD=ON",
                     "-DCMAKE_UNITY_BUILD_BATCH_SIZE=12", "-DCMAKE_MODULE_LINKER_FLAGS_RELEASE=-s",
                     "-DPLAIT_BUILD_BROKER=OFF", "-DPLAIT_INSTALL=OFF",
                     f"-DPLAIT_PYTHON_INCLUDE_DIR={headers}"]
        if subprocess.call(configure + (["-GNinja"] if shutil.which("ninja") else [])):
            raise CompileError(f"CMake could not configure, for the reason above. {NEEDS}")
        jobs = os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL") or str(len(os.sched_getaffinity(0)))
        if subprocess.call(["cmake", "--build", build, "--target", "python_extension", "-j", jobs]):
            raise CompileError("the extension did not compile, for the reason above")

        target = Path(self.get_ext_fullpath(extension.name))
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(build / "python/plait/_native.abi3.so", target)


setup(
    version=re.search(r"project\(Plait VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text())[1],
    package_dir={"": "client/python"},
    packages=["plait"],
    package_data={"plait": ["py.typed", "*.pyi"]},
    include_package_data=False,
    ext_modules=[Extension("plait._native", [], py_limited_api=True)],
    cmdclass={"build_ext": BuildWithCMake},
    options={"build": {"build_base": str(SCRATCH / "build")},
             "egg_info": {"egg_base": str(SCRATCH)},
             "bdist_wheel": {"py_limited_api": "cp310"}},
)
