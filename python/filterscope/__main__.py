"""The `filterscope` command."""

import os
import sys

from . import _native


def main() -> int:
    # As in src/main.rs.
    os.environ.setdefault("CUDA_DEVICE_MAX_CONNECTIONS", "3")
    return _native.command([sys.executable, "-P", "-m", "filterscope"], sys.argv[1:])


if __name__ == "__main__":
    sys.exit(main())
