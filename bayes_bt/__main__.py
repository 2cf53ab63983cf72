"""`python -m bayes_bt`."""

import sys

from bayes_bt.cli import main

if __name__ == "__main__":
    sys.exit(main())
