"""Builds the package qsim for pip: its Python files, and the executable from the Go sources.

It needs only Go. GOOS and GOARCH choose another platform. Run as a script, it writes a wheel into the folder given.
"""

import base64
import hashlib
import os
import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
NAME = "qsim-1.0.0"
METADATA = """Metadata-Version: 2.1
Name: qsim
Version: 1.0.0
Summary: Learn what an agent optimises by watching it learn
Requires-Python: >=3.10
Requires-Dist: numpy>=1.24
"""

# The executable is static, so one wheel serves every Linux.
PLATFORMS = {
    "linux amd64": ["manylinux2014_x86_64", "musllinux_1_1_x86_64"],
    "linux arm64": ["manylinux2014_aarch64", "musllinux_1_1_aarch64"],
    "darwin amd64": ["macosx_12_0_x86_64"],
    "darwin arm64": ["macosx_12_0_arm64"],
}


def _go(*arguments: str) -> str:
    if not shutil.which("go"):
        sys.exit("Building qsim needs Go (https://go.dev/dl). A wheel from a release needs none.")
    return subprocess.check_output(["go", *arguments], cwd=ROOT, env=os.environ | {"CGO_ENABLED": "0"}, text=True)


def build_wheel(wheel_directory: str, config_settings: object = None, metadata_directory: object = None) -> str:
    platform = " ".join(_go("env", "GOOS", "GOARCH").split())
    if platform not in PLATFORMS:
        sys.exit(f"qsim runs on Linux and macOS, and not on {platform}.")
    package = ROOT / "plugins/python/qsim"
    files = {f"qsim/{path.name}": path.read_bytes() for path in sorted(package.iterdir()) if path.is_file()}
    with tempfile.TemporaryDirectory() as folder:
        _go("build", "-trimpath", "-ldflags=-s", "-o", f"{folder}/qsim", "./cmd/qsim")
        files["qsim/bin/qsim"] = Path(folder, "qsim").read_bytes()
    tags = "".join(f"Tag: py3-none-{tag}\n" for tag in PLATFORMS[platform])
    about = {
        "METADATA": METADATA,
        "WHEEL": "Wheel-Version: 1.0\nGenerator: build_qsim\nRoot-Is-Purelib: false\n" + tags,
        "entry_points.txt": "[console_scripts]\nqsim = qsim.__main__:main\n",
    }
    files |= {f"{NAME}.dist-info/{name}": text.encode() for name, text in about.items()}
    record = "".join(f"{name},sha256={_digest(data)},{len(data)}\n" for name, data in files.items())
    files[f"{NAME}.dist-info/RECORD"] = f"{record}{NAME}.dist-info/RECORD,,\n".encode()
    wheel = f"{NAME}-py3-none-{'.'.join(PLATFORMS[platform])}.whl"
    with zipfile.ZipFile(Path(wheel_directory, wheel), "w") as archive:
        for name, data in files.items():
            entry = zipfile.ZipInfo(name)
            entry.external_attr = (0o100755 if "/bin/" in name else 0o100644) << 16
            archive.writestr(entry, data, zipfile.ZIP_DEFLATED)
    return wheel


def _digest(data: bytes) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(data).digest()).decode().rstrip("=")


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    target = Path(sdist_directory, f"{NAME}.tar.gz").resolve()
    about = f"--add-virtual-file={NAME}/PKG-INFO:{METADATA}"
    subprocess.check_call(["git", "archive", f"--prefix={NAME}/", about, "-o", target, "HEAD"], cwd=ROOT)
    return target.name


if __name__ == "__main__":
    print(build_wheel(sys.argv[1]))
