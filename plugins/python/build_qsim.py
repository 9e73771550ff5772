"""Builds the package qsim for pip: its Python files, and the executable from the Go sources.

It needs only Go. GOOS and GOARCH choose another platform. Run as a script, it writes a wheel into the folder given.
"""

import base64
import hashlib
import io
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PACKAGE = ROOT / "plugins/python/qsim"
SOURCES = "README.md pyproject.toml go.mod go.sum cmd docs dsl framework internal plugins reports scenarios"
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


def _build_executable(path: Path) -> None:
    _go("build", "-trimpath", "-ldflags=-s", "-o", str(path), "./cmd/qsim")


def build_wheel(wheel_directory: str, config_settings: object = None, metadata_directory: object = None) -> str:
    files = {f"qsim/{path.name}": path.read_bytes() for path in sorted(PACKAGE.iterdir()) if path.is_file()}
    with tempfile.TemporaryDirectory() as folder:
        _build_executable(Path(folder, "qsim"))
        files["qsim/bin/qsim"] = Path(folder, "qsim").read_bytes()
    return _write_wheel(wheel_directory, files)


def build_editable(wheel_directory: str, config_settings: object = None, metadata_directory: object = None) -> str:
    """The Python files are used where they lie. After a change to the Go sources, install again."""
    _build_executable(PACKAGE / "bin/qsim")
    return _write_wheel(wheel_directory, {"qsim.pth": f"{PACKAGE.parent}\n".encode()})


def _write_wheel(wheel_directory: str, files: dict[str, bytes]) -> str:
    platform = " ".join(_go("env", "GOOS", "GOARCH").split())
    if platform not in PLATFORMS:
        sys.exit(f"qsim runs on Linux and macOS, and not on {platform}.")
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
    def plain(entry: tarfile.TarInfo) -> tarfile.TarInfo | None:
        entry.uid, entry.gid, entry.uname, entry.gname = 0, 0, "", ""
        name = Path(entry.name).name
        return None if name.startswith(".") or name in ("__pycache__", "bin", "testdata", "runs") else entry

    with tarfile.open(Path(sdist_directory, f"{NAME}.tar.gz"), "w:gz") as archive:
        for source in SOURCES.split():
            archive.add(ROOT / source, f"{NAME}/{source}", filter=plain)
        about = tarfile.TarInfo(f"{NAME}/PKG-INFO")
        about.size = len(METADATA)
        archive.addfile(about, io.BytesIO(METADATA.encode()))
    return f"{NAME}.tar.gz"


if __name__ == "__main__":
    print(build_wheel(sys.argv[1]))
