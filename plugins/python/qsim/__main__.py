"""The command qsim, which is the executable itself."""

import os
import sys

from .driver import executable


def main() -> None:
    os.execv(executable(), ["qsim", *sys.argv[1:]])


if __name__ == "__main__":
    main()
