import sys

from hloexplorer.cli import main

sys.exit(main())
