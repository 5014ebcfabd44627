"""Runs a command on a disk that takes no file over 64 KiB.

python -m tests.support.small_disk ARGUMENT...
"""

import resource

from goodform.cli.main import main

if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 16, 1 << 16))
    main()
