import sys

from ptmpi.cli.main import main

sys.exit(main())
